"""The table imputer's networks: a small ensemble held as stacked weights.

Keras trains them (`training.py`). Imputing needs only NumPy, so it starts at once.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from leanplex.cells.sample import Array

HEADS = ("rank", "level", "bright")
# An untrained network, whose outputs are 0, then gives each cell a 5% chance of being bright.
BRIGHT_PRIOR = -3.0
# On these grids every product and sum is exact in float32, so the result does not depend on
# the order of summing: not on chunk size, thread count or the processor's BLAS kernel.
ACTIVATION_GRID = 2.0**8
WEIGHT_GRID = 2.0**11
OUTPUT_WEIGHTS = ("output", "output_bias", "skip")


def forward(weights: Mapping[str, Any], inputs: Any, activate: Callable[[Any], Any]) -> Any:
    """Two hidden layers beside a linear skip, on NumPy arrays or Keras tensors."""

    def layer(name: str, values: Any) -> Any:
        sums = values @ weights[name]
        sums += weights[f"{name}_bias"]
        return sums

    outputs = layer("output", activate(layer("second", activate(layer("first", inputs)))))
    outputs += inputs @ weights["skip"]
    return outputs


def on_grid(values: Array, grid: float) -> Array:
    return np.asarray(np.rint(values * np.float32(grid)) / np.float32(grid))


def outputs(weights: Mapping[str, Array], inputs: Array) -> Array:
    """Members x cells x outputs."""
    # Activations are counted in steps of their grid, so that rounding them is one pass.
    biases = {name: weights[name] * ACTIVATION_GRID for name in weights if name.endswith("_bias")}
    members: Array = forward(
        {**weights, **biases},
        np.rint(inputs * ACTIVATION_GRID),
        lambda sums: np.rint(np.maximum(sums, 0, out=sums), out=sums),
    )
    members /= ACTIVATION_GRID
    return members


def predict(weights: Mapping[str, Array], inputs: Array, markers: Array) -> Array:
    """The ensemble's mean output for the markers at these positions: heads x cells x markers."""
    wanted = np.arange(weights["output"].shape[-1]).reshape(len(HEADS), -1)[:, markers].ravel()
    used = {**weights, **{name: weights[name].take(wanted, -1) for name in OUTPUT_WEIGHTS}}
    mean = outputs(used, inputs).mean(axis=0)
    return np.asarray(mean.reshape(len(inputs), len(HEADS), -1).swapaxes(0, 1))
