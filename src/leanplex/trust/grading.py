"""Measure an imputer on samples that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leanplex.cells.ranks import standardise
from leanplex.cells.sample import Array, Cells, positions_of, thin_out
from leanplex.cells.views import Views
from leanplex.evaluation.scores import Comparison, gates_of, graded, mean_over_samples, score
from leanplex.imputation.base import Imputer
from leanplex.trust.check import hide_and_recover
from leanplex.trust.intervals import Intervals
from leanplex.trust.reliance import Reliance

CELLS = 40_000
RELIANCE_CELLS = 5000


@dataclass(frozen=True, eq=False)
class Grading:
    """Excerpts of the held-out samples: the imputer's views, and its withheld markers' truth."""

    imputer: Imputer
    withheld: list[str]
    samples: list[Cells]
    views: list[Views]
    comparisons: list[Comparison]
    one_slide: bool

    @classmethod
    def of(cls, imputer: Imputer, held_out: Sequence[Cells], one_slide: bool) -> Grading:
        withheld = [marker for marker in imputer.markers if marker not in imputer.panel]
        columns = positions_of(withheld, imputer.markers)
        views, truths = imputer.excerpts(held_out, CELLS)
        comparisons = [
            Comparison(truth[:, columns], imputer.impute(part, withheld), gates_of(cells, withheld))
            for cells, part, truth in zip(held_out, views, truths, strict=True)
        ]
        samples = list(map(Cells.take, held_out, thin_out(held_out, CELLS), strict=True))
        return cls(imputer, withheld, samples, views, comparisons, one_slide)

    def scores(self, comparisons: Sequence[Comparison] | None = None) -> pd.DataFrame:
        scores = score(comparisons or self.comparisons, self.withheld)
        return graded(scores, one_slide=self.one_slide)

    def intervals(self, pilot: Sequence[Cells]) -> Intervals:
        """From the held-out errors, and the whole `pilot`'s range."""
        excerpts = map(Cells.take, pilot, thin_out(pilot, CELLS), strict=True)
        return Intervals.fit(
            [sample.truth for sample in self.comparisons],
            [sample.imputed for sample in self.comparisons],
            np.concatenate([cells.values(self.withheld) for cells in excerpts]),
            self.imputer.scale_of(self.withheld),
        )

    def excerpt(self) -> list[tuple[Views, Comparison]]:
        step = max(sum(map(len, self.views)) // RELIANCE_CELLS, 1)
        rows = slice(None, None, step)
        return [
            (views.take(rows), Comparison(sample.truth[rows], sample.imputed[rows], sample.gates))
            for views, sample in zip(self.views, self.comparisons, strict=True)
        ]

    def recovery(self) -> Array:
        return mean_over_samples([hide_and_recover(self.imputer, v) for v, _ in self.excerpt()])

    def reliance(self) -> Reliance:
        """Score the withheld markers again with each stained one hidden."""
        scale, excerpt = self.imputer.scale_of(self.withheld), self.excerpt()

        def without(marker: str | None) -> tuple[Array, Array]:
            shown = np.array([stained != marker for stained in self.imputer.panel])
            samples = [
                Comparison(
                    s.truth, self.imputer.impute(views.showing(shown), self.withheld), s.gates
                )
                for views, s in excerpt
            ]
            levels = scale.to_levels(np.concatenate([sample.imputed for sample in samples]))
            return standardise(levels), self.scores(samples)["grade"].to_numpy() == "poor"

        levels, poor = without(None)
        others, turn_poor = map(
            np.array, zip(*self.imputer.each(without, self.imputer.panel), strict=True)
        )
        return Reliance((others * levels).mean(axis=1), turn_poor & ~poor)
