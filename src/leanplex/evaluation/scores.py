"""Scores of imputed markers against their stains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.ranks import column_means, spearman
from leanplex.cells.sample import Array, Cells, Rows, spaced_rows
from leanplex.evaluation.gates import GATE_CELLS, gate_from_data, gates_for_shares

FEWEST_CELLS = 20


@dataclass(frozen=True, eq=False)
class Comparison:
    """One sample's stained and imputed values, cells x markers.

    `gates` are those of the stains. `calls` are those of the imputed columns, and owe nothing to
    the stains, which a new sample lacks. Samples that are held out together share a `unit`.
    """

    truth: Array
    imputed: Array
    gates: Array
    calls: Array
    unit: int = 0
    true_shares: Array | None = None

    def take(self, rows: Rows) -> Self:
        return replace(self, truth=self.truth[rows], imputed=self.imputed[rows], true_shares=None)

    def calling(self, shares: Array) -> Self:
        return replace(self, calls=gates_for_shares(self.imputed, shares))

    @cached_property
    def spearman(self) -> Array:
        return sample_spearman(self.truth, self.imputed, self.true_shares)

    @cached_property
    def counts(self) -> Array:
        return self.counts_at(np.ones(1))

    def counts_at(self, factors: Array) -> Array:
        """Positives, calls, hits, zeros and known cells, with the stains' gates times `factors`."""
        known, positive = ~np.isnan(self.truth), self.truth > self.gates * factors
        called = known & (self.imputed > self.calls)
        events = positive, called, positive & called, self.truth == 0, known
        return np.array([event.sum(axis=0) for event in events])


def f1_of(counts: Array) -> Array:
    positives, calls, hits, *_ = counts
    return ratio(2 * hits, positives + calls)


def positive_shares(values: Array, gates: Array) -> Array:
    """Among the cells that have a value. NaN where none has."""
    return ratio((values > gates).sum(axis=0), (~np.isnan(values)).sum(axis=0))


def gates_of(cells: Cells, markers: Sequence[str]) -> Array:
    """The sample's gates. Where it has none, they come from its own values."""

    def own(marker: str) -> float:
        return gate_from_data(cells.values([marker])[spaced_rows(len(cells), GATE_CELLS), 0])

    return np.array([cells.gates[m] if m in cells.gates else own(m) for m in markers])


def mean_over_samples(scores: Sequence[Array] | Array) -> Array:
    stacked = np.array(scores)
    return np.where(np.isnan(stacked).all(axis=0), np.nan, column_means(stacked))


def ratio(part: Array, whole: Array) -> Array:
    return np.asarray(np.divide(part, whole, out=np.full(np.shape(whole), np.nan), where=whole > 0))


def sample_spearman(truth: Array, imputed: Array, true_shares: Array | None = None) -> Array:
    """NaN for a sample of a few cells, which then has no say in a mean."""
    if len(truth) < FEWEST_CELLS:
        return np.full(truth.shape[1], np.nan)
    return spearman(truth, imputed, true_shares)


def within_samples(truths: Sequence[Array], imputed: Sequence[Array]) -> Array:
    return mean_over_samples(list(map(sample_spearman, truths, imputed, strict=True)))


def score(samples: Sequence[Comparison], markers: Sequence[str]) -> pd.DataFrame:
    positives, calls, _, zeros, cells = counts = np.sum(
        [sample.counts for sample in samples], axis=0
    )
    return pd.DataFrame(
        {
            "spearman": mean_over_samples([sample.spearman for sample in samples]),
            "gate_f1": f1_of(counts),
            "positive_cells": positives,
            "positive_share": ratio(positives, cells),
            "imputed_positive_share": ratio(calls, cells),
            "zero_share": ratio(zeros, cells),
        },
        index=pd.Index(list(markers), name="marker_name", dtype=object),
    )
