"""The ME-VAE's network: an encoder for each stained marker, and one decoder for all markers."""

from collections.abc import Sequence
from typing import Any

from scipy.special import logit

from leanplex.cells.crops import WHITE
from leanplex.cells.sample import Array
from leanplex.imputation.backend import keras, ops
from leanplex.imputation.pixel.trainer import PixelNetwork

# The paper weighs the mean cross-entropy by the pixels of its 32 x 32 crops.
RECONSTRUCTION_WEIGHT = 1024


class Mevae(PixelNetwork):
    def __init__(
        self,
        stained: int,
        latent: int,
        side: int,
        brightness: Array,
        *,
        encoder: Sequence[int],
        dense: int,
        decoder: Sequence[int],
    ) -> None:
        super().__init__()
        layers, smallest = keras.layers, side // 2 ** len(decoder)
        self.encoders = [
            keras.Sequential(
                [
                    keras.Input((side, side, 1)),
                    *(layers.Conv2D(n, 3, 2, "same", activation="relu") for n in encoder),
                    layers.Flatten(),
                    layers.Dense(dense, "relu"),
                    layers.Dense(2 * latent),
                ]
            )
            for _ in range(stained)
        ]
        # Starting at each marker's mean saves many steps. A cell fills about a third of a crop.
        start = keras.initializers.Constant(logit(brightness / 3).astype("f"))
        self.decoder = keras.Sequential(
            [
                keras.Input((stained, latent)),
                layers.Flatten(),
                layers.Dense(smallest**2 * decoder[0], "relu"),
                layers.Reshape((smallest, smallest, decoder[0])),
                *(layers.Conv2DTranspose(n, 3, 2, "same", activation="relu") for n in decoder[1:]),
                layers.Conv2DTranspose(len(brightness), 3, 2, "same", bias_initializer=start),
            ]
        )

    def encode(self, inputs: Any) -> tuple[Any, Any, Any]:
        """The latent numbers, their means and their log variances. A hidden marker's are 0."""
        crops = ops.cast(inputs["crops"], self.compute_dtype) / WHITE
        pairs = zip(self.encoders, ops.unstack(crops[..., None], axis=1), strict=True)
        posterior = ops.stack([encoder(plane) for encoder, plane in pairs], axis=1)
        shown = ops.cast(inputs["present"], self.compute_dtype)[..., None]
        mean, log_variance = ops.split(posterior * shown, 2, axis=-1)
        latent = mean + ops.exp(log_variance / 2) * inputs["noise"] * shown
        return latent, mean, log_variance

    def outputs(self, inputs: Any) -> Any:
        latent, mean, log_variance = self.encode(inputs)
        return self.decoder(latent), mean, log_variance

    def cost(self, inputs: Any, targets: Any, outputs: Any) -> Any:
        logits, mean, log_variance = outputs
        truth = ops.transpose(targets["pictures"], (0, 2, 3, 1)) / WHITE
        entropy = ops.mean(ops.softplus(logits) - truth * logits, axis=(1, 2))
        divergence = ops.sum(mean**2 + ops.exp(log_variance) - 1 - log_variance, axis=-1) / 2
        return RECONSTRUCTION_WEIGHT * ops.mean(entropy * targets["known"]) + ops.mean(divergence)

    def pictures(self, inputs: Any) -> Any:
        return ops.transpose(ops.sigmoid(self.outputs(inputs)[0]), (0, 3, 1, 2))

    def means(self, inputs: Any) -> Any:
        cover = ops.cast(inputs["cover"], "float32")
        return ops.sum(self.pictures(inputs) * cover, (2, 3)) / ops.sum(cover, (2, 3))

    def gradients(self, inputs: Any) -> Any:
        slope = ops.grad(lambda latent: ops.sum(ops.sigmoid(self.decoder(latent))))
        return ops.mean(ops.abs(slope(self.encode(inputs)[0])), axis=-1)
