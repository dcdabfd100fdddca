"""Estimate the share of a sample's cells that are positive for each withheld marker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from leanplex.cells.ranks import column_means, filled
from leanplex.cells.sample import Array, Cells, positions_of, spaced_rows, thin_out
from leanplex.cells.scaling import Scale
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import GATE_SHIFT, Allowance
from leanplex.evaluation.scores import gates_of, positive_shares
from leanplex.evaluation.splits import Units
from leanplex.imputation.base import HIDDEN_SHARE
from leanplex.trust.classifier import Weights, chances, fit_classifiers
from leanplex.trust.shares import Evidence, Shares

FOLDS = 6
TRAINING_CELLS, COUNTED_CELLS = 60_000, 20_000
SIMULATED_SLIDES = 4
LIMIT = 8
# Levels vary about five times as much between samples as roots of shares do.
LEVEL_WEIGHT = 0.2


@dataclass(frozen=True, eq=False)
class Stains:
    """Reads the panel on its absolute scale, since ranks say nothing of a share."""

    panel: Sequence[str]
    gates: Gates
    scale: Scale

    def values(self, cells: Cells) -> Array:
        """An excerpt of the cells that have any stain, with the slide's gain taken out."""
        values = cells.take(spaced_rows(len(cells), COUNTED_CELLS)).values(self.panel)
        values = values[~np.isnan(values).all(axis=1)]
        return np.asarray(values / self.gates.gains(values))

    def inputs(self, values: Array) -> Array:
        levels = self.scale.to_levels(values).clip(-LIMIT, LIMIT)
        return np.hstack([filled(levels), np.isnan(levels)], dtype=np.float32)

    def summary(self, values: Array) -> Array:
        """Each stain's mean level and its spread, and the roots of its positive and lit shares."""
        levels = self.scale.to_levels(values).clip(-LIMIT, LIMIT)
        mean = column_means(levels)
        rows = [
            LEVEL_WEIGHT * mean,
            LEVEL_WEIGHT * np.sqrt(column_means((levels - mean) ** 2)),
            np.sqrt(positive_shares(values, self.gates.threshold)),
            np.sqrt(positive_shares(values, np.zeros(len(mean)))),
        ]
        return np.where(np.isnan(values).all(axis=0), np.nan, rows).ravel()


@dataclass(frozen=True, eq=False)
class HeldOutShares:
    """Samples x markers, for the pilot as it is and then on each simulated slide."""

    true: list[Array]
    imputed: list[Array]


@dataclass(frozen=True, eq=False)
class Positives:
    stains: Stains
    weights: Weights
    shares: Shares

    @classmethod
    def fit(
        cls,
        units: Units,
        panel: Sequence[str],
        gates: Gates,
        scale: Scale,
        allowance: Allowance,
        rng: np.random.Generator,
    ) -> tuple[Self, HeldOutShares]:
        """`gates`, `scale` and `allowance` are for all of the pilot's markers."""
        pilot, markers = units.samples, units.samples[0].markers
        withheld = [marker for marker in markers if marker not in panel]
        shown, hidden = positions_of(panel, markers), positions_of(withheld, markers)
        stains = Stains(panel, gates.of(shown), scale.of(shown))
        splits = units.folds(FOLDS, rng)
        folds = np.array([[c in split.held_out for split in splits] for c in pilot]).argmax(axis=1)

        shift = GATE_SHIFT * allowance.shifted
        jitter = (shift[shown] / stains.scale.spread).astype(np.float32)

        def disturb(inputs: Array, own: np.random.Generator) -> Array:
            levels, missing = inputs[:, : len(panel)], inputs[:, len(panel) :]
            missing[own.random(missing.shape) < HIDDEN_SHARE / 2] = 1
            levels += jitter * own.standard_normal(levels.shape, np.float32)
            levels *= 1 - missing
            return inputs

        inputs, labels = [], []
        for cells, rows in zip(pilot, thin_out(pilot, TRAINING_CELLS), strict=True):
            values, truth = cells.take(rows).values(panel), cells.take(rows).values(withheld)
            inputs.append(stains.inputs(values / stains.gates.gains(values)))
            positive = truth > gates_of(cells, withheld)
            labels.append(np.where(np.isnan(truth), np.nan, positive).astype(np.float32))
        weights = fit_classifiers(inputs, labels, folds, disturb, rng)

        def evidence(shift: Array) -> Evidence:
            """Each sample as if its gates were off by its own draw of so much, as logs."""
            rows = []
            for cells, fold in zip(pilot, folds, strict=True):
                off = np.exp(shift * rng.standard_normal(len(markers)))
                values = stains.values(cells) * off[shown]
                counted = column_means(chances(weights, stains.inputs(values), fold))
                true = positive_shares(
                    cells.values(withheld), gates_of(cells, withheld) * off[hidden]
                )
                rows.append((stains.summary(values), counted, len(cells), true))
            return Evidence(*map(np.array, zip(*rows, strict=True)))

        tried = [
            evidence(0 * shift),
            *(evidence(shift) for _ in range(SIMULATED_SLIDES * shift.any())),
        ]
        shares, imputed = Shares.fit(tried[0], tried, np.array(list(map(units.number_of, pilot))))
        return cls(stains, weights, shares), HeldOutShares([e.true for e in tried], imputed)

    def estimate(self, cells: Cells, trust: Array) -> Array:
        """The withheld markers' shares, and their low and high bounds, as three rows."""
        values = self.stains.values(cells)
        counted = column_means(chances(self.weights, self.stains.inputs(values)))
        return self.shares.estimate(self.stains.summary(values), counted, len(cells), trust)
