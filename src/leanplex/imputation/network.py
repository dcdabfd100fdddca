"""The table imputer's networks: a small ensemble held as stacked weights.

Keras trains them (`training.py`). Imputing needs only NumPy, so it starts at once.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from leanplex.cells.sample import Array

HEADS = RANK_HEAD, LEVEL_HEAD, BRIGHT_HEAD = range(3)
# An untrained network, whose outputs are 0, then gives each cell a 5% chance of being bright.
BRIGHT_PRIOR = -3.0
# On these grids every product and sum is exact in float32, so the result does not depend on
# the order of summing: not on chunk size, thread count or the processor's BLAS kernel.
ACTIVATION_GRID = 2.0**8
WEIGHT_GRID = 2.0**11


def forward(weights: Mapping[str, Any], inputs: Any, activate: Callable[[Any], Any]) -> Any:
    """Two hidden layers beside a linear skip, on NumPy arrays or Keras tensors."""
    hidden = activate(inputs @ weights["first"] + weights["first_bias"])
    hidden = activate(hidden @ weights["second"] + weights["second_bias"])
    return hidden @ weights["output"] + inputs @ weights["skip"] + weights["output_bias"]


def on_grid(values: Array, grid: float) -> Array:
    return np.asarray(np.rint(values * np.float32(grid)) / np.float32(grid))


def predict(weights: Mapping[str, Array], inputs: Array, markers: Array) -> Array:
    """The ensemble's mean output for the markers at these positions: heads x cells x markers."""
    outputs = np.arange(weights["output"].shape[-1]).reshape(len(HEADS), -1)[:, markers].ravel()
    wanted = {name: weights[name][..., outputs] for name in ("output", "output_bias", "skip")}
    members = forward(
        {**weights, **wanted},
        on_grid(inputs, ACTIVATION_GRID),
        lambda sums: on_grid(np.maximum(sums, 0, out=sums), ACTIVATION_GRID),
    )
    return np.asarray(members.mean(axis=0).reshape(len(inputs), len(HEADS), -1).swapaxes(0, 1))
