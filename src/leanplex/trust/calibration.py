"""Each cell's probability of being positive, from its estimates and its sample's share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from leanplex import memory
from leanplex.cells.ranks import column_means
from leanplex.cells.sample import Array, ByMarker, spaced_rows
from leanplex.imputation.base import Estimate
from leanplex.threads import for_each, in_parallel

CELLS = 20_000
RAREST = 1e-4


@dataclass(frozen=True, eq=False)
class Calibration(ByMarker):
    """For each marker, a logistic regression on `terms`, fitted to held-out cells."""

    slopes: Array
    intercept: Array

    @classmethod
    def fit(
        cls, estimates: Sequence[Estimate], shares: Sequence[Array], positive: Sequence[Array]
    ) -> Self:
        """`positive` is each cell's truth, from 0 to 1, or NaN."""

        def fit_marker(marker: int) -> Array:
            inputs = np.concatenate(
                [
                    np.column_stack(np.broadcast_arrays(*terms(estimate, share, marker)))
                    for estimate, share in zip(estimates, shares, strict=True)
                ]
            )
            truth = np.concatenate([part[:, marker] for part in positive])
            known = np.flatnonzero(~np.isnan(truth))
            if not len(known := known[spaced_rows(len(known), CELLS)]):
                return np.append(np.zeros(inputs.shape[1]), logit(RAREST))
            return fit_logistic(inputs[known], truth[known])

        fits = np.reshape(list(in_parallel(fit_marker, range(len(shares[0])))), (-1, 5))
        return cls(fits[:, :-1], fits[:, -1])

    def probabilities(self, estimate: Estimate, shares: Array) -> Array:
        chances = memory.zeros(estimate.level.shape, np.float32)

        def fill(marker: int) -> None:
            pairs = zip(self.slopes[marker], terms(estimate, shares, marker), strict=True)
            chances[:, marker] = expit(sum((a * b for a, b in pairs), self.intercept[marker]))

        for_each(fill, range(len(shares)))
        return chances


def fit_logistic(inputs: Array, truth: Array, weights: Array | float = 1) -> Array:
    """The slopes and then the intercept. `truth` runs from 0 to 1."""
    from sklearn.linear_model import LogisticRegression  # slow to load

    # A cell enters once as each class, weighed by how surely it is of that class.
    chance = truth.clip(RAREST, 1 - RAREST)
    fitted = LogisticRegression(solver="newton-cholesky", tol=1e-5).fit(
        np.tile(inputs, (2, 1)),
        np.repeat([1, 0], len(inputs)),
        np.r_[weights * chance, weights * (1 - chance)],
    )
    return np.append(fitted.coef_, fitted.intercept_)


def terms(estimate: Estimate, shares: Array, marker: int) -> list[Array]:
    level = estimate.level[:, marker]
    share = logit(shares[marker].clip(RAREST, 1 - RAREST))
    return [estimate.order[:, marker], level, column_means(level), share]
