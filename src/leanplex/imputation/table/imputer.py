"""The default imputer: a small network on each cell's row and its surroundings."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.cells.views import Views
from leanplex.imputation.base import CALIBRATION_CELLS, CHUNK, Estimate, Excerpts, Imputer
from leanplex.imputation.devices import prefer_one_thread
from leanplex.imputation.table import network
from leanplex.imputation.table.training_set import Regularisation, TrainingSet
from leanplex.progress import track
from leanplex.threads import blocks, in_parallel

BATCH, FOLD_BATCH = 512, 256
BRIGHT_BONUS = 3
# A fold is only scored, so it learns from windows of the samples, and from fewer rows of those.
FOLD_CELLS, FEWEST_IN_WINDOW, FOLD_EFFORT = 60_000, 1500, 0.4


class Schedule(NamedTuple):
    cells_per_step: int
    fewest: int
    most: int

    def steps(self, pilot: Sequence[Cells]) -> int:
        return int(np.clip(sum(map(len, pilot)) / self.cells_per_step, self.fewest, self.most))


AT_ONCE = Schedule(10, 500, 1500)
# For the folds, and again for the network that goes on from theirs.
IN_TWO_PARTS = Schedule(30, 300, 750)


class TableImputer(Imputer):
    name = "table"
    regularisation = Regularisation()

    def learn(self, pilot: Sequence[Cells], rng: np.random.Generator) -> dict[str, Array]:
        examples, _ = self.examples(pilot, rng)
        task = "any panel" if self.any_panel else f"{len(self.panel)} markers"
        return self.train([examples], BATCH, AT_ONCE.steps(pilot), task, rng)

    def fit_folds(self, pilots: Sequence[Sequence[Cells]], panel: Sequence[str]) -> list[Self]:
        """The folds train side by side, as the members of one ensemble."""
        rng = np.random.default_rng(self.seed)
        steps = IN_TWO_PARTS.steps(pilots[0])
        pilots = [
            [c.window(max(FOLD_CELLS // len(p), FEWEST_IN_WINDOW), rng) for c in p] for p in pilots
        ]
        folds = [copy(self).fit_scale(pilot, panel) for pilot in pilots]
        drawn = (
            f.examples(pilot, rng, FOLD_EFFORT) for f, pilot in zip(folds, pilots, strict=True)
        )
        examples, excerpts = zip(*drawn, strict=True)
        weights = folds[0].train(examples, FOLD_BATCH, steps, "cross-validation", rng)
        for member, fold in enumerate(folds):
            fold.weights = {name: part[[member]] for name, part in weights.items()}
        return list(map(type(self).fit_spread, folds, pilots, excerpts, strict=True))

    def fit_from(self, folds: Sequence[Self], pilot: Sequence[Cells]) -> Self:
        rng = np.random.default_rng(self.seed)
        self.fit_scale(pilot, folds[0].panel)
        examples, excerpts = self.examples(pilot, rng)
        # The folds began with the same weights, so their mean is a sound network too.
        start = {n: np.mean([fold.weights[n] for fold in folds], axis=0) for n in folds[0].weights}
        steps = IN_TWO_PARTS.steps(pilot)
        task = f"{len(self.panel)} markers"
        self.weights = self.train([examples], BATCH, steps, task, rng, start)
        return self.fit_spread(pilot, excerpts)

    def examples(
        self, pilot: Sequence[Cells], rng: np.random.Generator, effort: float = 1
    ) -> tuple[TrainingSet, Excerpts]:
        """Seeing cells within whole samples is slow, so those excerpts serve the spread too."""
        excerpts = whole, _ = self.excerpts(pilot, int(effort * CALIBRATION_CELLS))
        settings = self.panel, self.scale, self.regularisation
        return TrainingSet.draw(pilot, whole, *settings, rng, effort), excerpts

    def train(
        self,
        sets: Sequence[TrainingSet],
        cells: int,
        steps: int,
        task: str,
        rng: np.random.Generator,
        start: Mapping[str, Array] | None = None,
    ) -> dict[str, Array]:
        """One network learns from each of the training `sets`, so many `cells` at a step."""
        prefer_one_thread()
        from leanplex.imputation.table.training import train

        def batch(own: np.random.Generator) -> tuple[Array, Array]:
            parts = (examples.batch(self.hidden(cells, own), own) for examples in sets)
            inputs, targets = map(np.stack, zip(*parts, strict=True))
            return inputs, targets

        batches = in_parallel(batch, track(rng.spawn(steps), f"Training for {task}"))
        return train(batches, steps, self.regularisation.weight_decay, rng, start)

    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        if self.together is None:
            return from_heads(*network.predict(self.weights, views.flat(), columns))
        # What a network makes of a stain that it never saw beside a marker is arbitrary.
        heads = np.empty((len(network.HEADS), len(views), len(columns)), np.float32)
        for stains, some in self.by_usable_stains(columns):
            shown = views.showing(stains).flat()
            heads[..., some] = network.predict(self.weights, shown, columns[some])
        return from_heads(*heads)

    def estimate_stains(self, views: Views) -> Estimate:
        columns, groups = positions_of(self.panel, self.markers), Views.flat_groups(len(self.panel))

        def heads(rows: slice) -> Array:
            some = views.take(rows)
            hidden = some.showing(np.zeros(len(columns), bool))
            return network.predict_hidden(self.weights, some.flat(), hidden.flat(), groups, columns)

        order, level = from_heads(*np.hstack(self.each(heads, blocks(len(views), CHUNK))))
        return Estimate(order.astype(np.float32), level)


def from_heads(rank: Array, level: Array, bright: Array) -> Estimate:
    chance = expit(bright.astype(np.float64) + network.BRIGHT_PRIOR)
    return Estimate(rank + BRIGHT_BONUS * chance, level)
