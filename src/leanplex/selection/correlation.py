"""`correlation`: give each withheld marker the best possible partner in the panel."""

import numpy as np
from scipy import sparse

from leanplex.cells.sample import Array
from leanplex.selection.exact import picker, solve
from leanplex.selection.greedy import with_swaps
from leanplex.selection.problem import Chooser, Evidence, Rules

# Up to so many markers, the whole problem is solved sooner than several parts of it are.
FEW_MARKERS = 64
# Beyond that, a marker is first offered so many partners that a random panel would hold this many.
FIRST_OFFER = 3


def correlation(evidence: Evidence) -> Chooser:
    """A p-median problem. Each marker is offered its best partners, and more if it needs them."""
    strength = np.abs(evidence.spearman)
    np.fill_diagonal(strength, 1)
    gains, count = evidence.weights[:, None] * strength, len(strength)
    if count > FEW_MARKERS and not evidence.proofs:

        def additions(panel: Array) -> Array:
            return np.asarray(
                np.maximum(gains.T, gains[:, panel].max(axis=1, initial=0)).sum(axis=1)
            )

        return lambda rules, size: with_swaps(rules.fill(size, additions), rules, additions)
    best_first = np.argsort(-strength, axis=1, kind="stable")
    places = np.argsort(best_first)

    def choose(rules: Rules, size: int) -> Array:
        offered = np.full(count, count if count <= FEW_MARKERS else FIRST_OFFER * count // size)
        while True:
            panel = most_hopeful(gains, places < offered[:, None], rules, size)
            needed = panel[best_first].argmax(axis=1)
            # No marker then scores below what it was promised, so the panel is the optimum.
            if (needed <= offered).all():
                return panel
            offered = np.where(needed > offered, 2 * needed, offered)

    return choose


def most_hopeful(gains: Array, offered: Array, rules: Rules, size: int) -> Array:
    """The best panel, if a marker with no offered partner in it got the best of the others."""
    count, (marker, partner) = len(gains), np.nonzero(offered)
    above_promise = gains - np.where(offered, 0, gains).max(axis=1, keepdims=True)
    limits = sparse.block_array(
        [
            [-picker(partner, count), sparse.eye_array(len(partner))],  # a partner must be stained
            [None, picker(marker, count).T],  # each marker has one partner
        ]
    )
    bounds = np.r_[np.zeros(len(partner)), np.ones(count)]
    return solve(rules, size, np.r_[np.zeros(count), above_promise[offered]], limits, bounds)
