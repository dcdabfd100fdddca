"""`mevae`: the multi-encoder variational autoencoder of Ternes et al. 2022."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.cells.views import Views
from leanplex.imputation.base import Estimate
from leanplex.imputation.pixel.base import PixelImputer, crop_index
from leanplex.imputation.pixel.settings import Arrays, Draw, Preset

CELLS = 400_000
LATENT = 128
LAYERS = {"encoder": (16, 32, 64), "dense": 128, "decoder": (128, 64, 32)}


class MevaeImputer(PixelImputer):
    name = "mevae"
    presets: ClassVar = {
        "cpu": Preset(side=16, sizes=LAYERS, batch=64, steps=6000, rate=0.002),
        "published": Preset(side=32, sizes=LAYERS, batch=128, steps=40_000, rate=0.001),
    }

    @property
    def latent(self) -> int:
        return max(round(LATENT / len(self.panel)), 1)

    def new_network(self) -> Any:
        from leanplex.imputation.pixel.mevae_network import Mevae

        return Mevae(
            len(self.panel),
            self.latent,
            self.crop_side,
            self.weights["brightness"],
            **self.preset.sizes,
        )

    def prepare(self, pilot: Sequence[Cells], rng: np.random.Generator) -> Draw:
        caches = [crop_index(cells)["cache"][0] for cells in pilot]
        limits = [
            np.stack([cache.stretch.low, cache.stretch.high])[:, columns]
            for cache in caches
            for columns in [positions_of(self.markers, cache.markers)]
        ]
        self.weights["limits"] = np.median(limits, axis=0)
        parts, truths = self.excerpts(pilot, CELLS)
        views, known = parts[0].join(parts), ~np.isnan(np.concatenate(truths))
        size = self.preset.batch

        def draw(rng: np.random.Generator) -> tuple[Arrays, Arrays]:
            rows = rng.integers(len(views), size=(size,))
            shown = views.take(rows).showing(~self.hidden(size, rng))
            inputs = self.inputs(shown)
            inputs["noise"] = rng.standard_normal(inputs["noise"].shape, np.float32)
            return inputs, {"pictures": self.pictures(shown, inputs["flips"]), "known": known[rows]}

        return draw

    def inputs(self, views: Views) -> Arrays:
        noise = np.zeros((len(views), len(self.panel), self.latent), np.float32)
        return self.pixels(views) | {"noise": noise}

    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        means = self.run(self.inputs(views), columns, "means")
        low, high = self.weights["limits"][:, columns]
        return Estimate(means, self.scale.of(columns).to_levels(low + means * (high - low)))

    def importance(self, views: Views) -> Array:
        """Cells x stained markers: the mean size of the gradient of the pictures' sum."""
        return self.run(self.inputs(views), np.arange(len(self.panel)), "gradients")
