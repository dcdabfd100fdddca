"""The Keras models that score one tile. Keras is slow to load: import this only to run one."""

from typing import Any

import numpy as np

from leanplex.cells.sample import Array
from leanplex.imputation.backend import keras, ops

layers = keras.layers
LEAST_VARIANCE = 0.01
DROPOUT = 0.25
WEIGHT_DECAY = 0.1
LABEL_SMOOTHING = 0.1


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


class TileModel(keras.Model):  # type: ignore[misc]
    """From tiles to their logits. A `seed` fixes its dropout."""

    def __init__(self, name: str, side: int, channels: int, seed: int | None) -> None:
        if seed is not None:
            keras.utils.set_random_seed(seed)
        tiles = keras.Input((side, side, channels))
        features = BODIES[name](tiles)
        super().__init__(tiles, layers.Dense(1)(features))

    def prepare_training(self, learning_rate: float) -> None:
        self.compile(
            keras.optimizers.AdamW(learning_rate, weight_decay=WEIGHT_DECAY),
            keras.losses.BinaryCrossentropy(from_logits=True, label_smoothing=LABEL_SMOOTHING),
        )
        self.optimizer.build(self.trainable_variables)

    def features(self, tiles: Array) -> Array:
        """What the last layer sees."""
        body = keras.Model(self.input, self.layers[-1].input)
        return np.asarray(ops.convert_to_numpy(body(tiles)))

    def gradients(self, tiles: Array) -> Array:
        """Of each tile's logit, with respect to its pixels."""
        gradients = ops.grad(self)(ops.convert_to_tensor(tiles, "float32"))
        return np.asarray(ops.convert_to_numpy(gradients))
