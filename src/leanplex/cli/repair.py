"""`leanplex repair`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import leanplex
from leanplex.cli import options, printing
from leanplex.cli.options import names

if TYPE_CHECKING:
    from leanplex.steps.repair_output import Repair

app = typer.Typer()


@app.command()
def repair(
    damaged: options.Input,
    out: options.Out,
    failed: Annotated[
        str | None, Option(metavar="A,B", help="Channels to fill: MARKER, or SAMPLE:MARKER.")
    ] = None,
    all_markers: Annotated[bool, Option("--all-markers", help="Write poor fills too.")] = False,
    keep_cells: Annotated[
        bool, Option("--keep-cells", help="Keep cells that cannot be filled, with empty values.")
    ] = False,
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Fill in values that are empty or were lost with the tissue, as a new MCMICRO project."""
    show_repair(
        leanplex.repair(
            damaged,
            out,
            failed=names(failed),
            all_markers=all_markers,
            keep_cells=keep_cells,
            samples=samples,
            markers=markers,
            columns=columns,
            seed=seed,
            overwrite=overwrite,
        )
    )
    printing.out.print(f"Wrote {out}. Open report.html there.")


def show_repair(repair: Repair) -> None:
    changes = repair.summary[["values_filled", "cells_left_out", "values_left_empty"]]
    printing.show_table(repair.summary[changes.any(axis=1)])
    printing.out.print(repair.headline)
    printing.show_notes(repair.notes)
