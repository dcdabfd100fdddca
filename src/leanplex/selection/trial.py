"""Cross-validate any panel in a moment.

The linear imputer's fit for any panel follows from one set of covariances. On real pilots it
scores nearer to a network trained for that panel than a network trained for all panels does.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from leanplex.cells.ranks import rank_shares
from leanplex.cells.sample import Array, Cells, positions_of, thin_out
from leanplex.cells.views import Views
from leanplex.evaluation.grades import Allowance, promised
from leanplex.evaluation.scores import Comparison, gates_of, mean_over_samples
from leanplex.evaluation.splits import Split, Units
from leanplex.imputation.base import Estimate, Imputer
from leanplex.imputation.linear import LinearImputer
from leanplex.imputation.spread import Spread
from leanplex.selection.memo import remembered
from leanplex.threads import in_parallel

TRAINING_CELLS, SPREAD_CELLS, HELD_OUT_CELLS = 40_000, 4000, 12_000
# Cells are seen within a window of their sample, which saves ranking all of a whole slide.
FEWEST_IN_WINDOW, HELD_OUT_WINDOW = 1000, 50_000


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some cells of several samples: their views as one, and each sample's true intensities."""

    views: Views
    truths: list[Array]

    def estimates(self, narrow: Imputer, panel: Array, markers: Sequence[str]) -> list[Estimate]:
        ends = np.cumsum(list(map(len, self.truths)))[:-1]
        whole = narrow.estimate_chunk(self.views.only(panel), positions_of(markers, narrow.markers))
        return list(map(Estimate, *(np.split(part, ends) for part in whole), strict=True))


@dataclass(frozen=True, eq=False)
class Fold:
    """An imputer for any panel, with cells that it has seen and cells that it has not."""

    imputer: LinearImputer
    samples: list[Cells]
    seen: Excerpt
    held_out: Excerpt

    @classmethod
    def of(cls, imputer: LinearImputer, split: Split, folds: int) -> Self:
        rng, most = np.random.default_rng(imputer.seed), TRAINING_CELLS // len(split.rest)
        rest = [cells.window(max(most, FEWEST_IN_WINDOW), rng) for cells in split.rest]
        views, truths = imputer.fit_scale(rest, rest[0].markers).excerpts(rest, TRAINING_CELLS)
        imputer.weights = imputer.covariances(views, truths)
        rows = thin_out(truths, SPREAD_CELLS)
        seen = Excerpt(
            Views.join([part.take(some) for part, some in zip(views, rows, strict=True)]),
            [truth[some] for truth, some in zip(truths, rows, strict=True)],
        )
        windows = [cells.window(HELD_OUT_WINDOW, rng) for cells in split.held_out]
        views, truths = imputer.excerpts(windows, HELD_OUT_CELLS // folds)
        return cls(imputer, split.held_out, seen, Excerpt(Views.join(views), truths))

    def imputed(self, panel: Array, withheld: Sequence[str]) -> list[Array]:
        narrow = self.imputer.narrowed(panel)
        levels = [part.level for part in self.seen.estimates(narrow, panel, withheld)]
        scale = narrow.scale_of(withheld)
        spread = Spread.fit(levels, [truth[:, ~panel] for truth in self.seen.truths], scale)
        estimates = self.held_out.estimates(narrow, panel, withheld)
        return [spread.columns(*estimate, scale) for estimate in estimates]

    def orders(self, panel: Array, withheld: Sequence[str]) -> list[Array]:
        estimates = self.held_out.estimates(self.imputer.narrowed(panel), panel, withheld)
        return [estimate.order for estimate in estimates]


class Trial:
    """Grades as `Validation` does, but on fewer cells, and with imputed columns cut at the
    pilot's `gates`. Those and the `allowance` are for all markers."""

    def __init__(
        self, folds: Sequence[Fold], units: Units, gates: Array, allowance: Allowance
    ) -> None:
        self.folds, self.calls, self.allowance = folds, gates, allowance
        self.markers = np.array(folds[0].imputer.markers, dtype=object)
        samples = [cells for fold in folds for cells in fold.samples]
        self.truths = [truth for fold in folds for truth in fold.held_out.truths]
        self.true_shares = list(map(rank_shares, self.truths))
        self.gates = [gates_of(cells, cells.markers) for cells in samples]
        self.units = list(map(units.number_of, samples))
        self.sparse = any((truth == 0).any() for truth in self.truths)
        self.scores = remembered(self.measure)

    def as_sure_as(self, confidence: float) -> Self:
        if confidence == self.allowance.confidence:
            return self
        other = copy(self)
        other.allowance = replace(self.allowance, confidence=confidence)
        other.scores = remembered(other.measure)
        return other

    def spearman(self, panel: Array) -> float:
        """The mean over withheld markers. Only ties at zero make it differ from their order's."""
        samples = self.comparisons(panel, Fold.imputed if self.sparse else Fold.orders)
        return float(pd.Series(mean_over_samples([sample.spearman for sample in samples])).mean())

    def measure(self, panel: Array) -> pd.DataFrame:
        """Scores and grades of the withheld markers."""
        samples = self.comparisons(panel, Fold.imputed)
        return promised(samples, list(self.markers[~panel]), self.allowance.of(~panel))

    def comparisons(
        self, panel: Array, impute: Callable[[Fold, Array, Sequence[str]], list[Array]]
    ) -> list[Comparison]:
        out = ~panel
        by_fold = in_parallel(lambda fold: impute(fold, panel, list(self.markers[out])), self.folds)
        imputed = [part for parts in by_fold for part in parts]
        parts = zip(self.truths, imputed, self.gates, self.units, self.true_shares, strict=True)
        return [
            Comparison(truth[:, out], columns, gates[out], self.calls[out], unit, shares[:, out])
            for truth, columns, gates, unit, shares in parts
        ]
