"""Grades from scores: for telling cells apart within a sample, and for comparing samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from leanplex.cells.ranks import column_means, spearman, standardise
from leanplex.cells.sample import Array
from leanplex.evaluation.scores import Comparison, f1_of, mean_over_samples, score

# The least Spearman and gate F1 of each grade.
GRADES = {"good": (0.7, 0.6), "fair": (0.5, 0.4)}
# The least correlation between imputed and true shares, over patients.
SHARE_GRADES = {"good": 0.8, "fair": 0.6}
MOSTLY_ZERO = 0.5
# Such a marker goes by F1 alone, which a handful of positives can raise by luck.
FEWEST_POSITIVES = 20
FEWEST_PATIENTS = 4
# A correlation over few patients is shrunk, as if so many more had shown none.
SCEPTICS = 2
# What a new slide brings, as measured between public CyCIF slides: the error in a log gate that
# is left after allowing for the slide's gain, the fall in Spearman, and the rise in wrong calls
# for each right one. The last varies widely, and nothing in one slide tells for which markers.
GATE_SHIFT, SPEARMAN_FALL, ERROR_GROWTH = 0.2, 0.1, 10


@dataclass(frozen=True, eq=False)
class Allowance:
    """What is taken off a pilot's scores before they promise anything of new samples.

    `shifted` marks the markers whose scores have yet to meet a new slide.
    """

    shifted: Array
    confidence: float = 0.8

    def of(self, markers: Array) -> Allowance:
        return Allowance(self.shifted[markers], self.confidence)

    def margin(self, left_out: Array) -> Array:
        """The margin for few units, from a score with each of them left out in turn."""
        count = (~np.isnan(left_out)).sum(axis=0).clip(1)
        variance = (count - 1) * column_means((left_out - column_means(left_out)) ** 2)
        return np.asarray(stdtrit((count - 1).clip(1), self.confidence) * np.sqrt(variance))


def graded(scores: pd.DataFrame, ending: str = "") -> pd.DataFrame:
    """`scores` with a grade, by the Spearman and gate F1 whose columns have this ending."""
    sparse = scores["zero_share"] > MOSTLY_ZERO
    enough = scores["positive_cells"] >= FEWEST_POSITIVES
    reached = [
        np.where(sparse, enough, scores[f"spearman{ending}"] >= rank)
        & (scores[f"gate_f1{ending}"] >= gate)
        for rank, gate in GRADES.values()
    ]
    return scores.assign(grade=np.select(reached, list(GRADES), "poor"))


def promised(
    samples: Sequence[Comparison], markers: Sequence[str], allowance: Allowance
) -> pd.DataFrame:
    """Scores of held-out samples, graded by what is left of them after the allowance."""
    scores, units = score(samples, markers), np.array([sample.unit for sample in samples])
    others = [units != unit for unit in np.unique(units)] if np.ptp(units) else [units == units]
    spearmans = np.array([sample.spearman for sample in samples])
    counts = np.array([sample.counts for sample in samples])
    rank_margin = allowance.margin(np.array([mean_over_samples(spearmans[k]) for k in others]))
    f1_margin = allowance.margin(np.array([f1_of(counts[k].sum(axis=0)) for k in others]))
    rank, f1 = scores["spearman"] - rank_margin, (scores["gate_f1"] - f1_margin).clip(0)
    unshifted = graded(scores.assign(spearman=rank, gate_f1=f1))["grade"]
    f1 = f1.where(~allowance.shifted, f1 / (f1 + ERROR_GROWTH * (1 - f1)))
    for shift in (-GATE_SHIFT, GATE_SHIFT) if allowance.shifted.any() else ():
        moved = [sample.counts_at(np.exp(shift * allowance.shifted)) for sample in samples]
        f1 = f1.clip(upper=(f1_of(np.sum(moved, axis=0)) - f1_margin).clip(0))
    low = {"spearman_low": rank - SPEARMAN_FALL * allowance.shifted, "gate_f1_low": f1}
    return graded(scores.assign(**low, same_slide_grade=unshifted), "_low")


def shrunk(correlations: Array, patients: Array | int) -> Array:
    """What a correlation over so many patients leads one to expect of further ones."""
    weight = np.where(patients >= FEWEST_PATIENTS, patients - 3, np.nan)
    fisher = np.arctanh(correlations.clip(-0.99, 0.99))
    return np.asarray(np.tanh(fisher * weight / (weight + SCEPTICS)))


def share_grades(correlations: Array) -> Array:
    reached = [correlations >= least for least in SHARE_GRADES.values()]
    return np.select(reached, list(SHARE_GRADES), "poor")


def promised_shares(true: Array, imputed: Array, patients: Array) -> pd.DataFrame:
    """How held-out samples' shares agree with the truth, and the grade that this supports."""
    roots = standardise(np.sqrt(true)) * standardise(
        np.sqrt(np.where(np.isnan(true), np.nan, imputed))
    )
    known = ~np.isnan(true)
    count = np.array([len(set(patients[rows])) for rows in known.T])
    ranks = spearman(true, imputed)
    # Ranks can agree by a hair, and values through one extreme sample, so both must.
    low = shrunk(np.minimum(ranks, roots.sum(axis=0) / known.sum(axis=0).clip(1)), count)
    return pd.DataFrame(
        {
            "share_spearman": np.where(count >= FEWEST_PATIENTS, ranks, np.nan),
            "share_spearman_low": low,
            "share_grade": share_grades(low),
        }
    )
