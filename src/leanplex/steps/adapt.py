"""`adapt`: from a staining batch's fully stained controls to a model for that batch."""

import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.errors import InputError, listed
from leanplex.imputation.adapted import AdaptedImputer
from leanplex.imputation.devices import running_on
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import load_model, model_record, save_model
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, open_project
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.io.tables.columns import Roles
from leanplex.report.adapt import adapt_page
from leanplex.steps.adapt_controls import Batch, read
from leanplex.steps.cohort import gate_notes
from leanplex.trust.adaptation import Adaptation
from leanplex.trust.controls import FEWEST_FOLDS
from leanplex.trust.model import Description, Marker, Model

FILES = ("panel.csv", "model.leanplex", "report.html")
COLUMNS = [
    *("role", "score", "grade", "share_grade", "threshold", "gate", "gate_f1", "score_low"),
    *("gate_f1_low", "adapted", "pilot_grade", "pilot_share_grade", "pilot_score"),
    *("spearman_before", "spearman_after", "gate_f1_before", "gate_f1_after"),
    *("coverage_before", "coverage_after", "pilot_weight", "positive_share", "zero_share"),
]
WORST_FIRST = ["poor", "fair", "good"]


@dataclass(frozen=True, eq=False)
class Adapted:
    """`panel` is the table of panel.csv. `notes` say what was decided."""

    panel: pd.DataFrame
    model: Model
    notes: list[str]


def adapt(
    controls: Input,
    model: Model | Path | str,
    out: Path | str | None = None,
    *,
    gates: Sheet | None = None,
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
    project = open_project(controls, samples=samples, markers=markers, columns=columns)
    if pilot.imputer.needs_pixels:
        require_pixels(project.tissues, f"this {pilot.imputer.name} model")
    inputs = [*project.inputs, project.root, model, gates]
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
        ) as folder,
    ):
        crop = Cropper(project.tissues, pilot.imputer.crop_side, folder)
        batch = read(project, pilot, gates, crop, force)
        adaptation = Adaptation.of(pilot, batch.controls, batch.markers, batch.trust)
        table = panel_table(pilot.description, adaptation, batch)
        adapted = replace(adaptation.model, description=describe(pilot.description, table, batch))
        notes = batch.notes + how_adapted(pilot, table, batch)
        result = Adapted(table, adapted, notes + gate_notes(adapted, batch.markers, None))
        if folder:
            write_summary(table, folder / "panel.csv")
            save_model(adapted, folder / "model.leanplex")
            adapt_page(folder, project.name, vars(result), batch.controls)
    return result


def from_the_pilot(description: Description, batch: Batch) -> list[str]:
    pairs = zip(batch.controls.samples, batch.fingerprints, strict=True)
    return [cells.sample for cells, own in pairs if own in description.pilot_fingerprints]


def panel_table(description: Description, adaptation: Adaptation, batch: Batch) -> pd.DataFrame:
    old = pd.DataFrame([marker.model_dump() for marker in description.markers]).set_index("name")
    scores = adaptation.scores.rename(columns={"spearman": "score", "spearman_low": "score_low"})
    table = scores.reindex(old.index).combine_first(old.astype({"score": float, "gate_f1": float}))
    table = table.join(old[["grade", "share_grade", "score"]].add_prefix("pilot_")).loc[old.index]
    if from_the_pilot(description, batch):
        for grade in {"grade", "share_grade"} & set(scores):
            both = table.loc[scores.index, [grade, f"pilot_{grade}"]]
            table.loc[scores.index, grade] = [min(g, key=WORST_FIRST.index) for g in both.values]
    roles = table["grade"].map({"good": "impute", "fair": "impute", "poor": "drop"})
    table = table.assign(
        role=roles.astype(object).where(table["grade"].notna(), "stain"),
        adapted=table.index.isin(scores.index),
        threshold=adaptation.gates.threshold,
        gate=np.where(adaptation.gates.given, "given", "from data"),
    )
    return table.reindex(columns=COLUMNS).rename_axis("marker_name").reset_index()


def describe(pilot: Description, table: pd.DataFrame, batch: Batch) -> Description:
    rows = json.loads(table.rename(columns={"marker_name": "name"}).to_json(orient="records"))
    samples = batch.controls.samples
    controls = {"samples": len(samples), "cells": sum(map(len, samples)), "markers": batch.markers}
    changed = {
        "leanplex": version("leanplex"),
        "settings": pilot.settings | {"controls": controls},
        "markers": list(map(Marker.model_validate, rows)),
        "pilot_fingerprints": pilot.pilot_fingerprints + batch.fingerprints,
    }
    return pilot.model_copy(update=changed)


def how_adapted(pilot: Model, table: pd.DataFrame, batch: Batch) -> list[str]:
    controls = batch.controls
    cut = len(controls.samples) < FEWEST_FOLDS
    notes = [
        f"Grades come from cross-validation over {len(controls.folds)} held-out "
        f"{'regions' if cut else 'groups'} of the controls, weighed against the pilot's."
    ]
    if seen := from_the_pilot(pilot.description, batch):
        notes.append(
            f"The model was trained on {listed(seen)}, which flatters it, so no grade may rise."
        )
    if kept := table["marker_name"][table["pilot_weight"] == 1].tolist():
        notes.append(
            f"The controls do not help {listed(kept, 12)}. Cells keep the order that the pilot's "
            "model gives them, on this batch's scale."
        )
    if lacking := [marker for marker in pilot.withheld if marker not in batch.markers]:
        notes.append(
            f"Not stained in enough of the controls: {listed(lacking, 12)}. These keep the "
            "pilot's values, scale and grades."
        )
    return notes
