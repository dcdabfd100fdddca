"""Small networks, held as stacked weights with one layer of the stack for each member.

Keras trains them (`training.py`). Imputing needs only NumPy, so it starts at once.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import starmap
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


def members_of(weights: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    """For activations that are counted in steps of their grid, so that rounding is one pass.

    One member's layers stay in the cache, and need no fresh pages from the system.
    """
    scaled = {n: part * ACTIVATION_GRID if "_bias" in n else part for n, part in weights.items()}
    return (dict(zip(scaled, parts, strict=True)) for parts in zip(*scaled.values(), strict=True))


def activate_on_grid(sums: Array) -> Array:
    return np.asarray(np.rint(np.maximum(sums, 0, out=sums), out=sums))


def outputs(weights: Mapping[str, Array], inputs: Array) -> Array:
    """Members x cells x outputs."""
    steps = np.rint(inputs * ACTIVATION_GRID)
    members = np.stack([forward(one, steps, activate_on_grid) for one in members_of(weights)])
    members /= ACTIVATION_GRID
    return members


def with_outputs(weights: Mapping[str, Array], markers: Array) -> dict[str, Array]:
    """The same networks with only the heads of the markers at these positions."""
    wanted = np.arange(weights["output"].shape[-1]).reshape(len(HEADS), -1)[:, markers].ravel()
    return {**weights, **{name: weights[name].take(wanted, -1) for name in OUTPUT_WEIGHTS}}


def predict(weights: Mapping[str, Array], inputs: Array, markers: Array) -> Array:
    """The ensemble's mean output for the markers at these positions: heads x cells x markers."""
    mean = outputs(with_outputs(weights, markers), inputs).mean(axis=0)
    return np.asarray(mean.reshape(len(inputs), len(HEADS), -1).swapaxes(0, 1))


def predict_hidden(
    weights: Mapping[str, Array], inputs: Array, hidden: Array, groups: Array, markers: Array
) -> Array:
    """The first member's heads, each marker's with its group of inputs as they are in `hidden`.

    The sums over the other inputs are the same for all, so they are made once and serve as biases.
    """
    steps = np.rint(inputs * ACTIVATION_GRID)
    change = np.rint(hidden * ACTIVATION_GRID) - steps
    member = next(members_of(with_outputs(weights, markers)))
    member["first_bias"] = steps @ member["first"] + member["first_bias"]
    member["output_bias"] = steps @ member["skip"] + member["output_bias"]

    def heads(marker: int, group: Array) -> Array:
        own = {name: member[name][:, marker :: len(groups)].copy() for name in OUTPUT_WEIGHTS}
        own |= {"first": member["first"][group], "skip": own["skip"][group]}
        return np.asarray(forward(member | own, change[:, group], activate_on_grid))

    every = np.array(list(starmap(heads, enumerate(groups))))
    return np.asarray(every.T / np.float32(ACTIVATION_GRID))
