"""`mae`: the channel-masked autoencoder of Sims and Chang, on top of the table imputer."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from leanplex.cells.sample import Array, Cells, positions_of, thin_out
from leanplex.cells.views import Views
from leanplex.imputation.base import Estimate
from leanplex.imputation.pixel.base import PixelImputer
from leanplex.imputation.pixel.settings import Arrays, Draw, Preset
from leanplex.imputation.table import network
from leanplex.imputation.table.imputer import TableImputer, from_heads
from leanplex.imputation.table.training_set import head_targets

CELLS = 200_000
TABLE_LAYERS = ("first", "second", "output", "skip")


class MaeImputer(PixelImputer):
    name = "mae"
    guides_selection = True
    presets: ClassVar = {
        "cpu": Preset(
            side=16,
            sizes={"encoder": (2, 48), "decoder": (1, 48), "heads": 2},
            batch=64,
            steps=750,
            rate=0.002,
            weight_decay=0.1,
        ),
        "published": Preset(
            side=32,
            sizes={"encoder": (6, 1024), "decoder": (12, 512), "heads": 8},
            batch=256,
            steps=40_000,
            rate=0.0001,
            weight_decay=0.1,
        ),
    }

    def new_network(self) -> Any:
        from leanplex.imputation.pixel.mae_network import Mae

        columns = positions_of(self.panel, self.markers)
        return Mae(columns, self.crop_side, self.weights["brightness"], **self.preset.sizes)

    def prepare(self, pilot: Sequence[Cells], rng: np.random.Generator) -> Draw:
        table = TableImputer(any_panel=self.any_panel)
        table.markers, table.panel, table.scale = self.markers, self.panel, self.scale
        self.weights |= table.learn(pilot, rng)
        picked = list(zip(pilot, thin_out(pilot, CELLS), strict=True))
        parts = [self.view(cells, rows) for cells, rows in picked]
        views = parts[0].join(parts)
        targets = np.concatenate([head_targets(*pick, self.scale) for pick in picked])
        starts, sizes = np.cumsum([0, *map(len, parts)]), np.array([*map(len, parts)])
        size, columns = self.preset.batch, positions_of(self.panel, self.markers)

        def draw(rng: np.random.Generator) -> tuple[Arrays, Arrays]:
            samples = rng.integers(len(parts), size=(size,))
            rows = starts[samples] + rng.integers(sizes[samples])
            shown, heads = views.take(rows), targets[rows]
            # A marker's views and pixels move together, so that neither undoes the other's noise.
            noise = table.regularisation.noise * rng.standard_normal(
                shown.present.shape, np.float32
            )
            shown.markers[:] += noise[:, None]
            shown = shown.showing(shown.present & ~self.hidden(size, rng))
            heads[..., columns] = np.where(shown.present[:, None], np.nan, heads[..., columns])
            inputs = self.inputs(shown) | {"gains": np.exp(noise)}
            return inputs, {"pictures": self.pictures(shown, inputs["flips"]), "heads": heads}

        return draw

    def inputs(self, views: Views) -> Arrays:
        table = {n: part for n, part in self.weights.items() if n.startswith(TABLE_LAYERS)}
        guesses = network.predict(table, views.flat(), np.arange(len(self.markers)))
        return self.pixels(views) | {
            "gains": np.ones(views.present.shape, np.float32),
            "views": views.markers.swapaxes(1, 2),
            "form": views.form,
            "guesses": guesses.transpose(1, 2, 0),
        }

    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        return from_heads(*self.run(self.inputs(views), columns, "heads").transpose(2, 0, 1))
