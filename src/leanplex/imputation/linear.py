"""The `linear` baseline: ridge regression on the stained markers and their neighbours."""

from collections.abc import Sequence
from copy import copy
from itertools import compress
from typing import Self

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import column_means, filled, rank_scores
from leanplex.cells.sample import Array, Cells
from leanplex.cells.views import Views
from leanplex.imputation.base import Estimate, Imputer

CELLS = 40_000
RIDGE = 0.02
USED = [view.RANK, view.LEVEL, view.AROUND.start + 1, view.AROUND.start + 3]


class LinearImputer(Imputer):
    """It keeps the pilot's covariances, from which the fit for any subset follows exactly."""

    name = "linear"

    def learn(self, pilot: Sequence[Cells], rng: np.random.Generator) -> dict[str, Array]:
        return self.covariances(*self.excerpts(pilot, CELLS))

    def covariances(self, views: Sequence[Views], truths: Sequence[Array]) -> dict[str, Array]:
        """Markers that the same samples have are a `group`, which learns from just those."""
        inputs = list(map(self.inputs, views))
        targets = [np.stack([rank_scores(t), self.scale.to_levels(t)], axis=1) for t in truths]
        stained = np.array([~np.isnan(truth).all(axis=0) for truth in truths])
        holders, groups = np.unique((stained | ~stained.any(axis=0)).T, axis=0, return_inverse=True)
        target_means = column_means(np.concatenate(targets))
        between, means, within = np.zeros((inputs[0].shape[1], *target_means.shape)), [], []
        for group, samples in enumerate(holders):
            own, wanted = (np.concatenate([*compress(part, samples)]) for part in (inputs, targets))
            means.append(own.mean(axis=0))
            own -= means[-1]
            within.append(own.T @ own / len(own))
            wanted = filled(wanted - target_means)[..., groups == group]
            between[..., groups == group] = np.tensordot(own.T, wanted, 1) / len(own)
        return {
            "groups": groups,
            "input_means": np.array(means),
            "target_means": target_means,
            "within": np.array(within),
            "between": between,
        }

    def narrowed(self, shown: Array) -> Self:
        """A copy that reads only these of its stains. Its `spread` has yet to be fitted."""
        narrow, used = copy(self), np.flatnonzero(np.tile(shown, len(USED)))
        narrow.panel = tuple(compress(self.panel, shown))
        narrow.weights = self.weights | {
            "input_means": self.weights["input_means"][:, used],
            "within": self.weights["within"][:, used[:, None], used],
            "between": self.weights["between"][used],
        }
        return narrow

    def inputs(self, views: Views) -> Array:
        return views.markers[:, USED].reshape(len(views), -1).astype(np.float64)

    def coefficients(self, present: Array, within: Array, between: Array) -> Array:
        """Inputs x (order, level) x markers, with zeros for the inputs that are not present."""
        used = np.tile(present, len(USED))
        within = within[used][:, used] + RIDGE * np.eye(used.sum())
        coefficients = np.zeros_like(between)
        coefficients[used] = np.linalg.solve(
            within, between[used].reshape(len(within), 2 * between.shape[2])
        ).reshape(between[used].shape)
        return coefficients

    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        inputs, weights = self.inputs(views), self.weights
        # A model of format 1 has one group, and no axis for it.
        groups = weights.get("groups", np.zeros(len(self.markers), int))[columns]
        means = weights["input_means"].reshape(-1, inputs.shape[1])
        within = weights["within"].reshape(-1, inputs.shape[1], inputs.shape[1])
        outputs = np.empty((len(views), 2, len(columns)))
        packed = np.packbits(np.ascontiguousarray(views.present), axis=1)
        _, first, kinds = np.unique(
            packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        for group in np.unique(groups):
            own = groups == group
            between, part = weights["between"][..., columns[own]], outputs[..., own]
            for kind, row in enumerate(first):
                slopes = self.coefficients(views.present[row], within[group], between)
                part[kinds == kind] = np.tensordot(inputs[kinds == kind] - means[group], slopes, 1)
            outputs[..., own] = part
        return Estimate(*(outputs + self.weights["target_means"][:, columns]).swapaxes(0, 1))
