"""Turn estimates, which huddle near the mean, into columns that spread as stained ones do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from leanplex import memory
from leanplex.cells.ranks import BRIGHT_SHARE, tie_edges
from leanplex.cells.sample import Array, ByMarker
from leanplex.cells.scaling import Scale, relative_gains
from leanplex.threads import for_each

SHARES = ndtr(np.linspace(-3.1, 3.1, 101))
SURELY_ZERO = 0.8


@dataclass(frozen=True, eq=False)
class Spread(ByMarker):
    """Per marker, a fixed rising map from the pilot's estimated levels to its stained intensities.

    The map is the same for every sample, so one that lacks a cell type gets no bright cells.
    """

    estimated: Array
    stained: Array
    faintest: Array

    @classmethod
    def fit(cls, levels: Sequence[Array], truths: Sequence[Array], scale: Scale) -> Self:
        # Each slide's own gain is no part of the spread within a slide.
        gains = np.log(
            list(map(relative_gains, truths, map(scale.from_levels, levels), strict=True))
        )
        gains = np.exp(gains - gains.mean(axis=0))
        truth = np.concatenate([values / gain for values, gain in zip(truths, gains, strict=True)])
        maps = map(fit_marker, np.concatenate(levels).T, truth.T, strict=True)
        return cls(*map(np.array, zip(*maps, strict=True)))

    def columns(self, order: Array, level: Array, scale: Scale) -> Array:
        """Map each marker's levels, and hand the results to the cells in the order of `order`."""
        columns = memory.zeros(level.shape)

        def fill(marker: int) -> None:
            rising = self.of(marker).rising(level[:, marker], scale.of(marker))
            columns[:, marker] = hand_out(rising, order[:, marker])

        for_each(fill, range(level.shape[1]))
        return columns

    def rising(self, level: Array, scale: Scale) -> Array:
        """One marker's levels as intensities, from the least to the greatest."""
        levels = np.sort(level).astype(np.float64)
        values = np.interp(levels, self.estimated, self.stained)
        # Past its ends the map runs parallel to the estimates, so that cells do not tie.
        first, last = self.estimated[[0, -1]]
        ends = np.flatnonzero(((levels < first) | (levels > last)) & (values != 0))
        beyond = levels[ends] - levels[ends].clip(first, last)
        values[ends] = scale.from_levels(scale.to_levels(values[ends]) + beyond)
        # The likeliest positives stay in order even where the whole sample looks negative.
        spared = len(level) - int(BRIGHT_SHARE * len(level))
        zeroed = spared + np.flatnonzero(values[spared:] == 0)
        ceiling = values.min(where=values > 0, initial=float(self.faintest))
        values[zeroed] = np.linspace(0, ceiling, len(zeroed) + 2)[1:-1]
        return np.asarray(values)


def fit_marker(level: Array, truth: Array) -> tuple[Array, Array, float]:
    known = ~np.isnan(truth)
    level, truth = level[known], truth[known]
    if not len(truth):
        return SHARES, np.zeros_like(SHARES), 0.0
    stained = np.sort(truth)
    zeros = int(np.sum(stained == 0))
    faintest = float(quantiles(stained[stained > 0], 0.01)) if stained[-1] > 0 else 0.0
    if zeros and stained[0] == 0:
        from scipy.optimize import isotonic_regression  # slow to load, and only fitting needs it

        # Cells that are only probably zero get a trace, which keeps their order.
        chance = isotonic_regression(truth[np.argsort(level)] == 0, increasing=False).x
        sure = min(zeros, int(np.sum(chance > SURELY_ZERO)))
        stained[sure:zeros] = np.linspace(0, stained[min(zeros, len(stained) - 1)], zeros - sure)
    return quantiles(np.sort(level), SHARES), quantiles(stained, SHARES), faintest


def quantiles(rising: Array, shares: Array | float) -> Array:
    """Of sorted values, in a fraction of the time that `np.quantile` takes."""
    return np.asarray(np.interp(shares * (len(rising) - 1), np.arange(len(rising)), rising))


def hand_out(rising: Array, keys: Array) -> Array:
    """Give the smallest value to the smallest key, and so on. Equal keys get equal values."""
    order = np.argsort(keys)
    edges = tie_edges(keys[order])
    values = np.empty_like(rising)
    values[order] = np.repeat(rising[(edges[:-1] + edges[1:] - 1) // 2], np.diff(edges))
    return values
