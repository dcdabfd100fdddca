"""`adapt`: from a staining batch's fully stained controls to a model for that batch."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from leanplex.errors import InputError
from leanplex.imputation.adapted import AdaptedImputer
from leanplex.imputation.devices import running_on
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import load_model, model_record, save_model
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, open_project
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.tables.columns import Roles
from leanplex.report.adapt import adapt_page
from leanplex.steps.adapt_controls import read
from leanplex.steps.adapt_summary import (
    describe,
    from_the_pilot,
    how_adapted,
    panel_table,
    type_table,
)
from leanplex.steps.cohort import gate_notes
from leanplex.trust.adaptation import Adaptation
from leanplex.trust.model import Model

FILES = ("panel.csv", "cell_type_grades.csv", "model.leanplex", "report.html")


@dataclass(frozen=True, eq=False)
class Adapted:
    """The tables are those of the files with the same names. `notes` say what was decided."""

    panel: pd.DataFrame
    cell_type_grades: pd.DataFrame | None
    model: Model
    notes: list[str]


def adapt(
    controls: Input,
    model: Model | Path | str,
    out: Path | str | None = None,
    *,
    gates: Sheet | None = None,
    cell_types: Sheet | None = None,
    force: bool = False,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Adapted:
    """Make a model for one staining batch from the pilot's `model` and the batch's `controls`.

    These are fully stained samples or fields: a path, a DataFrame or AnnData, or a dict of those
    two. With `out`, the model, its grades and a report are also written there.
    """
    pilot = model if isinstance(model, Model) else load_model(model)
    if isinstance(pilot.imputer, AdaptedImputer):
        raise InputError(
            f"{'The model' if model is pilot else model} is already adapted to a batch. "
            "Give the model that `design` wrote, with all of this batch's controls."
        )
    if cell_types is not None and not pilot.types:
        raise InputError("This model knows no cell types. Give --cell-types to `design` first.")
    project = open_project(controls, samples=samples, markers=markers, columns=columns)
    if pilot.imputer.needs_pixels:
        require_pixels(project.tissues, f"this {pilot.imputer.name} model")
    inputs = [controls, *project.inputs, project.root, model, gates, cell_types]
    settings = {f"pilot_{name}": value for name, value in model_record(model).items()}
    with (
        running_on(device, needed=pilot.imputer.needs_pixels),
        output_folder(
            out,
            "adapt",
            writes=FILES,
            inputs=inputs,
            settings=settings | {"gates": gates is not None, "force": force},
            overwrite=overwrite,
            images=pilot.imputer.needs_pixels,
        ) as folder,
    ):
        crop = Cropper(project.tissues, pilot.imputer.crop_side, folder)
        batch = read(project, pilot, crop, gates=gates, cell_types=cell_types, force=force)
        adaptation = Adaptation.of(pilot, batch.controls, batch.markers, batch.trust)
        seen = bool(from_the_pilot(pilot.description, batch))
        table = panel_table(pilot.description, adaptation, seen)
        types = type_table(pilot.description, adaptation.type_scores, seen)
        adapted = replace(
            adaptation.model, description=describe(pilot.description, table, types, batch)
        )
        notes = batch.notes + how_adapted(pilot, table, types, batch)
        result = Adapted(table, types, adapted, notes + gate_notes(adapted, batch.markers, None))
        if folder:
            write_summary(table, folder / "panel.csv")
            if types is not None:
                write_summary(types, folder / "cell_type_grades.csv")
            save_model(adapted, folder / "model.leanplex")
            adapt_page(folder, project.name, vars(result), batch.controls)
    return result
