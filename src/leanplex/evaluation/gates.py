"""Which cells count as positive for a marker."""

import numpy as np

from leanplex.cells.ranks import BRIGHT_SHARE
from leanplex.cells.sample import Array

# Otsu's cut explains 64% of the variance of one Gaussian, and 75% of a flat distribution.
TWO_MODES = 0.75


def gate_from_data(values: Array) -> float:
    """The valley between two modes. With one mode, no more than the brightest 5% are positive."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values) or values[0] == values[-1]:
        return np.inf
    positives = values[values > 0]
    levels = np.arcsinh(2 * values / (np.median(positives) if len(positives) else 1))
    levels -= levels.mean()
    below = np.arange(1, len(levels))
    explained = np.cumsum(levels)[:-1] ** 2 / (below * (len(levels) - below)) / levels.var()
    cut = explained.argmax()
    valley = float(values[cut] + values[cut + 1]) / 2
    if explained[cut] > TWO_MODES:
        return valley
    return max(valley, float(np.quantile(values, 1 - BRIGHT_SHARE)))
