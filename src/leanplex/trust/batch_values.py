"""Learn an imputer's correction from a batch's controls, and cross-validate it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leanplex.cells.ranks import column_spreads, rank_shares, spearman, standardise
from leanplex.cells.sample import Array, positions_of
from leanplex.cells.scaling import Scale
from leanplex.cells.views import Views
from leanplex.evaluation.scores import mean_over_samples, sample_spearman
from leanplex.imputation import adapted
from leanplex.imputation.adapted import AdaptedImputer, Correction
from leanplex.imputation.base import Imputer
from leanplex.imputation.readout import Readout
from leanplex.imputation.spread import Spread
from leanplex.trust.controls import Controls

ORDER_BENDS, LEVEL_BENDS = 512, 128
LEANS = np.array([0, 0.15, 0.3, 0.5, 0.7, 1])
# The lean that usually does best, and the Spearman that a squared step away from it must earn.
USUAL_LEAN, UNUSUAL = 0.2, 0.1
# The controls do not help a marker that they alone predict so much worse, or no better than this.
CLEARLY_WORSE, CHANCE = 0.15, 0.15
# A few fields show little of how a batch's samples differ. So much more, as a log, may be biology.
GAIN_SLACK = 0.5


@dataclass(frozen=True, eq=False)
class BatchValues:
    """`folds` has an imputer that has not seen each fold of the controls, whose `views` these are.

    `before` and `after` are the markers' Spearman on held-out controls.
    """

    imputer: AdaptedImputer
    folds: list[AdaptedImputer]
    views: Views
    before: Array
    after: Array

    @classmethod
    def fit(cls, pilot: Imputer, controls: Controls, markers: Sequence[str]) -> Self:
        stains = Scale.fit([cells.only(pilot.panel) for cells, _ in controls.wholes])
        low, high = stains.gain_low - GAIN_SLACK, stains.gain_high + GAIN_SLACK
        blank = AdaptedImputer(pilot, replace(stains, gain_low=low, gain_high=high))
        views, columns = controls.views(blank), positions_of(markers, pilot.markers)
        truth, scale = controls.cells.values(markers), Scale.fit([controls.cells.only(markers)])

        order = pilot.estimate(adapted.plain(views), pilot.markers).order
        keys = np.array([order.mean(axis=0), column_spreads(order)], np.float64)
        scores = adapted.scores_of(order, keys)
        for_order, for_level = adapted.order_inputs(views, scores), adapted.level_inputs(views)
        ranks = np.where(np.isnan(truth), np.nan, standardise(rank_shares(truth)))
        orders = Readout.fit(for_order, ranks, controls.fold, controls.nearby, ORDER_BENDS)
        levels = Readout.fit(
            for_level, scale.to_levels(truth), controls.fold, controls.nearby, LEVEL_BENDS
        )

        learnt = np.empty(truth.shape)
        for rows, readout in zip(controls.folds, orders, strict=False):
            learnt[rows] = readout(for_order[rows])
        blends = (adapted.blend(learnt, scores[:, columns], lean) for lean in LEANS)
        tried = np.array([agreement(truth, blend, controls) for blend in blends])
        best = best_leans(tried)

        def corrected(order: Readout, level: Readout, rows: Array) -> AdaptedImputer:
            spread = Spread.fit([level(for_level[rows])], [truth[rows]], scale)
            correction = Correction(columns, keys, LEANS[best], order, level)
            return blank.corrected(correction, scale, spread)

        learnt_from = [*(~rows for rows in controls.folds), controls.fold >= 0]
        *folds, final = map(corrected, orders, levels, learnt_from, strict=True)
        return cls(final, folds, views, tried[-1], tried[best, np.arange(len(best))])


def agreement(truth: Array, order: Array, controls: Controls) -> Array:
    """Spearman as a whole sample might show it: within controls it is less, and over all more."""
    within = mean_over_samples([sample_spearman(truth[r], order[r]) for r in controls.parts])
    return np.nan_to_num(mean_over_samples([within, spearman(truth, order)]))


def best_leans(tried: Array) -> Array:
    """From leans x markers. A few fields are noisy, so all markers have a say in each choice."""
    shared = tried + tried.mean(axis=1, keepdims=True)
    best = (shared / 2 - UNUSUAL * (LEANS[:, None] - USUAL_LEAN) ** 2).argmax(axis=0)
    # A held-out fit had fewer controls than the final one, so a near miss is no failure.
    beaten = (tried.argmax(axis=0) == len(LEANS) - 1) & (tried[0] < tried[-1] - CLEARLY_WORSE)
    return np.where(beaten | (tried.max(axis=0) < CHANCE), len(LEANS) - 1, best)
