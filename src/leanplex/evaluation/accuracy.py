"""Further measures of imputed markers, for `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass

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
from leanplex.evaluation.scores import Comparison, graded, mean_over_samples, ratio, score

FEWEST_POSITIVES = 10


@dataclass(frozen=True, eq=False)
class Scored:
    """One sample's comparison, the intervals around it, and its stained markers."""

    comparison: Comparison
    low: Array
    high: Array
    stained: Array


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


def correlation_inflation(sample: Scored) -> Array:
    """How much each marker's mean |Spearman| with all others rises when imputed."""
    count = sample.comparison.truth.shape[1]

    def strength(withheld: Array) -> Array:
        matrix = np.abs(correlation_matrix(rank_shares(np.hstack([withheld, sample.stained]))))
        return np.asarray((matrix.sum(axis=1) - matrix.diagonal())[:count] / (len(matrix) - 1))

    return np.asarray(strength(sample.comparison.imputed) - strength(sample.comparison.truth))


def marker_metrics(samples: Sequence[Scored], markers: Sequence[str]) -> pd.DataFrame:
    comparisons = [sample.comparison for sample in samples]
    truth = np.concatenate([sample.truth for sample in comparisons])
    imputed = np.concatenate([sample.imputed for sample in comparisons])
    positive = np.concatenate([sample.truth > sample.gates for sample in comparisons])
    covered = np.concatenate(
        [(s.low <= s.comparison.truth) & (s.comparison.truth <= s.high) for s in samples]
    )
    known = (~np.isnan(truth)).sum(axis=0)
    return graded(score(comparisons, markers)).assign(
        pooled_spearman=spearman(truth, imputed),
        positives_found=mean_over_samples(
            [positives_found(s.truth, s.imputed) for s in comparisons]
        ),
        mean_intensity=np.where(known, column_means(truth), np.nan),
        mean_absolute_error=np.where(known, column_means(np.abs(imputed - truth)), np.nan),
        coverage=ratio(covered.sum(axis=0), known),
        coverage_of_positives=ratio((covered & positive).sum(axis=0), positive.sum(axis=0)),
        correlation_inflation=mean_over_samples(list(map(correlation_inflation, samples))),
        samples=len(samples),
        cells=known,
    )
