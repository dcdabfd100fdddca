"""`leanplex adapt`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import leanplex
from leanplex.cli import options, printing

app = typer.Typer()


@app.command()
def adapt(
    controls: Annotated[
        Path,
        Argument(
            metavar="CONTROLS",
            help="Fully stained samples or fields: a project, tables or a samplesheet.",
            show_default=False,
        ),
    ],
    model: options.ModelFile,
    out: options.Out,
    gates: options.Gates = None,
    cell_types: options.CellTypes = None,
    force: Annotated[bool, Option("--force", help="Use controls that fail the check.")] = False,
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Adapt a model to a new slide or staining batch, from its fully stained controls."""
    result = leanplex.adapt(
        controls,
        model,
        out,
        gates=gates,
        cell_types=cell_types,
        force=force,
        samples=samples,
        markers=markers,
        columns=columns,
        device=device,
        overwrite=overwrite,
    )
    withheld = result.panel[result.panel["role"] != "stain"].sort_values("score", ascending=False)
    shown = ["marker_name", "pilot_grade", "grade", "spearman_before", "spearman_after"]
    printing.show_table(withheld[[*shown, "share_grade"]])
    if result.cell_type_grades is not None:
        shown = ["cell_type", "pilot_grade", "grade", "f1_before", "f1_after", "share_grade"]
        printing.show_table(result.cell_type_grades[shown])
    printing.show_notes(result.notes)
    printing.out.print(f"Wrote {out}. Impute this batch with {out / 'model.leanplex'}.")
