"""Call a sample's cell types from its stains, and estimate each type's share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from leanplex import memory
from leanplex.cells.sample import Array, Cells
from leanplex.threads import blocks, in_parallel
from leanplex.trust.calibration import RAREST
from leanplex.trust.classifier import Weights
from leanplex.trust.positives import Stains
from leanplex.trust.reliance import Reliance
from leanplex.trust.shares import Shares
from leanplex.trust.type_network import MISSING, reader, type_chances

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
        (share,) = in_whole_cells(share[None], [total])
        return TypeCalls(codes, sure, np.array([share, np.fmin(low, share), np.fmax(high, share)]))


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
