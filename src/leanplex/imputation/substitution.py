"""The `substitution` baseline: copy each marker's best correlate among the stained ones."""

import numpy as np

from leanplex.cells.sample import Array
from leanplex.imputation.linear import LinearImputer


class SubstitutionImputer(LinearImputer):
    """A linear imputer with one input: the partner's rank orders cells, its level sets theirs."""

    name = "substitution"

    def coefficients(self, present: Array, within: Array, between: Array) -> Array:
        variances = within.diagonal() + 1e-9
        count = len(present)
        strength = np.abs(between[:count, 0]) / np.sqrt(variances[:count, None])
        partners = np.where(present[:, None], strength, -1).argmax(axis=0)
        coefficients, markers = np.zeros_like(between), np.arange(between.shape[2])
        for output, inputs in enumerate([partners, partners + count]):
            slopes = between[inputs, output, markers] / variances[inputs]
            coefficients[inputs, output, markers] = slopes * present[partners]
        return coefficients
