"""What an adapted model says of itself: in its tables, in the model, and in words."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leanplex.errors import listed
from leanplex.steps.adapt_controls import Batch
from leanplex.trust.adaptation import Adaptation
from leanplex.trust.controls import FEWEST_FOLDS
from leanplex.trust.model import CellType, Description, Marker, Model

COLUMNS = [
    *("role", "score", "grade", "share_grade", "threshold", "gate", "gate_f1", "score_low"),
    *("gate_f1_low", "adapted", "pilot_grade", "pilot_share_grade", "pilot_score"),
    *("spearman_before", "spearman_after", "gate_f1_before", "gate_f1_after"),
    *("coverage_before", "coverage_after", "pilot_weight", "positive_share", "zero_share"),
]
WORST_FIRST = ["poor", "fair", "good"]
GRADES = ["grade", "share_grade"]
TYPE_COLUMNS = [
    *("grade", "share_grade", "f1", "f1_low", "pilot_grade", "pilot_share_grade", "pilot_f1"),
    *("f1_before", "f1_after", "taken_for", "cells"),
]


def from_the_pilot(description: Description, batch: Batch) -> list[str]:
    pairs = zip(batch.controls.samples, batch.fingerprints, strict=True)
    return [cells.sample for cells, own in pairs if own in description.pilot_fingerprints]


def beside_the_pilots(own: pd.DataFrame, pilot: Sequence[BaseModel], seen: bool) -> pd.DataFrame:
    """A row for each of the `pilot`'s, which fills any gaps. No grade rises by `seen` controls."""
    old = pd.DataFrame([each.model_dump() for each in pilot]).set_index("name")
    table = own.combine_first(old).join(old.add_prefix("pilot_")).loc[old.index]
    for grade in set(GRADES) & set(own) if seen else ():
        both = table.loc[own.index, [grade, f"pilot_{grade}"]].to_numpy()
        table.loc[own.index, grade] = [min(pair, key=WORST_FIRST.index) for pair in both]
    return table


def panel_table(description: Description, adaptation: Adaptation, seen: bool) -> pd.DataFrame:
    scores = adaptation.scores.rename(columns={"spearman": "score", "spearman_low": "score_low"})
    table = beside_the_pilots(scores, description.markers, seen)
    roles = table["grade"].map({"good": "impute", "fair": "impute", "poor": "drop"})
    table = table.assign(
        role=roles.astype(object).where(table["grade"].notna(), "stain"),
        adapted=table.index.isin(scores.index),
        threshold=adaptation.gates.threshold,
        gate=np.where(adaptation.gates.given, "given", "from data"),
    )
    return table.reindex(columns=COLUMNS).rename_axis("marker_name").reset_index()


def type_table(pilot: Description, scores: pd.DataFrame | None, seen: bool) -> pd.DataFrame | None:
    if scores is None:
        return None
    table = beside_the_pilots(scores, pilot.cell_types, seen)
    return table[TYPE_COLUMNS].rename_axis("cell_type").reset_index()


def describe(
    pilot: Description, table: pd.DataFrame, types: pd.DataFrame | None, batch: Batch
) -> Description:
    def records(frame: pd.DataFrame) -> Any:
        return json.loads(frame.assign(name=frame.iloc[:, 0]).to_json(orient="records"))

    samples = batch.controls.samples
    controls = {"samples": len(samples), "cells": sum(map(len, samples)), "markers": batch.markers}
    changed = {
        "leanplex": version("leanplex"),
        "settings": pilot.settings | {"controls": controls},
        "markers": list(map(Marker.model_validate, records(table))),
        "pilot_fingerprints": pilot.pilot_fingerprints + batch.fingerprints,
    }
    if types is not None:
        changed["cell_types"] = list(map(CellType.model_validate, records(types)))
    return pilot.model_copy(update=changed)


def how_adapted(
    pilot: Model, table: pd.DataFrame, types: pd.DataFrame | None, batch: Batch
) -> list[str]:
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
    if pilot.types and types is None:
        notes.append(
            "The controls' cell types are not known, so types keep the pilot's classifier and "
            "grades. Give them with --cell-types."
        )
    return notes
