"""Measure imputers on the samples that they have not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from leanplex.cells.ranks import standardise
from leanplex.cells.sample import Array, Cells, positions_of, thin_out
from leanplex.cells.scaling import Scale
from leanplex.cells.views import Views
from leanplex.evaluation.gates import gates_for_shares
from leanplex.evaluation.grades import GATE_SHIFT, Allowance, graded, promised
from leanplex.evaluation.scores import (
    Comparison,
    gates_of,
    mean_over_samples,
    positive_shares,
    score,
)
from leanplex.evaluation.splits import Units
from leanplex.imputation.base import Estimate, Imputer
from leanplex.trust.calibration import Calibration
from leanplex.trust.check import hide_and_recover
from leanplex.trust.intervals import Intervals
from leanplex.trust.reliance import Reliance

CELLS = 60_000
RELIANCE_CELLS = 5000
# Five equally likely draws from a normal distribution.
DRAWS = ndtri(np.linspace(0.1, 0.9, 5))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An excerpt of one sample, with what an imputer that has not seen it makes of it."""

    imputer: Imputer
    cells: Cells
    views: Views
    estimate: Estimate
    comparison: Comparison


@dataclass(frozen=True, eq=False)
class Grading:
    """`allowance` is for the withheld markers."""

    withheld: list[str]
    held_out: list[HeldOut]
    allowance: Allowance

    @classmethod
    def of(
        cls, imputers: Mapping[Cells, Imputer], units: Units, gates: Array, allowance: Allowance
    ) -> Self:
        """`imputers` has each sample to grade on. `gates` and `allowance` are for all markers."""
        first = next(iter(imputers.values()))
        withheld = [marker for marker in first.markers if marker not in first.panel]
        columns = positions_of(withheld, first.markers)

        def hold_out(pick: tuple[Cells, Array]) -> HeldOut:
            (cells, rows), imputer = pick, imputers[pick[0]]
            views, excerpt = imputer.view(cells, rows), cells.take(rows)
            estimate = imputer.estimate(views, withheld)
            comparison = Comparison(
                excerpt.values(withheld),
                imputer.columns(estimate, withheld),
                gates_of(cells, withheld),
                gates[columns],
                units.number_of(cells),
            )
            return HeldOut(imputer, excerpt, views, estimate, comparison)

        picks = zip(imputers, thin_out(list(imputers), CELLS), strict=True)
        return cls(withheld, first.each(hold_out, picks), allowance.of(columns))

    def calling(self, shares: Array) -> Self:
        """With each sample's imputed columns gated so as to give its imputed `shares`."""
        held_out = [
            replace(sample, comparison=sample.comparison.calling(share))
            for sample, share in zip(self.held_out, shares, strict=True)
        ]
        return replace(self, held_out=held_out)

    @property
    def comparisons(self) -> list[Comparison]:
        return [sample.comparison for sample in self.held_out]

    @cached_property
    def scores(self) -> pd.DataFrame:
        return promised(self.comparisons, self.withheld, self.allowance)

    def intervals(self, pilot: Sequence[Cells], scale: Scale) -> Intervals:
        """From the held-out errors, and the whole `pilot`'s range."""
        excerpts = map(Cells.take, pilot, thin_out(pilot, CELLS), strict=True)
        return Intervals.fit(
            [sample.truth for sample in self.comparisons],
            [sample.imputed for sample in self.comparisons],
            np.concatenate([cells.values(self.withheld) for cells in excerpts]),
            scale,
        )

    def calibration(self, shares: Array, scale: Scale) -> Calibration:
        """`scale` is the final imputer's, whose levels are not quite those of the folds."""
        shifts = np.exp(GATE_SHIFT * DRAWS[:, None] * self.allowance.shifted)
        estimates, positive = [], []
        for sample in self.held_out:
            own, (order, level) = sample.imputer.scale_of(self.withheld), sample.estimate
            moved = level * own.spread + own.centre + np.log(own.cofactor / scale.cofactor)
            estimates.append(Estimate(order, (moved - scale.centre) / scale.spread))
            truth, gates = sample.comparison.truth, sample.comparison.gates
            chance = np.mean([truth > gates * shift for shift in shifts], axis=0)
            positive.append(np.where(np.isnan(truth), np.nan, chance))
        return Calibration.fit(estimates, list(shares), positive)

    def excerpt(self) -> list[tuple[Imputer, Views, Comparison]]:
        most = max(RELIANCE_CELLS // len(self.held_out), 100)
        return [
            (sample.imputer, sample.views.take(rows), sample.comparison.take(rows))
            for sample in self.held_out
            for rows in [slice(None, None, max(len(sample.views) // most, 1))]
        ]

    def recovery(self) -> Array:
        return mean_over_samples([hide_and_recover(by, views) for by, views, _ in self.excerpt()])

    def reliance(self) -> Reliance:
        """Score the withheld markers again with each stained one hidden."""
        first, excerpt = self.held_out[0].imputer, self.excerpt()
        scale = first.scale_of(self.withheld)

        def without(marker: str | None) -> tuple[Array, Array]:
            shown, samples = np.array([stained != marker for stained in first.panel]), []
            for imputer, views, sample in excerpt:
                imputed = imputer.impute(views.showing(shown), self.withheld)
                calls = gates_for_shares(imputed, positive_shares(sample.imputed, sample.calls))
                samples.append(replace(sample, imputed=imputed, calls=calls))
            levels = scale.to_levels(np.concatenate([sample.imputed for sample in samples]))
            grades = graded(score(samples, self.withheld))["grade"]
            return standardise(levels), grades.to_numpy() == "poor"

        levels, poor = without(None)
        others, turn_poor = map(np.array, zip(*first.each(without, first.panel), strict=True))
        return Reliance((others * levels).mean(axis=1), turn_poor & ~poor)
