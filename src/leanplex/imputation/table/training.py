"""Train the table imputer's networks with Keras."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from leanplex.cells.sample import Array
from leanplex.imputation.backend import keras, ops
from leanplex.imputation.devices import on_gpu
from leanplex.imputation.table import network

WIDTHS = (128, 128)
LEARNING_RATE = 0.003
BRIGHT_WEIGHT = 3
# The last ensemble, while it is idle. Compiling another takes as long as hundreds of steps.
compiled: dict[Hashable, Ensemble] = {}


class Ensemble(keras.Model):  # type: ignore[misc]
    """Networks that learn side by side, each from its own batch: members x cells x inputs."""

    def __init__(self, like: Mapping[str, Array], weight_decay: float) -> None:
        super().__init__()
        self.parts = {name: self.add_weight(part.shape, "zeros") for name, part in like.items()}
        self.built = True
        self.compile(keras.optimizers.AdamW(weight_decay=weight_decay), loss, jit_compile=True)

    def restart(self, start: Mapping[str, Array]) -> None:
        for name, values in start.items():
            self.parts[name].assign(values)
        for state in self.optimizer.variables:
            state.assign(np.zeros(state.shape, state.dtype))

    def call(self, inputs: Any) -> Any:
        return network.forward(self.parts, inputs, ops.relu)


def untrained(
    members: int, inputs: int, outputs: int, rng: np.random.Generator
) -> dict[str, Array]:
    def weight(rows: int, columns: int, *, random: bool = False) -> Array:
        shared = rng.normal(size=(rows, columns)) * random / rows**0.5
        return np.tile(shared.astype(np.float32), (members, 1, 1))

    first, second = WIDTHS
    return {
        "first": weight(inputs, first, random=True),
        "first_bias": weight(1, first),
        "second": weight(first, second, random=True),
        "second_bias": weight(1, second),
        "output": weight(second, outputs),
        "output_bias": weight(1, outputs),
        "skip": weight(inputs, outputs),
    }


def loss(targets: Any, outputs: Any) -> Any:
    """Squared error for rank and level, cross-entropy for brightness. NaN targets cost nothing."""
    unknown = ops.isnan(targets)
    rank, level, bright = ops.split(ops.where(unknown, 0.0, targets), len(network.HEADS), -1)
    rank_guess, level_guess, logit = ops.split(outputs, len(network.HEADS), -1)
    logit += network.BRIGHT_PRIOR
    errors = [
        ops.square(rank_guess - rank),
        ops.square(level_guess - level),
        BRIGHT_WEIGHT * (ops.softplus(logit) - bright * logit),
    ]
    return ops.sum(ops.where(unknown, 0.0, ops.concatenate(errors, -1)), axis=-1)


def train(
    batches: Iterator[tuple[Array, Array]],
    steps: int,
    weight_decay: float,
    rng: np.random.Generator,
    start: Mapping[str, Array] | None = None,
) -> dict[str, Array]:
    """Fit an ensemble to `steps` batches of (inputs, targets), and return its weights."""
    first = inputs, targets = next(batches)
    start = start or untrained(len(inputs), inputs.shape[-1], targets.shape[-1], rng)
    kind = inputs.shape, targets.shape, weight_decay, on_gpu()
    ensemble = compiled.pop(kind, None) or Ensemble(start, weight_decay)
    ensemble.restart(start)
    rates = LEARNING_RATE * (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2
    for rate, (inputs, targets) in zip(rates, chain([first], batches), strict=True):
        ensemble.optimizer.learning_rate = float(rate)
        ensemble.train_on_batch(inputs, targets)
    weights = {
        name: network.on_grid(ops.convert_to_numpy(part), network.WEIGHT_GRID)
        for name, part in ensemble.parts.items()
    }
    compiled.clear()
    compiled[kind] = ensemble
    return weights
