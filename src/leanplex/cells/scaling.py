"""The pilot's intensity scale, and how a new sample is brought onto it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leanplex.cells.ranks import column_means, column_spreads, positive_quantiles
from leanplex.cells.sample import Array, ByMarker, Cells, thin_out

CELLS_PER_SAMPLE, MOST_CELLS = 5000, 200_000
# A low quantile follows the gain, and moves little with the mix of cell types.
BACKGROUND_SHARE = 0.25


def log_background(values: Array) -> Array:
    return np.asarray(np.log(positive_quantiles(values, BACKGROUND_SHARE)))


def relative_gains(truth: Array, imputed: Array) -> Array:
    """How much brighter each marker was stained than imputed. Sparse counts have no gain."""
    both = (truth > 0) & (imputed > 0)
    counts, gains = both.sum(axis=0), np.ones(truth.shape[1])
    dense = np.flatnonzero(counts > 0.9 * (~np.isnan(truth)).sum(axis=0))
    ratios = np.sort(
        np.divide(truth, imputed, out=np.full(both.shape, np.inf), where=both).T[dense]
    )
    middle = [ratios[np.arange(len(dense)), (counts[dense] - n) // 2] for n in (0, 1)]
    gains[dense] = np.mean(middle, axis=0)
    return gains


@dataclass(frozen=True, eq=False)
class Scale(ByMarker):
    """Per marker: a level is arcsinh(x / cofactor), standardised on the pilot."""

    cofactor: Array
    centre: Array
    spread: Array
    floor: Array
    background: Array
    gain_low: Array
    gain_high: Array

    @classmethod
    def fit(cls, pilot: Sequence[Cells]) -> Self:
        rows = thin_out(pilot, min(CELLS_PER_SAMPLE * len(pilot), MOST_CELLS))
        pooled = np.concatenate([c.intensities[r] for c, r in zip(pilot, rows, strict=True)])
        cofactor = np.nan_to_num(positive_quantiles(pooled, 0.5), nan=2) / 2
        levels = np.arcsinh(pooled / cofactor)
        backgrounds = np.array([log_background(cells.intensities) for cells in pilot])
        background = column_means(backgrounds)
        gains = np.nan_to_num(backgrounds - background)
        return cls(
            cofactor=cofactor,
            centre=column_means(levels),
            spread=column_spreads(levels),
            floor=np.fmin.reduce(pooled, axis=0, initial=0),
            background=background,
            gain_low=gains.min(axis=0),
            gain_high=gains.max(axis=0),
        )

    def to_levels(self, values: Array) -> Array:
        levels = (np.arcsinh(values / self.cofactor) - self.centre) / self.spread
        return np.asarray(levels, dtype=np.float32)

    def from_levels(self, levels: Array) -> Array:
        values = np.sinh(levels * self.spread + self.centre) * self.cofactor
        return np.asarray(np.maximum(values, self.floor))

    def log_gains(self, values: Array) -> Array:
        """How much brighter than the pilot's each marker's background is."""
        return np.asarray(np.nan_to_num(log_background(values) - self.background))

    def trusted(self, log_gains: Array) -> Array:
        """The part of a sample's gains that the pilot's samples show, and so may be biology.

        A pilot of one sample shows none, which makes its model blind to gain.
        """
        shared = np.median(log_gains)
        if not np.median(self.gain_low) <= shared <= np.median(self.gain_high):
            log_gains = log_gains - shared
        return np.asarray(np.clip(log_gains, self.gain_low, self.gain_high))
