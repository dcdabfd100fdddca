"""The default imputer: an ensemble of small networks on each cell's row and its surroundings."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from leanplex.cells.sample import Array, Cells
from leanplex.cells.views import Views
from leanplex.imputation.base import Estimate, Imputer
from leanplex.imputation.devices import prefer_one_thread
from leanplex.imputation.table import network
from leanplex.imputation.table.training_set import BATCH, Regularisation, TrainingSet
from leanplex.progress import track
from leanplex.threads import in_parallel

MEMBERS = 4
CELLS_PER_STEP = 10
FEWEST_STEPS, MOST_STEPS = 500, 1500
BRIGHT_BONUS = 3


class TableImputer(Imputer):
    name = "table"
    regularisation = Regularisation()

    def learn(self, pilot: Sequence[Cells], rng: np.random.Generator) -> dict[str, Array]:
        prefer_one_thread()
        from leanplex.imputation.table.training import train

        training_set = TrainingSet.draw(pilot, self.panel, self.scale, self.regularisation, rng)
        members, steps = self.schedule(sum(map(len, pilot)))
        task = "any panel" if self.any_panel else f"{len(self.panel)} markers"
        batches = in_parallel(
            lambda own: training_set.batch(self.hidden(members * BATCH, own), own),
            track(rng.spawn(steps), f"Training for {task}"),
        )
        return train(batches, steps, self.regularisation.weight_decay, rng)

    def schedule(self, cells: int) -> tuple[int, int]:
        """How many networks to train on so many cells, and for how many steps."""
        steps = int(np.clip(cells / CELLS_PER_STEP, FEWEST_STEPS, MOST_STEPS))
        return (1, 2 * steps) if self.any_panel else (MEMBERS, steps)

    def estimate_chunk(self, views: Views, columns: Array) -> Estimate:
        return from_heads(*network.predict(self.weights, views.flat(), columns))


def from_heads(rank: Array, level: Array, bright: Array) -> Estimate:
    chance = expit(bright.astype(np.float64) + network.BRIGHT_PRIOR)
    return Estimate(rank + BRIGHT_BONUS * chance, level)
