"""Catch mislabelled columns: would the sample fit the pilot better under other marker names?"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import (
    column_means,
    correlation_matrix,
    positive_quantiles,
    standardise,
)
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.cells.views import Views
from leanplex.imputation.base import Imputer

EXAMPLES = 40
CELLS = 2000
SHUFFLES = 500
# What slides differ by in each trait even when the pilot shows less, in the order of `traits`.
SLACK = np.array([0.05, 0.25, 0.4, 0.15, 0.15, 0.08, 0.08, 0.4])
ZEROS, CONTRAST, BRIGHTNESS = -8, -7, -1
CORRELATION_SLACK = 0.1
BETTER_SHUFFLES = 0.025
CLEARLY_BETTER = 1.0
SWAPS = 8
FAR_BETTER, DECISIVE = 1.3, 4.0
# How much brightness may add to the evidence for a swap that the other traits already point to.
BRIGHTNESS_BONUS = 2


@dataclass(frozen=True, eq=False)
class Signature:
    """The pilot's mean and spread of its markers' traits. Only the last one changes with gain.

    A row is a marker: its correlation with each stained marker, then its own traits.
    """

    mean: Array
    spread: Array

    @classmethod
    def fit(cls, imputer: Imputer, stained: Sequence[Cells]) -> Self:
        rng = np.random.default_rng(0)
        parts = (stained[turn % len(stained)] for turn in range(max(EXAMPLES, len(stained))))
        windows = (cells.window(CELLS, rng) for cells in parts)
        examples = np.array(imputer.each(lambda cells: traits(cells, imputer.view(cells)), windows))
        mean = np.where(np.isnan(examples).all(axis=0), np.nan, column_means(examples))
        slack = np.r_[[CORRELATION_SLACK] * len(imputer.panel), SLACK]
        return cls(mean, np.sqrt(column_means((examples - mean) ** 2) + slack**2))

    def towards(self, observed: Array) -> Self:
        """Halfway to a batch's traits, and wide enough for both."""
        half = np.nan_to_num(observed - self.mean) / 2
        return type(self)(self.mean + half, np.hypot(self.spread, half))

    def misfits(self, observed: Array, orders: Array) -> Array:
        """The misfit to the pilot when the sample's columns are taken in each of `orders`."""
        count = len(observed)
        pairs = observed[orders[:, :, None], orders[:, None, :]]
        moved = np.concatenate([pairs, observed[orders, count:]], axis=2)
        # The logarithm keeps one odd marker, such as an all-negative one, from deciding.
        costs = np.log1p(((moved - self.mean) / self.spread) ** 2 / 2)
        costs[:, :, :count] /= 2
        return np.asarray(np.nansum(costs, axis=(1, 2)))

    def least_misfit(self, observed: Array, order: Array, movable: Array) -> float:
        """Swap pairs of columns for as long as that lowers the misfit."""
        pairs = np.array(list(combinations(movable, 2)))
        pairs = pairs[spaced_rows(len(pairs), SHUFFLES)]
        for _ in range(SWAPS):
            options = np.vstack([order, swapped(order, pairs)])
            misfits = self.misfits(observed, options)
            order = options[misfits.argmin()]
            if not misfits.argmin():
                break
        return float(misfits.min())

    def mislabelled(self, observed: Array) -> bool:
        """Brightness can speak for the given names, but never against them."""
        return self.fits_better_renamed(observed) and self.fits_better_renamed(blind(observed))

    def swaps(self, observed: Array) -> tuple[Array, Array, Array]:
        """Each pair of stains, how far their swap lowers the misfit, and the mean that is left."""
        count = len(observed)
        pairs = np.array(list(combinations(movable_of(observed), 2)), np.intp).reshape(-1, 2)
        orders = np.vstack([np.arange(count), swapped(np.arange(count), pairs)])
        batches = [orders[start : start + SHUFFLES] for start in range(0, len(orders), SHUFFLES)]
        whole, dim = (
            np.concatenate([self.misfits(traits, batch) for batch in batches])
            for traits in (observed, blind(observed))
        )
        gains = dim[0] - dim[1:]
        gains = np.minimum(whole[0] - whole[1:], gains + BRIGHTNESS_BONUS * (gains > 0))
        return pairs, gains, dim[1:] / (count * (len(SLACK) + count / 2))

    def fits_better_renamed(self, observed: Array) -> bool:
        """True if many shuffles of the names fit better, or one fits far better."""
        given, movable = np.arange(len(observed)), movable_of(observed)
        if len(movable) < 2:
            return False
        orders = np.tile(given, (SHUFFLES, 1))
        orders[1:, movable] = np.random.default_rng(0).permuted(orders[1:, movable], axis=1)
        misfits = self.misfits(observed, orders)
        if np.mean(misfits < misfits[0] - CLEARLY_BETTER) > BETTER_SHUFFLES:
            return True
        best = self.least_misfit(observed, orders[misfits.argmin()], movable)
        return bool(misfits[0] > FAR_BETTER * best + DECISIVE)


def swapped(order: Array, pairs: Array) -> Array:
    """A copy of `order` for each pair, in which that pair has changed places."""
    orders = np.tile(order, (len(pairs), 1))
    np.put_along_axis(orders, pairs, order[pairs[:, ::-1]], axis=1)
    return orders


def movable_of(observed: Array) -> Array:
    """A marker that is constant or missing has no traits, so no other name would suit it."""
    return np.flatnonzero(~np.isnan(observed).all(axis=1))


def blind(observed: Array) -> Array:
    """Without the one trait that a gain changes."""
    observed = observed.copy()
    observed[:, BRIGHTNESS] = np.nan
    return observed


def traits(stained: Cells, views: Views) -> Array:
    rows = spaced_rows(len(views), 5 * CELLS)
    values, views = stained.intensities[rows], views.take(rows)
    ranks = standardise(views.markers[:, view.RANK])

    def correlation(other: Array) -> Array:
        shown = other.any(axis=0)
        return np.where(shown, (ranks * standardise(other)).mean(axis=0), np.nan)

    def relative(trait: Array) -> Array:
        """Thinning a table weakens every marker's likeness to its neighbours."""
        return np.asarray(trait / (np.nan_to_num(np.abs(trait)).mean() + 0.1))

    low, middle, high = np.log(positive_quantiles(values, (0.1, 0.5, 0.98)))
    own = [
        (values == 0).mean(axis=0),
        np.log(high - low + 0.05),
        np.log((high - middle + 0.05) / (middle - low + 0.05)),
        relative(correlation(views.markers[:, view.AROUND.start])),
        relative(correlation(views.markers[:, view.REGION])),
        correlation(views.form[:, [view.SHAPE.start]]),
        correlation(views.form[:, [view.SPACING.start + 1]]),
        middle - column_means(middle),
    ]
    table = np.column_stack([correlation_matrix(ranks), *own])
    flat = ~ranks.any(axis=0)
    table[flat] = table[:, np.flatnonzero(flat)] = np.nan
    return table
