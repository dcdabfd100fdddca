"""90% intervals, from the errors that the imputer made on held-out samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leanplex.cells.sample import Array
from leanplex.cells.scaling import Scale

# Errors grow with the imputed value, so bright cells get bands of their own.
BANDS = np.array([0, 0.15, 0.35, 0.55, 0.7, 0.82, 0.91, 0.97, 1])
FEWEST_CELLS = 60
LOW, HIGH = 0.05, 0.95
# No truth lies below zero, so an interval that starts there can end earlier.
HIGH_FROM_ZERO = 0.92


@dataclass(frozen=True, eq=False)
class Intervals:
    """Per marker and band: the imputed level, and how far the truth lay below and above it."""

    level: Array
    below: Array
    above: Array

    @classmethod
    def fit(cls, truth: Array, imputed: Array, scale: Scale) -> Self:
        levels = scale.to_levels(imputed)
        errors = scale.to_levels(truth) - levels
        bands = list(map(fit_marker, levels.T, errors.T, (truth == 0).T))
        return cls(*np.reshape(bands, (-1, len(BANDS) - 1, 3)).transpose(2, 0, 1))

    def of(self, columns: Array) -> Self:
        return type(self)(**{name: values[columns] for name, values in vars(self).items()})

    def around(self, imputed: Array, scale: Scale, widening: Array) -> tuple[Array, Array]:
        """Low and high bounds. `widening` is by marker, in one row or one for each cell."""
        low, high = (np.empty(imputed.shape, order="F") for _ in range(2))
        for marker, values in enumerate(imputed.T):
            own_scale = scale.of(np.array(marker))
            levels = own_scale.to_levels(values)
            for bound, reach, limit in (
                (low, self.below, np.minimum),
                (high, self.above, np.maximum),
            ):
                offsets = widening[:, marker] * np.interp(levels, self.level[marker], reach[marker])
                bound[:, marker] = limit(own_scale.from_levels(levels + offsets), values)
        return low, high


def fit_marker(levels: Array, errors: Array, zero: Array) -> list[tuple[float, float, float]]:
    known = np.flatnonzero(~np.isnan(errors))
    if not len(known):
        return [(0, -3, 3)] * (len(BANDS) - 1)
    known = known[np.argsort(levels[known], kind="stable")]
    ordered, bands = levels[known], []
    for start, stop in zip(BANDS[:-1] * len(known), BANDS[1:] * len(known), strict=True):
        spare = max(FEWEST_CELLS - (stop - start), 0)
        ends = ordered[np.clip([start - spare, stop + spare - 1], 0, len(known) - 1).astype(int)]
        rows = known[(ordered >= ends[0]) & (ordered <= ends[1])]
        from_zero = zero[rows].mean() > LOW
        below, above = np.quantile(errors[rows], [LOW, HIGH_FROM_ZERO if from_zero else HIGH])
        # A bound that should be zero must not miss it by a hair.
        below = errors[rows].min() - 0.5 if from_zero else below
        bands.append((ordered[int((start + stop) / 2)], min(below, 0), max(above, 0)))
    return bands
