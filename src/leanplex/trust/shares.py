"""Each sample's share of positive cells, with an interval from the errors on held-out samples.

Shares are handled as square roots, on which rare and common markers err about alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex.cells.ranks import column_means, filled
from leanplex.cells.sample import Array

COVERAGE = 0.9
NORMAL_REACH = 1.645
RIDGE = 0.6
# An error is taken to grow with the share, but not to vanish with it.
STEADY_PART = 0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each sample: a summary of its stains, the shares counted in it by a network that
    had not seen it, its number of cells, and its true shares where they are known."""

    summary: Array
    counted: Array
    cells: Array
    true: Array

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Shares:
    """Blends the counted shares with a ridge regression over samples, by marker.

    `error` is the usual size of each marker's error, `reach` the number of those that 90% of
    held-out samples lay within, and `usual` the middle and the reach of the pilot's own shares.
    """

    centre: Array
    precision: Array
    slopes: Array
    usual: Array
    weight: Array
    error: Array
    reach: Array

    @classmethod
    def regression(cls, pilot: Evidence) -> Self:
        roots, centre = np.sqrt(pilot.true), column_means(pilot.summary)
        inputs, mean = filled(pilot.summary - centre), column_means(roots)
        penalty = RIDGE * (inputs**2).sum(axis=1).mean() + 1e-3
        precision = np.linalg.inv(inputs.T @ inputs + penalty * np.eye(len(centre)))
        slopes = precision @ inputs.T @ filled(roots - mean)
        usual = np.array([mean, 2 * np.sqrt(column_means((roots - mean) ** 2))])
        none = np.zeros(len(mean))
        return cls(centre, precision, slopes, usual, none, none, np.array(NORMAL_REACH))

    @classmethod
    def fit(
        cls, pilot: Evidence, tried: Sequence[Evidence], units: Array
    ) -> tuple[Self, list[Array]]:
        """The estimator, and its held-out shares for each version of the pilot in `tried`."""
        folds = [(units == u, cls.regression(pilot.take(units != u))) for u in np.unique(units)]
        regressed, unlike = (np.zeros((len(tried), *pilot.true.shape)) for _ in range(2))
        for version, samples in enumerate(tried):
            for rows, fold in folds:
                regressed[version, rows], unlike[version, rows] = fold.regress(
                    samples.summary[rows]
                )
        true = np.sqrt([samples.true for samples in tried])
        counted = np.sqrt([samples.counted for samples in tried])

        def mean_square(errors: Array) -> Array:
            return column_means(np.concatenate(errors) ** 2) + 1e-12

        misses = mean_square(counted - true), mean_square(regressed - true)
        shares = replace(cls.regression(pilot), weight=misses[1] / sum(misses))
        roots = shares.blend(counted, regressed)
        growth = shares.growth(roots, unlike)
        errors = (true - roots) / growth
        # Each unit's errors are measured against the others', as a new sample's will be.
        ratios = np.concatenate(
            [
                np.abs(true - roots)[:, rows]
                / spread(
                    np.sqrt(mean_square(errors[:, ~rows])) * growth[:, rows], pilot.cells[rows]
                )
                for rows, _ in folds
            ],
            axis=1,
        )
        reach = np.quantile(np.append(ratios[~np.isnan(ratios)], NORMAL_REACH), COVERAGE)
        fitted = replace(shares, error=np.sqrt(mean_square(errors)), reach=np.array(reach))
        return fitted, list(roots**2)

    def regress(self, summary: Array) -> tuple[Array, Array]:
        """The regression's roots, and each sample's leverage: how unlike the pilot it is."""
        inputs = filled(summary - self.centre)
        leverage = ((inputs @ self.precision) * inputs).sum(axis=1, keepdims=True)
        return (self.usual[0] + inputs @ self.slopes).clip(0, 1), leverage

    def blend(self, counted: Array, regressed: Array) -> Array:
        return np.asarray(self.weight * counted + (1 - self.weight) * regressed)

    def growth(self, roots: Array, leverage: Array) -> Array:
        size = STEADY_PART + (1 - STEADY_PART) * roots / (self.usual[0] + 1e-3)
        return np.asarray(size * np.sqrt(1 + leverage))

    def estimate(self, summary: Array, counted: Array, cells: int, trust: Array) -> Array:
        """One sample's shares and their low and high bounds, as three rows.

        Where `trust` falls from 1 to 0, the bounds widen to take in the pilot's usual shares.
        """
        regressed, leverage = self.regress(summary[None])
        (root,) = self.blend(np.sqrt(counted), regressed)
        (reach,) = self.reach * spread(self.error * self.growth(root, leverage), np.array([cells]))
        blind = np.maximum(np.abs(root - self.usual[0]) + self.usual[1], reach)
        reach = np.sqrt(trust**2 * reach**2 + (1 - trust**2) * blind**2)
        return np.asarray(np.clip([root, root - reach, root + reach], 0, 1) ** 2)


def spread(error: Array, cells: Array) -> Array:
    """With the noise of counting so many cells."""
    return np.asarray(np.sqrt(error**2 + 1 / (4 * cells.clip(1)[:, None])))


def counted_bounds(shares: Array, cells: Array) -> Array:
    """Wilson's 90% interval for shares that were counted, as two rows."""
    pull = NORMAL_REACH**2 / cells.clip(1)
    reach = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    low, high = (shares + pull / 2 + np.array([-reach, reach])) / (1 + pull)
    return np.array([np.minimum(low, shares).clip(0), np.maximum(high, shares).clip(max=1)])
