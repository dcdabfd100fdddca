"""90% intervals, from the errors that the imputer made on held-out samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leanplex.cells.sample import Array, ByMarker
from leanplex.cells.scaling import Scale, relative_gains

# Errors grow with the imputed value, so bright cells get bands of their own.
BANDS = np.array([0, 0.15, 0.35, 0.55, 0.7, 0.82, 0.91, 0.97, 1])
FEWEST_CELLS = 60
LOW, HIGH = 0.05, 0.95
# No truth lies below zero, so an interval that starts there can end earlier.
HIGH_FROM_ZERO = 0.92
SOME_ZEROS = 0.025


@dataclass(frozen=True, eq=False)
class Intervals(ByMarker):
    """In levels. Per marker and band: the imputed level, and the truth's bounds around it.

    `usual` holds the bounds of 90% of the pilot's cells, which is all one knows with no imputer.
    """

    level: Array
    low: Array
    high: Array
    usual: Array

    @classmethod
    def fit(
        cls, truths: Sequence[Array], imputed: Sequence[Array], pilot: Array, scale: Scale
    ) -> Self:
        truth = np.concatenate(with_any_gain(truths, imputed))
        levels = scale.to_levels(np.concatenate(imputed))
        bands = list(
            map(fit_marker, levels.T, scale.to_levels(truth).T, (truth == 0).T, strict=True)
        )
        usual = [np.nanquantile(column, [LOW, HIGH]) for column in scale.to_levels(pilot).T]
        level, low, high = np.reshape(bands, (-1, len(BANDS) - 1, 3)).transpose(2, 0, 1)
        return cls(level, low, high, np.reshape(usual, (-1, 2)))

    def around(self, imputed: Array, scale: Scale, trust: Array) -> tuple[Array, Array]:
        """Low and high bounds. `trust` is by marker, in one row or in one for each cell."""
        lows, highs = (np.empty(imputed.shape, order="F") for _ in range(2))
        for marker, values in enumerate(imputed.T):
            own_scale, bands = scale.of(marker), self.level[marker]
            levels = own_scale.to_levels(values)
            beyond = levels - levels.clip(bands[0], bands[-1])
            low = np.interp(levels, bands, self.low[marker]) + beyond.clip(max=0)
            high = np.interp(levels, bands, self.high[marker]) + beyond.clip(min=0)
            low = np.maximum(low, own_scale.to_levels(own_scale.floor))
            low, high = widened(low, high, self.usual[marker], trust[:, marker])
            # A bound at zero must not miss it by a rounding error.
            lows[:, marker] = np.minimum(own_scale.from_levels(low - 1e-5), values)
            highs[:, marker] = np.maximum(own_scale.from_levels(high), values)
        return lows, highs


def widened(low: Array, high: Array, usual: Array, trust: Array) -> tuple[Array, Array]:
    """The bounds if the truth followed the imputer only with correlation `trust`."""
    centre = trust * (low + high) / 2 + (1 - trust) * usual.mean()
    reach = np.sqrt(trust**2 * (high - low) ** 2 + (1 - trust**2) * np.ptp(usual) ** 2) / 2
    return (
        np.maximum(centre - reach, np.minimum(low, usual[0])),
        np.minimum(centre + reach, np.maximum(high, usual[1])),
    )


def with_any_gain(truths: Sequence[Array], imputed: Sequence[Array]) -> list[Array]:
    """Swap each held-out sample's few gains for draws from the spread of all markers' gains."""
    gains = np.log(list(map(relative_gains, truths, imputed, strict=True)))
    own = np.mean(gains**2, axis=0)
    shared = np.median(own[own > 0]) if own.any() else 0
    spread = np.sqrt((len(gains) * own + 2 * shared) / (len(gains) + 1)) * (own > 0)
    rng = np.random.default_rng(0)
    return [
        truth * np.exp(spread * rng.standard_normal((len(truth), 1)) - gain)
        for truth, gain in zip(truths, gains, strict=True)
    ]


def fit_marker(levels: Array, truth: Array, zero: Array) -> list[tuple[float, float, float]]:
    known = np.flatnonzero(~np.isnan(truth))
    if not len(known):
        return [(0, -3, 3)] * (len(BANDS) - 1)
    ordered, bands = np.sort(levels[known]), []
    for start, stop in zip(BANDS[:-1] * len(known), BANDS[1:] * len(known), strict=True):
        spare = max(FEWEST_CELLS - (stop - start), 0)
        ends = ordered[np.clip([start - spare, stop + spare - 1], 0, len(known) - 1).astype(int)]
        rows = known[(levels[known] >= ends[0]) & (levels[known] <= ends[1])]
        middle, from_zero = ordered[int((start + stop) / 2)], zero[rows].mean() > SOME_ZEROS
        # Errors are tighter than truths where the imputer is good, and looser where it is not.
        options = (truth[rows], truth[rows] - levels[rows] + middle)
        shares = [LOW, HIGH_FROM_ZERO if from_zero else HIGH]
        low, high = min((np.quantile(option, shares) for option in options), key=np.ptp)
        # Far below zero, so that the bound stays at zero most of the way to the next band.
        bands.append((middle, truth[rows].min() - 5 if from_zero else low, high))
    return bands
