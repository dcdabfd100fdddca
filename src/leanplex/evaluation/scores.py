"""Scores and grades of imputed markers against their stains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.ranks import column_means, spearman
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.cells.scaling import relative_gains
from leanplex.evaluation.gates import gate_from_data

# The least Spearman and gate F1 of each grade.
GRADES = {"good": (0.7, 0.6), "fair": (0.5, 0.4)}
# Regions of one slide flatter a model, and most of all its gates.
ONE_SLIDE_GRADES = {"good": (0.9, 0.8), "fair": (0.6, 0.5)}
MOSTLY_ZERO = 0.5
# Such a marker goes by F1 alone, which a handful of positives can raise by luck.
FEWEST_POSITIVES = 20
FEWEST_CELLS = 20
GATE_CELLS = 50_000


@dataclass(frozen=True, eq=False)
class Comparison:
    """One sample's stained and imputed values (cells x markers), and the gate of each marker."""

    truth: Array
    imputed: Array
    gates: Array

    @classmethod
    def of(cls, cells: Cells, markers: Sequence[str], imputed: Array) -> Self:
        return cls(cells.values(markers), imputed, gates_of(cells, markers))

    @cached_property
    def spearman(self) -> Array:
        return sample_spearman(self.truth, self.imputed)

    @cached_property
    def counts(self) -> Array:
        """Positives, calls, hits, zeros and known cells. Calls are given the stain's gain first."""
        known, positive = ~np.isnan(self.truth), self.truth > self.gates
        called = known & (self.imputed * relative_gains(self.truth, self.imputed) > self.gates)
        events = positive, called, positive & called, self.truth == 0, known
        return np.array([event.sum(axis=0) for event in events])


def gates_of(cells: Cells, markers: Sequence[str]) -> Array:
    values = cells.take(spaced_rows(len(cells), GATE_CELLS)).values(markers)
    return np.array(
        [
            cells.gates[marker] if marker in cells.gates else gate_from_data(column)
            for marker, column in zip(markers, values.T, strict=True)
        ]
    )


def mean_over_samples(scores: Sequence[Array]) -> Array:
    stacked = np.array(scores)
    return np.where(np.isnan(stacked).all(axis=0), np.nan, column_means(stacked))


def ratio(part: Array, whole: Array) -> Array:
    return np.asarray(np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=whole > 0))


def sample_spearman(truth: Array, imputed: Array) -> Array:
    """NaN for a sample of a few cells, which then has no say in a mean."""
    return (
        spearman(truth, imputed) if len(truth) >= FEWEST_CELLS else np.full(truth.shape[1], np.nan)
    )


def within_samples(truths: Sequence[Array], imputed: Sequence[Array]) -> Array:
    return mean_over_samples(list(map(sample_spearman, truths, imputed, strict=True)))


def score(samples: Sequence[Comparison], markers: Sequence[str]) -> pd.DataFrame:
    positives, calls, hits, zeros, cells = np.sum([sample.counts for sample in samples], axis=0)
    return pd.DataFrame(
        {
            "spearman": mean_over_samples([sample.spearman for sample in samples]),
            "gate_f1": ratio(2 * hits, positives + calls),
            "positive_cells": positives,
            "positive_share": ratio(positives, cells),
            "imputed_positive_share": ratio(calls, cells),
            "zero_share": ratio(zeros, cells),
        },
        index=pd.Index(list(markers), name="marker_name", dtype=object),
    )


def graded(scores: pd.DataFrame, *, one_slide: bool = False) -> pd.DataFrame:
    """`scores` with a grade. Scores from regions of one slide must clear higher bars."""
    sparse = scores["zero_share"] > MOSTLY_ZERO
    enough = scores["positive_cells"] >= FEWEST_POSITIVES
    reached = [
        np.where(sparse, enough, scores["spearman"] >= rank) & (scores["gate_f1"] >= gate)
        for rank, gate in (ONE_SLIDE_GRADES if one_slide else GRADES).values()
    ]
    return scores.assign(grade=np.select(reached, list(GRADES), "poor"))
