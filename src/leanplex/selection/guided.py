"""`greedy` with an autoencoder: add the marker with which it recovers the rest best."""

from functools import cache

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import spearman
from leanplex.cells.sample import Array
from leanplex.selection.objectives import recovery
from leanplex.selection.problem import Chooser, Evidence, Rules

CELLS = 768
SHORTLIST = 6


def guided(evidence: Evidence) -> Chooser:
    """Trying every marker at every step is slow, so the closed-form score makes a shortlist."""
    imputer = evidence.estimator
    assert imputer
    views, promise = evidence.views(CELLS), recovery(evidence)
    truth = np.where(views.present, views.markers[:, view.RANK], np.nan)

    @cache
    def worth(members: tuple[bool, ...]) -> float:
        panel = np.array(members)
        order = imputer.estimate(views.showing(panel), imputer.markers).order
        # As in the closed-form score, a stained marker counts 1.
        return float(np.where(panel, 1, np.nan_to_num(spearman(truth, order))) @ evidence.weights)

    def choose(rules: Rules, size: int) -> Array:
        def additions(panel: Array) -> Array:
            free = np.flatnonzero(rules.open_to(panel))
            scores = np.full(len(panel), -np.inf)
            for marker in free[np.argsort(-promise(panel)[free], kind="stable")[:SHORTLIST]]:
                scores[marker] = worth(tuple(panel | (np.arange(len(panel)) == marker)))
            return scores

        return rules.fill(size, additions)

    return choose
