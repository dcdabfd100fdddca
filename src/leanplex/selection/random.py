"""`random`: prefixes of a shuffled order, as a yardstick."""

import numpy as np

from leanplex.selection.problem import Chooser, Evidence


def random(evidence: Evidence) -> Chooser:
    order = np.random.default_rng(evidence.seed).permutation(len(evidence.weights))
    return lambda rules, size: rules.fill(size, lambda _: order)
