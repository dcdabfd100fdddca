"""Further measures of imputed markers, for `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.ranks import (
    BRIGHT_SHARE,
    column_means,
    correlation_matrix,
    rank_shares,
    spearman,
)
from leanplex.cells.sample import Array
from leanplex.evaluation.grades import graded
from leanplex.evaluation.scores import Comparison, mean_over_samples, ratio, score

FEWEST_POSITIVES = 10


@dataclass(frozen=True, eq=False)
class Scored:
    """One sample's comparison and stained markers, and its measures for each withheld marker."""

    comparison: Comparison
    stained: Array
    covered: Array
    positives_covered: Array
    positives_found: Array
    correlation_inflation: Array

    @classmethod
    def of(cls, comparison: Comparison, low: Array, high: Array, stained: Array) -> Self:
        truth, imputed = comparison.truth, comparison.imputed
        covered = (low <= truth) & (truth <= high)
        return cls(
            comparison,
            stained,
            covered.sum(axis=0),
            (covered & (truth > comparison.gates)).sum(axis=0),
            positives_found(truth, imputed),
            mean_correlation(imputed, stained) - mean_correlation(truth, stained),
        )


def positives_found(truth: Array, imputed: Array) -> Array:
    """The share of each marker's brightest 5% that is among as many top imputed cells."""
    found = np.full(truth.shape[1], np.nan)
    for column, (true, guess) in enumerate(zip(truth.T, imputed.T, strict=True)):
        true, guess = true[~np.isnan(true)], guess[~np.isnan(true)]
        count = min(int(BRIGHT_SHARE * len(true)), int(np.sum(true > 0)))
        if count >= FEWEST_POSITIVES:
            brightest, cut = guess[np.argsort(-true)[:count]], np.sort(guess)[-count]
            # Cells that tie at the cut share the places that are left.
            chance = (count - np.sum(guess > cut)) / np.sum(guess == cut)
            found[column] = np.mean((brightest > cut) + chance * (brightest == cut))
    return found


def mean_correlation(withheld: Array, stained: Array) -> Array:
    """Each withheld marker's mean |Spearman| with all other markers."""
    matrix = np.abs(correlation_matrix(rank_shares(np.hstack([withheld, stained]))))
    others = matrix.sum(axis=1) - matrix.diagonal()
    return np.asarray(others[: withheld.shape[1]] / (len(matrix) - 1))


def marker_metrics(samples: Sequence[Scored], markers: Sequence[str]) -> pd.DataFrame:
    comparisons = [sample.comparison for sample in samples]
    truth = np.concatenate([sample.truth for sample in comparisons])
    imputed = np.concatenate([sample.imputed for sample in comparisons])
    known, scores = (~np.isnan(truth)).sum(axis=0), graded(score(comparisons, markers))
    return scores.assign(
        pooled_spearman=spearman(truth, imputed),
        positives_found=mean_over_samples([sample.positives_found for sample in samples]),
        mean_intensity=np.where(known, column_means(truth), np.nan),
        mean_absolute_error=np.where(known, column_means(np.abs(imputed - truth)), np.nan),
        coverage=ratio(np.sum([sample.covered for sample in samples], axis=0), known),
        coverage_of_positives=ratio(
            np.sum([sample.positives_covered for sample in samples], axis=0),
            scores["positive_cells"].to_numpy(),
        ),
        correlation_inflation=mean_over_samples([s.correlation_inflation for s in samples]),
        samples=len(samples),
        cells=known,
    )
