"""Call a sample's cell types from its stains, and estimate each type's share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from leanplex import memory
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.threads import blocks, in_parallel
from leanplex.trust.calibration import RAREST
from leanplex.trust.classifier import Weights
from leanplex.trust.positives import COUNTED_CELLS, Stains
from leanplex.trust.reliance import Reliance
from leanplex.trust.shares import Shares
from leanplex.trust.type_network import MISSING, gains_of, moved, reader, type_chances

BLOCK = 2**14
# Summed over a slide, chances under this would make up a rare type where there is none.
LEAST_CHANCE = 0.02


@dataclass(frozen=True, eq=False)
class TypeCalls:
    """Each cell's type, as a place in the model's list, and the probability that it is right.

    A cell with no stain has -1 and NaN. `bounds` has the types' shares, lows and highs as rows,
    and `grades` their cell grades in this sample.
    """

    codes: Array
    probabilities: Array
    bounds: Array
    grades: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class TypeCaller:
    """A cell is called the type whose chance, times its `favour`, is highest.

    `calibration` turns that chance into the probability that the call is right: it has an offset
    for each type's logit, and then a slope. `reliance` is stains x types, and `pilot_shares` is as
    in `Caller`.
    """

    stains: Stains
    weights: Weights
    favour: Array
    calibration: Array
    shares: Shares
    reliance: Reliance
    pilot_shares: Array

    def call(self, cells: Cells, trust: Array) -> TypeCalls:
        read = reader(self.stains, cells)
        codes, sure = memory.zeros((len(cells),), np.int16), memory.zeros((len(cells),), np.float32)

        def fill(rows: slice) -> Array:
            chances = type_chances(self.weights, views := read(rows))
            stained, best = ~views[:, MISSING].all(axis=1), (chances * self.favour).argmax(axis=1)
            codes[rows] = np.where(stained, best, -1)
            logits = self.calibration[best] + self.calibration[-1] * logits_of(chances, best)
            sure[rows] = np.where(stained, expit(logits), np.nan)
            return expected_counts(chances, stained)

        counts = sum(in_parallel(fill, blocks(len(cells), BLOCK)), 0 * self.favour)
        summary, total = self.stains.summary(self.stains.values(cells)), round(counts.sum())
        share, low, high = self.shares.estimate(summary, counts / max(total, 1), total, trust)
        if total and ((gains := gains_of(self.stains, cells)) != 1).any():
            change = self.at_face_value(read(spaced_rows(len(cells), COUNTED_CELLS)), gains)
            roots = np.sqrt([low, high]) + np.array([change.clip(max=0), change.clip(0)])
            low, high = roots.clip(0, 1) ** 2
        (share,) = in_whole_cells(share[None], [total])
        return TypeCalls(codes, sure, np.array([share, np.fmin(low, share), np.fmax(high, share)]))

    def at_face_value(self, views: Array, gains: Array) -> Array:
        """How the roots of the shares would change if what passed for gain were biology."""
        steps = (np.log(gains) / self.stains.scale.spread).astype(np.float32)
        corrected, raw = (
            np.sqrt(type_chances(self.weights, each).mean(axis=0))
            for each in (views, moved(views, steps))
        )
        return np.asarray(raw - corrected)


def logits_of(chances: Array, called: Array) -> Array:
    return np.asarray(logit(chances[np.arange(len(called)), called].clip(RAREST, 1 - RAREST)))


def expected_counts(chances: Array, stand_for: Array) -> Array:
    likely = chances * (chances >= min(LEAST_CHANCE, 0.5 / chances.shape[1]))
    return np.asarray(stand_for / likely.sum(axis=1) @ likely)


def in_whole_cells(shares: Array, cells: Sequence[int] | Array) -> Array:
    """Samples x types, summing to 1, where less than half a cell counts as none."""
    size = np.maximum(cells, 1)[:, None]
    shares = shares * (shares * size >= 0.5) + 1e-12 * (shares * size < 0.5).all(axis=1)[:, None]
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
