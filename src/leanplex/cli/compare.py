"""`leanplex compare`."""

from typing import Annotated

import typer
from typer import Option

import leanplex
from leanplex.cli import options, printing

app = typer.Typer()


@app.command()
def compare(
    cohort: options.Input,
    model: options.ModelFile,
    by: Annotated[str, Option(metavar="COLUMN", help="The samples' column that holds the groups.")],
    out: options.Out,
    reference: Annotated[
        str | None, Option(metavar="VALUE", help="The group to compare with; else the first.")
    ] = None,
    gates: options.Gates = None,
    cell_types: options.CellTypes = None,
    force: Annotated[bool, Option("--force", help="Count samples that fail the check.")] = False,
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Compare groups of patients, of whom a random part is fully stained."""
    result = leanplex.compare(
        cohort,
        model,
        out,
        by=by,
        reference=reference,
        gates=gates,
        cell_types=cell_types,
        force=force,
        samples=samples,
        markers=markers,
        columns=columns,
        device=device,
        overwrite=overwrite,
    )
    shown = ["name", "group", "reference", "difference", "low", "high", "q_value", "worth"]
    printing.show_table(result.comparisons.sort_values("p_value")[shown], digits=3)
    printing.show_notes(result.notes)
    if (result.comparisons["source"] == "imputed").any():
        printing.out.print("This holds if each group's fully stained patients are a random pick.")
    for line in result.flags + result.refused:
        printing.err.print(line)
    printing.out.print(f"Wrote {out}. Open report.html there.")
    if result.refused:
        raise typer.Exit(options.SOME_REFUSED)
