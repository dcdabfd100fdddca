"""The small networks that train in NumPy."""

import numpy as np
import pytest

from leanplex.imputation.table import network
from leanplex.trust import classifier


def test_gradients_are_those_of_the_cross_entropy():
    rng = np.random.default_rng(0)
    weights = classifier.untrained(3, np.array([0.2, 0.6]), rng)
    weights = {name: part + rng.normal(0, 0.1, part.shape) for name, part in weights.items()}
    inputs, labels = rng.normal(size=(6, 3)), rng.choice([0, 1, np.nan], (6, 2))

    def loss(name, step):
        odds = network.forward(weights | {name: weights[name] + step}, inputs, lambda x: x.clip(0))
        return np.nansum(np.logaddexp(0, odds) - labels * odds)

    for name, slope in classifier.gradients(weights, inputs, labels).items():
        step = 1e-6 * rng.normal(size=slope.shape)
        assert loss(name, step) - loss(name, -step) == pytest.approx(
            2 * (slope * step).sum(), rel=1e-4
        )
