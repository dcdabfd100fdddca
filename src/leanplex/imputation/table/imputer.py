"""The default imputer: an ensemble of small networks on each cell's row and its surroundings."""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import cycle, islice
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.cells.views import Views
from leanplex.imputation.base import CHUNK, Estimate, Imputer
from leanplex.imputation.devices import prefer_one_thread
from leanplex.imputation.table import network
from leanplex.imputation.table.training_set import BATCH, Regularisation, TrainingSet
from leanplex.progress import track
from leanplex.threads import blocks, in_parallel

MEMBERS = 4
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
# For the folds, and again for the networks that go on from theirs.
IN_TWO_PARTS = Schedule(30, 300, 750)


class TableImputer(Imputer):
    name = "table"
    regularisation = Regularisation()

    def learn(self, pilot: Sequence[Cells], rng: np.random.Generator) -> dict[str, Array]:
        steps = AT_ONCE.steps(pilot)
        members, steps = (1, 2 * steps) if self.any_panel else (MEMBERS, steps)
        examples = TrainingSet.draw(pilot, self.panel, self.scale, self.regularisation, rng)
        task = "any panel" if self.any_panel else f"{len(self.panel)} markers"
        return self.train([examples], members, steps, task, rng)

    def fit_folds(self, pilots: Sequence[Sequence[Cells]], panel: Sequence[str]) -> list[Self]:
        """The folds train side by side, as the members of one ensemble."""
        rng = np.random.default_rng(self.seed)
        steps = IN_TWO_PARTS.steps(pilots[0])
        pilots = [
            [c.window(max(FOLD_CELLS // len(p), FEWEST_IN_WINDOW), rng) for c in p] for p in pilots
        ]
        folds = [copy(self).fit_scale(pilot, panel) for pilot in pilots]
        examples = [
            TrainingSet.draw(pilot, panel, fold.scale, self.regularisation, rng, FOLD_EFFORT)
            for pilot, fold in zip(pilots, folds, strict=True)
        ]
        weights = folds[0].train(examples, 1, steps, "cross-validation", rng)
        for member, fold in enumerate(folds):
            fold.weights = {name: part[[member]] for name, part in weights.items()}
        return [fold.fit_spread(pilot) for pilot, fold in zip(pilots, folds, strict=True)]

    def fit_from(self, folds: Sequence[Self], pilot: Sequence[Cells]) -> Self:
        rng = np.random.default_rng(self.seed)
        self.fit_scale(pilot, folds[0].panel)
        examples = TrainingSet.draw(pilot, self.panel, self.scale, self.regularisation, rng)
        starts = list(islice(cycle(fold.weights for fold in folds), MEMBERS))
        start = {name: np.concatenate([part[name] for part in starts]) for name in starts[0]}
        steps = IN_TWO_PARTS.steps(pilot)
        task = f"{len(self.panel)} markers"
        self.weights = self.train([examples], MEMBERS, steps, task, rng, start)
        return self.fit_spread(pilot)

    def train(
        self,
        sets: Sequence[TrainingSet],
        members: int,
        steps: int,
        task: str,
        rng: np.random.Generator,
        start: Mapping[str, Array] | None = None,
    ) -> dict[str, Array]:
        """So many `members` learn from each of the training `sets`."""
        prefer_one_thread()
        from leanplex.imputation.table.training import train

        def batch(own: np.random.Generator) -> tuple[Array, Array]:
            parts = (examples.batch(self.hidden(members * BATCH, own), own) for examples in sets)
            inputs, targets = map(np.concatenate, zip(*parts, strict=True))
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
        """By one member, as the folds measured it on the pilot. More add nothing to a score."""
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
