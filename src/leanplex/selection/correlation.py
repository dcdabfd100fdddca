"""`correlation`: give each withheld marker the best possible partner in the panel."""

import numpy as np
from scipy import sparse

from leanplex.cells.sample import Array
from leanplex.selection.exact import picker, solve
from leanplex.selection.problem import Chooser, Evidence, Rules


def correlation(evidence: Evidence) -> Chooser:
    """A p-median problem, with a helper for each marker and possible partner."""
    strength = np.abs(evidence.spearman)
    np.fill_diagonal(strength, 1)
    count = len(strength)
    marker, partner = np.divmod(np.arange(count**2), count)
    gains = np.r_[np.zeros(count), (evidence.weights[:, None] * strength).ravel()]
    limits = sparse.block_array(
        [
            [-picker(partner, count), sparse.eye_array(count**2)],  # a partner must be stained
            [None, picker(marker, count).T],  # each marker has one partner
        ]
    )
    bounds = np.r_[np.zeros(count**2), np.ones(count)]

    def choose(rules: Rules, size: int) -> Array:
        return solve(rules, size, gains, limits, bounds)

    return choose
