"""`leanplex repair`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import leanplex
from leanplex.cli import options, printing
from leanplex.cli.options import names

if TYPE_CHECKING:
    from leanplex.steps.repair import Repair

app = typer.Typer()


@app.command()
def repair(
    damaged: options.Input,
    out: options.Out,
    failed: Annotated[
        str | None, Option(metavar="A,B", help="Channels to fill: MARKER, or SAMPLE:MARKER.")
    ] = None,
    samples: options.Samples = None,
    markers: options.Markers = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Fill in values that are empty or were lost with the tissue, as a new MCMICRO project."""
    show_repair(
        leanplex.repair(
            damaged,
            out,
            failed=names(failed),
            samples=samples,
            markers=markers,
            seed=seed,
            overwrite=overwrite,
        )
    )
    printing.out.print(f"Wrote {out}. Open report.html there.")


def show_repair(repair: Repair) -> None:
    printing.show_table(
        repair.summary[repair.summary["values_filled"] + repair.summary["cells_left_out"] > 0]
    )
    printing.out.print(f"Filled {repair.summary['values_filled'].sum():,} values.")
    printing.show_notes(repair.notes)
