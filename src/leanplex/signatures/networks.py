"""Networks that score one tile."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leanplex.cells.sample import Array
from leanplex.imputation.backend import keras, ops
from leanplex.signatures.tiles import Tiled

layers = keras.layers
LEAST_VARIANCE = 0.01
DROPOUT = 0.25


def small(tiles: Any) -> Any:
    """Each channel's mean and roughness, the contrast under learned filters, and learned shapes.

    Roughness and contrast show texture and overlap at once, where convolutions take many epochs.
    """
    filtered = layers.Conv2D(24, 2, 2)(tiles)
    maps = ops.relu(filtered)
    for filters in (24, 32):
        maps = layers.Conv2D(filters, 3, 2, "same", activation="relu")(maps)
    # Each 2 x 2 square's last pixel less its first. Strided slices would take a third of the time.
    first = np.arange(0, tiles.shape[1] - 1, 2)
    steps = ops.subtract(*(ops.take(ops.take(tiles, at, 1), at, 2) for at in (first + 1, first)))
    roughness, contrast = (ops.log(LEAST_VARIANCE + ops.var(x, (1, 2))) for x in (steps, filtered))
    views = ops.hstack([ops.mean(tiles, (1, 2)), roughness, contrast, ops.mean(maps, (1, 2))])
    return layers.Dropout(DROPOUT)(layers.BatchNormalization(momentum=0.9)(views))


def resnet34(tiles: Any) -> Any:
    def convolve(maps: Any, filters: int, size: int, stride: int = 1) -> Any:
        maps = layers.Conv2D(filters, size, stride, "same", use_bias=False)(maps)
        return layers.BatchNormalization(momentum=0.9)(maps)

    maps = layers.MaxPooling2D(3, 2, "same")(ops.relu(convolve(tiles, 64, 7, 2)))
    for filters, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for _ in range(blocks):
            stride = 1 if maps.shape[-1] == filters else 2
            shortcut = maps if stride == 1 else convolve(maps, filters, 1, stride)
            change = convolve(ops.relu(convolve(maps, filters, 3, stride)), filters, 3)
            maps = ops.relu(shortcut + change)
    return ops.mean(maps, (1, 2))


BODIES = {"small": small, "resnet34": resnet34}


@dataclass(frozen=True, eq=False)
class Member:
    """One trained network, with the channel scaling of the slides that trained it."""

    centre: Array
    spread: Array
    weights: list[Array]

    def standardised(self, tiles: Array) -> Array:
        # Whole rows at a time, which NumPy does far faster than a short last axis.
        rows = tiles.astype(np.float32).reshape(-1, tiles.shape[-2] * tiles.shape[-1])
        rows -= np.tile(self.centre, tiles.shape[-2])
        rows /= np.tile(self.spread, tiles.shape[-2])
        return rows.reshape(tiles.shape)


class Network:
    """One Keras model that members take turns in, since each new one is slow to compile."""

    def __init__(self, name: str, side: int, channels: int) -> None:
        tiles = keras.Input((side, side, channels))
        features = BODIES[name](tiles)
        self.body = keras.Model(tiles, features)
        self.model = keras.Model(tiles, layers.Dense(1)(features))
        self._blank: list[Array] = self.model.get_weights()

    def fresh_weights(self, rng: np.random.Generator) -> list[Array]:
        """He's random start for convolutions, and zero for the output."""
        return [
            rng.normal(0, (2 / weight[..., 0].size) ** 0.5, weight.shape) * (weight.ndim == 4)
            if weight.ndim > 1
            else weight
            for weight in self._blank
        ]

    def load(self, member: Member) -> None:
        self.member = member
        self.model.set_weights(member.weights)

    def logits(self, standardised: Array) -> Array:
        return np.asarray(self.model.predict_on_batch(standardised))[:, 0]

    def tile_logits(self, slide: Tiled) -> Array:
        return np.concatenate([self.logits(self.member.standardised(t)) for t in slide.batches()])

    def features(self, standardised: Array) -> Array:
        return np.asarray(ops.convert_to_numpy(self.body(standardised)))

    def gradients(self, standardised: Array) -> Array:
        """Of each tile's logit, with respect to its pixels."""
        gradients = ops.grad(self.model)(ops.convert_to_tensor(standardised, "float32"))
        return np.asarray(ops.convert_to_numpy(gradients))
