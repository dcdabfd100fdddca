"""A batch's grades: cross-validated over its controls, and weighed against the pilot's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.evaluation.grades import (
    FEWEST_PATIENTS,
    FEWEST_POSITIVES,
    SCEPTICS,
    graded,
    promised_shares,
    share_grades,
    shrunk,
)
from leanplex.evaluation.type_scores import type_grades
from leanplex.trust.model import CellType, Marker

# What the pilot's scores count for: in control cells, in positive ones, and in patients.
PILOT_CELLS, PILOT_POSITIVES, PILOT_PATIENTS = 100, 10, 8
# The least margin with so many cells. A few folds can agree by chance.
MARGIN, MARGIN_CELLS = 0.03, 1000
# Likewise for an F1, with one positive cell.
F1_MARGIN = 0.5
# Shares lose the pilot's grade where the batch leaves less than this of the marker's Spearman.
LEAST_LEFT = 0.6
# The correlation that a pilot's share grade stands for.
SHARE_CORRELATIONS = {"good": 0.9, "fair": 0.78, "poor": 0.3}


def weighed(
    own: pd.DataFrame, spearman: Array, cells: Array, pilot: Sequence[Marker]
) -> pd.DataFrame:
    """`own` are the scores that the held-out controls promise, with `spearman` for their own."""
    old = pd.DataFrame([marker.model_dump() for marker in pilot], own.index)
    old_rank, old_f1 = (old[name].astype(float).fillna(0) for name in ("score", "gate_f1"))
    least = MARGIN * np.sqrt(MARGIN_CELLS / cells)
    rank = (cells * spearman + PILOT_CELLS * old_rank) / (cells + PILOT_CELLS)
    # Where the batch is harder than the pilot, the pilot's F1 would not hold in it either.
    old_f1 = (old_f1 - (old_rank - spearman).clip(0)).clip(0)
    f1, f1_low = weighed_f1(own["gate_f1"], own["gate_f1_low"], own["positive_cells"], old_f1)
    low = rank - np.fmax(own["spearman"] - own["spearman_low"], least)
    scores = own.assign(spearman=rank, gate_f1=f1, spearman_low=low, gate_f1_low=f1_low)
    return graded(scores, "_low")


def weighed_types(own: pd.DataFrame, pilot: Sequence[CellType]) -> pd.DataFrame:
    old = pd.Series([each.f1 or 0.0 for each in pilot], own.index)
    f1, low = weighed_f1(own["f1"], own["f1_low"], own["cells"], old)
    # A type that is rare in the controls can keep the pilot's grade, but cannot earn one.
    vouched = FEWEST_POSITIVES * np.array([each.grade != "poor" for each in pilot])
    return own.assign(f1=f1, f1_low=low, grade=type_grades(low, own["cells"].to_numpy() + vouched))


def weighed_f1(
    own: pd.Series[float], low: pd.Series[float], positives: pd.Series[float], old: pd.Series[float]
) -> tuple[Array, Array]:
    """The F1, and what is left of it after the margin."""
    count = positives + PILOT_POSITIVES
    f1 = (positives * own.fillna(0) + PILOT_POSITIVES * old) / count
    margin = np.fmax((own - low) * positives / count, F1_MARGIN / np.sqrt(count))
    return f1.to_numpy(), np.asarray(f1 - margin).clip(0)


def weighed_shares(
    true: Array, imputed: Array, patients: Array, left: Array, pilot: Sequence[str | None]
) -> pd.DataFrame:
    """Controls of a few patients cannot earn a share grade, but they can show that it is lost.

    `left` is the part of each name's score in the pilot that the batch keeps.
    """
    own = promised_shares(true, imputed, patients)
    count = np.array([len(set(patients[rows])) for rows in ~np.isnan(true).T])
    weight = np.where(count >= FEWEST_PATIENTS, count - 3, 0)
    found = np.arctanh(own["share_spearman_low"].fillna(0)) * (1 + SCEPTICS / weight.clip(1))
    old = np.arctanh([SHARE_CORRELATIONS[grade or "poor"] for grade in pilot])
    middle = (weight * found + PILOT_PATIENTS * old) / (weight + PILOT_PATIENTS)
    low = shrunk(np.tanh(middle), weight + PILOT_PATIENTS + 3)
    grades = share_grades(np.where(left >= LEAST_LEFT, low, 0))
    return own.assign(share_grade=grades)
