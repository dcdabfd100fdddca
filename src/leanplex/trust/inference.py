"""Differences in mean share between groups of patients, by prediction-powered inference.

Arrays are patients x names. A patient who was not stained for a name has NaN as the measured share.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtr, stdtrit

from leanplex.cells.ranks import column_means, filled
from leanplex.cells.sample import Array

CONFIDENCE = 0.95
# With fewer fully stained patients in a group, intervals of skewed shares cover too seldom.
FEWEST_STAINED = 8
FEWEST_MEASURED = 2
# The slope of measured on imputed shares leans towards 1, as if so many patients had shown that.
PRIOR_PATIENTS = 5
# Imputed shares are shrunk towards the pilot's, so the best slope is often over 1.
STEEPEST = 2
# Shares that are all alike, as when no cell is positive, still have this standard deviation.
FINEST = 1e-4


@dataclass(frozen=True, eq=False)
class Group:
    patients: Array
    measured: Array
    imputed: Array

    @classmethod
    def of(cls, patients: Array, measured: Array, imputed: Array) -> Self:
        """Where a measured patient lacks an imputed share, the name goes by its stains alone."""
        paired = ~(np.isnan(imputed) & ~np.isnan(measured)).any(axis=0)
        return cls(patients, measured, np.where(paired, imputed, 0 * measured))

    @property
    def stained(self) -> Array:
        return np.asarray((~np.isnan(self.measured)).sum(axis=0))

    @property
    def size(self) -> Array:
        return np.asarray((~np.isnan(self.imputed)).sum(axis=0))

    @property
    def enough(self) -> Array:
        fewest = np.where(self.stained < self.size, FEWEST_STAINED, FEWEST_MEASURED)
        return np.asarray(self.stained >= fewest)

    def errors(self, slope: Array) -> Array:
        return centred(self.measured - slope * self.imputed)

    def mean(self, slope: Array) -> Array:
        """The imputed shares' mean, put right by their mean error in the stained patients."""
        error = column_means(self.measured - slope * self.imputed)
        return np.asarray(error + slope * column_means(self.imputed)).clip(0, 1)

    def influence(self, slope: Array) -> Array:
        """Each patient's part in the error of the mean."""
        own = filled(self.errors(slope)) / self.stained.clip(1)
        return np.asarray(own + slope * filled(centred(self.imputed)) / self.size.clip(1))


def centred(values: Array) -> Array:
    return np.asarray(values - column_means(values))


def common_slope(groups: tuple[Group, Group]) -> Array:
    measured = np.concatenate([centred(g.measured) for g in groups])
    imputed = np.concatenate([centred(g.imputed + 0 * g.measured) for g in groups])
    prior = PRIOR_PATIENTS * column_means(np.concatenate([centred(g.imputed) for g in groups]) ** 2)
    along, across = (np.nansum(imputed * other, axis=0) for other in (measured, imputed))
    return np.asarray(((along + prior) / (across + prior + 1e-18)).clip(0, STEEPEST))


def variances(groups: tuple[Group, Group], slope: Array) -> Array:
    """Of each group's mean.

    A small group that happens to lack its rare high shares looks both low and steady. So neither
    group is taken to vary less than the two do on average.
    """
    stained, size = np.array([(g.stained, g.size) for g in groups]).clip(2).swapaxes(0, 1)

    def spread(by: Array) -> Array:
        own = np.array([np.nansum(g.errors(by) ** 2, axis=0) for g in groups]) / (stained - 1)
        return np.asarray(own.clip(min=own.mean(axis=0)).clip(min=FINEST**2))

    return np.asarray(spread(slope) * (1 / stained - 1 / size) + spread(0 * slope) / size)


def difference(group: Group, reference: Group) -> dict[str, Array]:
    """Welch's test and interval, widened on the side to which the shares' skew would mislead."""
    groups = group, reference
    slope = common_slope(groups)
    parts = variances(groups, slope)
    freedom = np.array([g.stained - 1 for g in groups]).clip(1)
    degrees = parts.sum(axis=0) ** 2 / (parts**2 / freedom).sum(axis=0)

    ours, theirs = (g.influence(slope) for g in groups)
    patients, rows = np.unique(np.r_[group.patients, reference.patients], return_inverse=True)
    np.add.at(both := np.zeros((len(patients), len(slope))), rows, np.r_[ours, -theirs])
    # A patient who is in both groups, as before and after treatment, is one patient.
    apart = (ours**2).sum(axis=0) + (theirs**2).sum(axis=0) + FINEST**4
    pairing = ((both**2).sum(axis=0) + FINEST**4) / apart
    if len(patients) < len(rows):
        degrees = np.minimum(degrees, freedom.min(axis=0))
    error = np.sqrt(parts.sum(axis=0) * pairing)

    means = [g.mean(slope) for g in groups]
    estimate, skew = means[0] - means[1], (both**3).sum(axis=0) / error**3
    t = stdtrit(degrees, (1 + CONFIDENCE) / 2)
    # Cornish and Fisher's term for skew. The p-value is the level whose bound would be zero.
    below, above = ((sign * skew).clip(0) / 6 for sign in (-1, 1))
    pull = np.where(estimate > 0, below, above)
    left = (np.abs(estimate) / error - pull).clip(0)
    return {
        "difference": estimate,
        "low": (estimate - error * (t + below * (2 * t**2 + 1))).clip(min=-1),
        "high": (estimate + error * (t + above * (2 * t**2 + 1))).clip(max=1),
        "p_value": 2 * stdtr(degrees, -2 * left / (1 + np.sqrt(1 + 8 * pull * left))),
        "worth": variances(groups, 0 * slope).sum(axis=0) / parts.sum(axis=0),
        "group_share": means[0],
        "reference_share": means[1],
    }
