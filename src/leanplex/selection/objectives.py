"""What a panel is worth, with every possible addition scored at once."""

from collections.abc import Callable

import numpy as np

from leanplex.cells.sample import Array
from leanplex.selection.problem import Evidence

# Noise on the stained markers stands for the shift between slides.
NOISE = 0.4
# The worth of a panel with each marker added to it in turn.
Objective = Callable[[Array], Array]


def residuals(covariance: Array, panel: Array) -> Array:
    """The covariance that remains once the panel's markers have been measured, with noise."""
    measured = covariance[panel][:, panel] + NOISE * np.eye(panel.sum())
    return np.asarray(
        covariance - covariance[:, panel] @ np.linalg.solve(measured, covariance[panel])
    )


def recovered(covariance: Array, panel: Array) -> Array:
    """Each marker's correlation with its best linear prediction from the panel."""
    explained = covariance.diagonal() - residuals(covariance, panel).diagonal()
    return np.asarray(np.sqrt(explained.clip(0, 1)))


def recovery(evidence: Evidence) -> Objective:
    """The weighted mean correlation of markers with their predictions; a stained one counts 1."""
    covariance = evidence.within_samples

    def additions(panel: Array) -> Array:
        rest = residuals(covariance, panel)
        explained = covariance.diagonal() - rest.diagonal()
        scores = np.sqrt((explained + rest**2 / (rest.diagonal() + NOISE)[:, None]).clip(0, 1))
        scores[:, panel] = 1
        np.fill_diagonal(scores, 1)
        return np.asarray(scores @ evidence.weights / len(panel))

    return additions


def objective(evidence: Evidence) -> Objective:
    """Recovery, or with cell types their recognition first. Each type counts equally."""
    recover, types = recovery(evidence), evidence.types
    if types is None:
        return recover
    return lambda panel: types.additions(panel).mean(axis=1) + 0.2 * recover(panel)
