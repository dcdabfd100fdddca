"""Trained networks as plain arrays, and the one model that runs them."""

from dataclasses import dataclass

import numpy as np

from leanplex.cells.sample import Array
from leanplex.imputation.devices import prefer_one_thread
from leanplex.signatures.tiles import Tiled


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

    def __init__(self, name: str, side: int, channels: int, seed: int | None = None) -> None:
        if name == "small":
            prefer_one_thread()
        from leanplex.signatures.architectures import TileModel

        self.name, self.model = name, TileModel(name, side, channels, seed)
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
