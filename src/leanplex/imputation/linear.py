"""The `linear` baseline: ridge regression on the stained markers and their neighbours."""

from collections.abc import Sequence
from copy import copy
from itertools import compress
from typing import Self

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import column_means, rank_scores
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
        inputs = np.concatenate([self.inputs(part) for part in views])
        targets = np.concatenate(
            [np.hstack([rank_scores(truth), self.scale.to_levels(truth)]) for truth in truths]
        )
        input_means, target_means = inputs.mean(axis=0), column_means(targets)
        inputs = inputs - input_means
        return {
            "input_means": input_means,
            "target_means": target_means.reshape(2, -1),
            "within": inputs.T @ inputs / len(inputs),
            "between": (inputs.T @ np.nan_to_num(targets - target_means) / len(inputs)).reshape(
                inputs.shape[1], 2, -1
            ),
        }

    def narrowed(self, shown: Array) -> Self:
        """A copy that reads only these of its stains. Its `spread` has yet to be fitted."""
        narrow, used = copy(self), np.tile(shown, len(USED))
        rows = {name: self.weights[name][used] for name in ("input_means", "between")}
        narrow.weights = self.weights | rows | {"within": self.weights["within"][used][:, used]}
        narrow.panel = tuple(compress(self.panel, shown))
        return narrow

    def inputs(self, views: Views) -> Array:
        return views.markers[:, USED].reshape(len(views), -1).astype(np.float64)

    def coefficients(self, present: Array, columns: Array) -> Array:
        """Inputs x (order, level) x markers, with zeros for the inputs that are not present."""
        used = np.tile(present, len(USED))
        between = self.weights["between"][:, :, columns]
        within = self.weights["within"][used][:, used] + RIDGE * np.eye(used.sum())
        coefficients = np.zeros_like(between)
        coefficients[used] = np.linalg.solve(
            within, between[used].reshape(len(within), 2 * len(columns))
        ).reshape(between[used].shape)
        return coefficients

    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        inputs = self.inputs(views) - self.weights["input_means"]
        outputs = np.empty((len(views), 2, len(columns)))
        packed = np.packbits(np.ascontiguousarray(views.present), axis=1)
        _, first, kinds = np.unique(
            packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True
        )
        for kind, row in enumerate(first):
            coefficients = self.coefficients(views.present[row], columns)
            outputs[kinds == kind] = np.tensordot(inputs[kinds == kind], coefficients, 1)
        return Estimate(*(outputs + self.weights["target_means"][:, columns]).swapaxes(0, 1))
