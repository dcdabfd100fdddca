"""What a design says of the cell types: in cell_type_grades.csv, and in words."""

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import listed
from leanplex.evaluation.workflow import LIKELY, UNKNOWN, Workflow
from leanplex.selection.type_trial import TypeTrial
from leanplex.trust.type_validation import TypedPilot, TypeValidation

COLUMNS = [
    *("cell_type", "grade", "share_grade", "rescue", "within_reach", "f1", "f1_low", "taken_for"),
    *("share_spearman", "share_spearman_low", "worth", "share", "cells", "same_slide_grade"),
]
SAME_SLIDE = "same_slide_grade"


def type_table(validation: TypeValidation, trial: TypeTrial, panel: Array) -> pd.DataFrame:
    """`within_reach` is false for a type that stays poor with all markers stained."""
    scores = validation.scores
    rescues = [
        "; ".join(trial.rescuers(panel, kind)) if lost else ""
        for kind, lost in enumerate(trial.lost_in(scores))
    ]
    reach = (trial.scores(trial.allowed)[SAME_SLIDE] != "poor") | (scores[SAME_SLIDE] != "poor")
    return scores.assign(rescue=rescues, within_reach=reach).reset_index()[COLUMNS]


def type_notes(pilot: TypedPilot, samples: list[str], workflow: Workflow | None) -> list[str]:
    """`samples` names all of the pilot's, with types or without."""
    notes, typed = [], {cells.sample for cells in pilot.units.samples}
    if untyped := [sample for sample in samples if sample not in typed]:
        notes.append(
            f"No cell of {listed(untyped)} has a type, so the types were learnt from the rest, and "
            f"graded on held-out {pilot.units.unit}."
        )
    if pilot.partly_typed:
        notes.append(
            f"Many cells of {listed(pilot.partly_typed)} have no type. The model gives every cell "
            "one of the types that it knows, and learns their shares from the cells that have one. "
            f"If the others are of none of these types, give them the type {UNKNOWN}."
        )
    if workflow:
        named = [name for name in workflow.names if name != UNKNOWN and not name.startswith(LIKELY)]
        if absent := [name for name in named if name not in pilot.names]:
            notes.append(
                f"No cell of the pilot ends as {listed(absent)}, so none will be called so."
            )
        ungated = np.array(pilot.markers, dtype=object)[~pilot.gates.given]
        if guessed := [marker for marker in workflow.markers if marker in ungated]:
            notes.append(
                f"The workflow has no gate for {listed(guessed)}, so these were found as scimap "
                "finds them, which is often wrong. Give your own with --gates."
            )
    return notes
