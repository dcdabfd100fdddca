"""The masked autoencoder's network: a transformer with one token for each marker."""

from typing import Any

import numpy as np
from scipy.special import logit

from leanplex.cells.crops import WHITE
from leanplex.cells.sample import Array
from leanplex.imputation.backend import keras, ops
from leanplex.imputation.pixel.trainer import PixelNetwork
from leanplex.imputation.table import network, training

# Pixels run from 0 to 1, so their errors are far smaller than those of the heads.
PIXEL_WEIGHT = 30
layers = keras.layers


class Block(keras.Layer):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norms = [layers.LayerNormalization(), layers.LayerNormalization()]
        self.attention = layers.MultiHeadAttention(heads, width // heads)
        self.widen, self.narrow = layers.Dense(2 * width, "relu"), layers.Dense(width)
        self.built = True

    def call(self, tokens: Any, visible: Any = None) -> Any:
        normed = self.norms[0](tokens)
        tokens += self.attention(normed, normed, attention_mask=visible)
        return tokens + self.narrow(self.widen(self.norms[1](tokens)))


class Mae(PixelNetwork):
    """`encoder` and `decoder` are a depth and a width. The first token is the cell's own form."""

    fused = True

    def __init__(
        self,
        columns: Array,
        side: int,
        brightness: Array,
        *,
        encoder: tuple[int, int],
        decoder: tuple[int, int],
        heads: int,
    ) -> None:
        super().__init__()
        self.side, self.start = side, logit(brightness)[:, None].astype("f")
        self.seats = np.eye(len(brightness), dtype="f")[:, columns]
        random = keras.initializers.RandomNormal
        self.stained_vectors = self.add_weight((len(columns), encoder[1]), random(stddev=0.5))
        self.marker_vectors = self.add_weight((len(brightness), decoder[1]), random(stddev=0.5))
        self.mask_token = self.add_weight((decoder[1],), "zeros")
        self.embed_marker, self.embed_form = layers.Dense(encoder[1]), layers.Dense(encoder[1])
        self.encoder = [Block(encoder[1], heads) for _ in range(encoder[0])]
        self.bridge, self.embed_guess = layers.Dense(decoder[1]), layers.Dense(decoder[1])
        self.decoder = [Block(decoder[1], heads) for _ in range(decoder[0])]
        self.norms = [layers.LayerNormalization(), layers.LayerNormalization()]
        self.to_pixels = layers.Dense(side**2, kernel_initializer="zeros")
        # Starting at zero, the untrained network gives exactly the table imputer's answer.
        self.to_corrections = layers.Dense(len(network.HEADS), kernel_initializer="zeros")

    def flat(self, planes: Any) -> Any:
        return ops.reshape(planes, (-1, planes.shape[1], self.side**2))

    def decode(self, inputs: Any) -> Any:
        """A token for every marker, from the shown markers alone."""
        crops, cover, shown, seats = (
            ops.cast(values, self.compute_dtype)
            for values in (inputs["crops"], inputs["cover"], inputs["present"], self.seats)
        )
        pixels = self.flat(crops) / WHITE * inputs["gains"][..., None]
        markers = self.embed_marker(ops.concatenate([pixels, inputs["views"]], -1))
        form = ops.concatenate([self.flat(cover) / WHITE, inputs["form"][:, None]], -1)
        tokens = ops.concatenate([self.embed_form(form), markers + self.stained_vectors], 1)
        visible = ops.pad(shown, [(0, 0), (1, 0)], constant_values=1)[:, None] > 0
        for block in self.encoder:
            tokens = block(tokens, visible)
        tokens = self.bridge(self.norms[0](tokens))
        seen = (tokens[:, 1:] - self.mask_token) * shown[..., None]
        markers = ops.einsum("mp,cpw->cmw", seats, seen) + self.mask_token
        markers += self.embed_guess(inputs["guesses"]) + self.marker_vectors
        tokens = ops.concatenate([tokens[:, :1], markers], 1)
        for block in self.decoder:
            tokens = block(tokens)
        return self.norms[1](tokens[:, 1:])

    def outputs(self, inputs: Any) -> Any:
        tokens = self.decode(inputs)
        pixels = ops.sigmoid(self.to_pixels(tokens) + ops.cast(self.start, self.compute_dtype))
        return pixels, inputs["guesses"] + self.to_corrections(tokens)

    def cost(self, inputs: Any, targets: Any, outputs: Any) -> Any:
        """Only hidden markers have targets, and only pixels in the cell count."""
        pixels, heads = outputs
        cover = self.flat(inputs["cover"])
        errors = ops.square(pixels - self.flat(targets["pictures"]) / WHITE)
        errors = ops.sum(errors * cover, -1) / ops.sum(cover, -1)
        errors = ops.where(ops.isnan(targets["heads"][:, 0]), 0.0, errors)
        truth, guess = (
            ops.reshape(values, (-1, len(network.HEADS) * len(self.start)))
            for values in (targets["heads"], ops.swapaxes(heads, 1, 2))
        )
        return ops.mean(PIXEL_WEIGHT * ops.sum(errors, -1) + training.loss(truth, guess))

    def heads(self, inputs: Any) -> Any:
        return self.outputs(inputs)[1]

    def pictures(self, inputs: Any) -> Any:
        return ops.reshape(self.outputs(inputs)[0], (-1, len(self.start), self.side, self.side))
