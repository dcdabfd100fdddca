"""Ridge regression on some inputs and on fixed random bends of them. It keeps no cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex.cells.ranks import filled
from leanplex.cells.sample import Array

# Prior variances, over the noise's: of each input's slope, of all bends together, and of the mean.
STRAIGHT, BENT, CONSTANT = 0.03, 0.4, 1e4
# Neighbouring cells err alike, so this much of their mean is taken off before the fit.
SHARED_ERROR = 0.3


@dataclass(frozen=True, eq=False)
class Readout:
    centre: Array
    directions: Array
    offsets: Array
    slopes: Array

    @classmethod
    def fit(
        cls,
        inputs: Array,
        targets: Array,
        folds: Array,
        nearby: Callable[[Array], Array],
        bends: int,
    ) -> list[Self]:
        """One readout without each fold, and last one from all. `targets` may hold NaN.

        `nearby` gives the means of some columns over each cell's neighbours.
        """
        rng, centre = np.random.default_rng(0), inputs.mean(axis=0, dtype=np.float64)
        directions = rng.standard_normal((len(centre), bends))
        directions /= ((inputs - centre) @ directions).std(axis=0) + 1e-6
        blank = cls(centre, directions, rng.standard_normal(bends), np.empty(0))
        features, known = blank.features(inputs), ~np.isnan(targets)
        features -= SHARED_ERROR * nearby(features)
        targets = targets - SHARED_ERROR * nearby(filled(targets)) / nearby(1.0 * known).clip(1e-9)
        variances = np.r_[CONSTANT, [STRAIGHT] * len(centre), [BENT / bends] * bends]
        count = folds.max() + 1
        slopes = np.zeros((count + 1, len(variances), targets.shape[1]))
        # Markers that are known in the same cells are solved together.
        patterns, kinds = np.unique(known, axis=1, return_inverse=True)
        for kind, rows in enumerate(patterns.T):
            both = np.hstack([features, targets[:, kinds == kind]])
            parts = (both[rows & (folds == fold)] for fold in range(count))
            moments = [(part.T @ part)[: len(variances)] for part in parts]
            whole = np.sum(moments, axis=0)
            for fold, left_out in enumerate([*moments, 0]):
                within, between = np.split(whole - left_out, [len(variances)], axis=1)
                within += np.diag(1 / variances)
                slopes[fold][:, kinds == kind] = np.linalg.solve(within, between)
        return [replace(blank, slopes=own) for own in slopes]

    def features(self, inputs: Array) -> Array:
        centred = inputs - self.centre
        bent = np.abs(centred @ self.directions + self.offsets)
        return np.hstack([np.ones((len(inputs), 1)), centred, bent])

    def __call__(self, inputs: Array) -> Array:
        return np.asarray(self.features(inputs) @ self.slopes)
