"""`greedy`: add the most useful marker again and again, then swap until nothing helps."""

import numpy as np

from leanplex.cells.sample import Array
from leanplex.selection.guided import guided
from leanplex.selection.objectives import Objective, objective
from leanplex.selection.problem import Chooser, Evidence, Rules

# A smaller gain for the cell types is within the noise of the cells that measure it.
LEAST_TYPE_GAIN = 0.002


def greedy(evidence: Evidence) -> Chooser:
    if evidence.estimator:
        return guided(evidence)
    additions, least = objective(evidence), LEAST_TYPE_GAIN if evidence.types else 1e-9
    return lambda rules, size: with_swaps(rules.fill(size, additions), rules, additions, least)


def replacements(panel: Array, marker: int, rules: Rules, additions: Objective) -> Array:
    """The panel's worth with each marker in the place of `marker`; -inf where that is barred."""
    rest = panel.copy()
    rest[marker] = False
    return np.where(rules.open_to(rest), additions(rest), -np.inf)


def with_swaps(panel: Array, rules: Rules, additions: Objective, least: float = 1e-9) -> Array:
    improved = True
    while improved:
        improved = False
        for marker in np.flatnonzero(panel & ~rules.keep).tolist():
            worth = replacements(panel, marker, rules, additions)
            if worth.max() > worth[marker] + least:
                panel[marker], panel[worth.argmax()] = False, True
                improved = True
    return panel
