"""`leanplex evaluate`."""

from typing import TYPE_CHECKING

import typer

import leanplex
from leanplex.cli import options, printing

if TYPE_CHECKING:
    from leanplex.steps.evaluate import Evaluation

app = typer.Typer()


@app.command()
def evaluate(
    stained: options.Input,
    model: options.ModelFile,
    out: options.Out,
    gates: options.Gates = None,
    cell_types: options.CellTypes = None,
    samples: options.Samples = None,
    markers: options.Markers = None,
    columns: options.Columns = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Score a model on fully stained samples that it has not seen."""
    show_evaluation(
        leanplex.evaluate(
            stained,
            model,
            out,
            gates=gates,
            cell_types=cell_types,
            samples=samples,
            markers=markers,
            columns=columns,
            device=device,
            overwrite=overwrite,
        )
    )
    printing.out.print(f"Wrote {out}. Open report.html there.")


def show_evaluation(evaluation: Evaluation) -> None:
    columns = ["marker_name", "pilot_grade", "grade", "spearman", "gate_f1", "coverage"]
    columns += ["pilot_share_grade", "share_spearman", "samples_far_off"]
    printing.show_table(evaluation.overall[columns])
    if evaluation.cell_type_scores is not None and evaluation.cell_type_shares is not None:
        columns = ["cell_type", "pilot_grade", "grade", "f1"]
        columns += ["pilot_share_grade", "share_spearman", "samples_far_off"]
        printing.show_table(evaluation.cell_type_scores[columns])
    printing.show_notes(evaluation.notes)
