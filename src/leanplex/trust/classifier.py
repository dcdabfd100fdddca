"""Small networks that give each cell's chance of belonging to each class, one for each fold.

They train in NumPy, in less time than Keras takes to load or to compile them. So a design with a
baseline imputer never waits for TensorFlow.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.special import expit, logit

from leanplex.cells.ranks import column_means, filled
from leanplex.cells.sample import Array
from leanplex.imputation.table import network
from leanplex.threads import blocks, in_parallel

BATCH, STEPS, CHUNK = 256, 400, 2048
WIDTH = 48
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.2
MOMENTUM, SMOOTHING = 0.9, 0.99
Weights = Mapping[str, Array]
Disturb = Callable[[Array, np.random.Generator], Array]
# From a network's outputs to chances: `expit` for classes that can overlap, or `exclusive`.
Link = Callable[[Array], Array]


def exclusive(outputs: Array) -> Array:
    """The softmax, for classes of which a cell has exactly one."""
    odds = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def fit_classifiers(
    inputs: Sequence[Array],
    labels: Sequence[Array],
    folds: Array,
    disturb: Disturb,
    rng: np.random.Generator,
    link: Link = expit,
    steps: int = STEPS,
) -> Weights:
    """Member k learns from the samples outside fold k, which weigh equally.

    `labels` are 1, 0 or NaN. `disturb` alters a batch of inputs, as new samples might.
    """
    sizes = np.array(list(map(len, inputs)))
    starts, rows, targets = sizes.cumsum() - sizes, np.concatenate(inputs), np.concatenate(labels)

    def fit_member(job: tuple[int, np.random.Generator]) -> Weights:
        fold, own = job
        samples = own.choice(np.flatnonzero(folds != fold), (steps, BATCH))
        batches = starts[samples] + own.integers(sizes[samples])
        weights = untrained(rows.shape[1], column_means(targets[batches[:40].ravel()]), own)
        # AdamW, with a rate that falls as a cosine.
        mean, square = ({name: 0 * part for name, part in weights.items()} for _ in range(2))
        for step, batch in enumerate(batches, 1):
            rate = LEARNING_RATE * float(1 + np.cos(np.pi * step / steps)) / 2
            for name, slope in gradients(
                weights, disturb(rows[batch], own), targets[batch], link
            ).items():
                mean[name] += (1 - MOMENTUM) * (slope - mean[name])
                square[name] += (1 - SMOOTHING) * (slope**2 - square[name])
                weights[name] *= 1 - rate * WEIGHT_DECAY * (not name.endswith("_bias"))
                weights[name] -= (
                    rate * mean[name] / np.sqrt(square[name] / (1 - SMOOTHING**step) + 1e-10)
                )
        return weights

    members = list(in_parallel(fit_member, enumerate(rng.spawn(folds.max() + 1))))
    return {
        name: network.on_grid(np.stack([member[name] for member in members]), network.WEIGHT_GRID)
        for name in members[0]
    }


def untrained(inputs: int, shares: Array, rng: np.random.Generator) -> dict[str, Array]:
    """Weights for `network.forward` that give every cell each class's overall share."""
    weights = {
        "first": rng.normal(size=(inputs, WIDTH)) / inputs**0.5,
        "first_bias": np.zeros((1, WIDTH)),
        "second": rng.normal(size=(WIDTH, WIDTH)) / WIDTH**0.5,
        "second_bias": np.zeros((1, WIDTH)),
        "output": np.zeros((WIDTH, len(shares))),
        "output_bias": logit(shares.clip(1e-4, 1 - 1e-4))[None],
        "skip": np.zeros((inputs, len(shares))),
    }
    return {name: part.astype(np.float32) for name, part in weights.items()}


def gradients(
    weights: Weights, inputs: Array, labels: Array, link: Link = expit
) -> dict[str, Array]:
    """Of the summed cross-entropy. A label of NaN costs nothing."""
    layers = [inputs]

    def activate(sums: Array) -> Array:
        layers.append(np.maximum(sums, 0, out=sums))
        return sums

    error = filled(link(network.forward(weights, inputs, activate)) - labels)
    slopes = {"skip": inputs.T @ error}
    for name, below in zip(("output", "second", "first"), reversed(layers), strict=True):
        slopes |= {name: below.T @ error, f"{name}_bias": error.sum(axis=0, keepdims=True)}
        error = error @ weights[name].T * (below > 0)
    return slopes


def chances(
    weights: Weights, inputs: Array, member: int | None = None, link: Link = expit
) -> Array:
    """Cells x classes, by one member or by the mean of all."""
    if member is not None:
        weights = {name: part[[member]] for name, part in weights.items()}
    parts = (network.outputs(weights, inputs[rows]) for rows in blocks(len(inputs), CHUNK))
    empty = np.empty((0, weights["output"].shape[-1]))
    return np.concatenate([empty, *(link(part).mean(axis=0) for part in parts)])
