"""What the imputers that see pixels share. Their networks need Keras, which is loaded on use."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, ClassVar, Self

import numpy as np

from leanplex.cells.crops import WHITE, flips_of, mirrored, read_crops
from leanplex.cells.sample import ALL, Array, Cells, Rows, positions_of, thin_out
from leanplex.cells.views import Views
from leanplex.errors import InputError
from leanplex.imputation.base import Imputer
from leanplex.imputation.devices import prefer_one_thread
from leanplex.imputation.pixel.settings import PRESETS, Arrays, Draw, Preset, Training

CELLS_AT_ONCE = 256
# A fold takes this share of the steps, and the final network goes on from the first fold's.
FOLD_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class PixelViews(Views):
    """Views with the place of each cell's crop in its cache."""

    crops: Array

    def take(self, rows: Rows) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def showing(self, shown: Array) -> Self:
        return replace(self, **vars(Views(self.markers, self.present, self.form).showing(shown)))


class PixelImputer(Imputer):
    needs_pixels = True
    presets: ClassVar[Mapping[str, Preset]]

    def __init__(
        self, *, seed: int = 0, any_panel: bool = False, training: Training | None = None
    ) -> None:
        super().__init__(seed=seed, any_panel=any_panel, training=training)
        if training and training.preset == "cpu":
            prefer_one_thread()
        self.weights = {"preset": np.array(PRESETS.index(self.training.preset))}
        self.loaded: tuple[Arrays, Any] | None = None

    @abstractmethod
    def new_network(self) -> Any: ...

    @abstractmethod
    def prepare(self, pilot: Sequence[Cells], rng: np.random.Generator) -> Draw:
        """Add to `weights` what is learnt before the network is, and return what feeds it."""

    @abstractmethod
    def inputs(self, views: Views) -> Arrays:
        """What the network takes: `pixels`, and whatever else it sees."""

    @property
    def preset(self) -> Preset:
        return self.presets[PRESETS[int(self.weights["preset"])]]

    @property
    def crop_side(self) -> int:
        return self.preset.side

    def view(self, cells: Cells, rows: Rows = ALL) -> PixelViews:
        return PixelViews(**vars(super().view(cells, rows)), crops=crop_index(cells)[rows])

    @property
    def steps(self) -> int:
        return self.training.steps or self.preset.steps

    def fit_folds(self, pilots: Sequence[Sequence[Cells]], panel: Sequence[str]) -> list[Self]:
        """Each fold starts afresh, so that it knows nothing of the cells that grade it."""
        brief = copy(self)
        brief.training = replace(self.training, steps=ceil(FOLD_SHARE * self.steps))
        return Imputer.fit_folds(brief, pilots, panel)

    def fit_from(self, folds: Sequence[Self], pilot: Sequence[Cells]) -> Self:
        self.fit_scale(pilot, folds[0].panel)
        self.weights = self.learn(pilot, np.random.default_rng(self.seed), folds[0])
        return self.fit_spread(pilot)

    def learn(
        self, pilot: Sequence[Cells], rng: np.random.Generator, start: Self | None = None
    ) -> Arrays:
        """The steps that the network of `start` has taken count towards this one's."""
        from leanplex.imputation.pixel.trainer import Trainer

        brightness = start.weights["brightness"] if start else self.brightness(pilot)
        self.weights = {"preset": self.weights["preset"], "brightness": brightness}
        draw, taken = self.prepare(pilot, rng), start.steps if start else 0
        identity = (
            self.training.preset,
            self.seed,
            self.any_panel,
            self.markers,
            self.panel,
            taken,
        )
        data = (brightness.tolist(), [cells.fingerprint(self.markers) for cells in pilot])
        name = f"{self.name}-{hashlib.sha256(repr((identity, data)).encode()).hexdigest()[:16]}"
        first = start.network_weights() if start else []
        trainer = Trainer(self.new_network, self.preset, draw, self.seed, first)
        task = "any panel" if self.any_panel else f"{len(self.panel)} markers"
        steps, store = max(self.steps - taken, 1), self.training.checkpoints
        learnt = trainer.run(steps, f"{self.name} for {task}", store, name)
        return self.weights | {f"network_{n}": array for n, array in enumerate(learnt)}

    def brightness(self, pilot: Sequence[Cells]) -> Array:
        """Each marker's mean pixel within the cells, from 0 to 1."""
        some = [crop_index(c)[rows] for c, rows in zip(pilot, thin_out(pilot, 2000), strict=True)]
        crops, cover = read_crops(np.concatenate(some), self.markers)
        means = crops.sum(axis=(0, 2, 3)) / WHITE / np.count_nonzero(cover)
        return np.asarray(means.clip(1e-4, 0.9))

    def network_weights(self) -> list[Array]:
        count = sum(name.startswith("network_") for name in self.weights)
        return [self.weights[f"network_{n}"] for n in range(count)]

    def pixels(self, views: Views) -> Arrays:
        """The shown markers' crops, mirrored by those markers alone."""
        crops, cover = read_crops(crop_index(views), self.panel)
        crops = crops * views.present[:, :, None, None]
        flips = flips_of(crops)
        return {
            "crops": mirrored(crops, flips),
            "cover": mirrored(cover, flips),
            "present": views.present,
            "flips": flips,
        }

    def pictures(self, views: Views, flips: Array) -> Array:
        """Every marker's true crop, as a target."""
        return mirrored(read_crops(crop_index(views), self.markers)[0], flips)

    def network_for(self, inputs: Arrays) -> Any:
        from leanplex.imputation.pixel.trainer import restored

        if self.loaded is None or self.loaded[0] is not self.weights:
            self.loaded = self.weights, restored(self.new_network(), inputs, self.network_weights())
        return self.loaded[1]

    def run(self, inputs: Arrays, columns: Array, output: str) -> Array:
        """One of the network's outputs: cells x markers at `columns` x anything further."""
        network, count, parts = self.network_for(inputs), len(inputs["crops"]), []
        for start in range(0, count, CELLS_AT_ONCE):
            # The last batch is filled up, so that the network is compiled for one shape only.
            rows = np.arange(start, start + CELLS_AT_ONCE) % count
            batch = {name: values[rows] for name, values in inputs.items()}
            parts.append(network.predict_on_batch({output: batch})[:, columns])
        return np.concatenate(parts)[:count]

    def stain_patterns(self, views: Views, markers: Sequence[str]) -> Array:
        inputs = self.inputs(views)
        pictures = self.run(inputs, positions_of(markers, self.markers), "pictures")
        return mirrored(pictures, inputs["flips"])


def crop_index(cells: Cells | Views) -> Array:
    if not isinstance(cells, Cells | PixelViews) or cells.crops is None:
        raise InputError("This imputer works on pixels. Give a project with images and masks.")
    return cells.crops
