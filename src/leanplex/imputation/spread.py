"""Turn estimates, which huddle near the mean, into columns that spread as stained ones do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from leanplex import memory
from leanplex.cells.ranks import BRIGHT_SHARE, column_groups, doubled_places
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

        def fill(group: slice) -> None:
            rising = self.of(group).rising(level.T[group], scale.of(group))
            # Equal keys get equal values.
            places = (doubled_places(order.T[group]) - 1) // 2
            columns.T[group] = rising.take(places + len(level) * np.arange(len(rising))[:, None])

        for_each(fill, column_groups(level))
        return columns

    def rising(self, level: Array, scale: Scale) -> Array:
        """Each marker's row of levels as intensities, from the least to the greatest."""
        levels = np.sort(level).astype(np.float64, order="C")
        values = np.stack(list(map(np.interp, levels, self.estimated, self.stained, strict=True)))
        # Past its ends the map runs parallel to the estimates, so that cells do not tie.
        first, last = self.estimated[:, :1], self.estimated[:, -1:]
        ends = markers, _ = np.nonzero(((levels < first) | (levels > last)) & (values != 0))
        beyond = levels[ends] - levels[ends].clip(first[markers, 0], last[markers, 0])
        own = scale.of(markers)
        values[ends] = own.from_levels(own.to_levels(values[ends]) + beyond)
        # The likeliest positives stay in order even where the whole sample looks negative.
        brightest = values[:, level.shape[1] - int(BRIGHT_SHARE * level.shape[1]) :]
        for marker in np.flatnonzero((brightest == 0).any(axis=1)):
            row, zeroed = values[marker], brightest[marker] == 0
            ceiling = row.min(where=row > 0, initial=float(self.faintest[marker]))
            brightest[marker, zeroed] = np.linspace(0, ceiling, zeroed.sum() + 2)[1:-1]
        return values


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
