"""What a panel is worth, in closed form, with every possible addition scored at once."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from leanplex.cells.ranks import correlation_matrix
from leanplex.cells.sample import Array
from leanplex.cells.scaling import Scale
from leanplex.selection.problem import Evidence

# Noise on the stained markers stands for the shift between slides.
NOISE = 0.4
# Cell types differ by gaps that are wide beside that shift.
TYPE_NOISE = 0.1
FEWEST_OF_A_TYPE = 10
# The worth of a panel with each marker added to it in turn.
Objective = Callable[[Array], Array]


def residuals(covariance: Array, panel: Array, noise: float = NOISE) -> Array:
    """The covariance that remains once the panel's markers have been measured, with noise."""
    measured = covariance[panel][:, panel] + noise * np.eye(panel.sum())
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


def recognition(evidence: Evidence) -> Objective:
    """The macro F1 over cell types that a linear classifier can expect."""
    labelled = [cells for cells in evidence.samples if cells.types is not None]
    scale = Scale.fit(evidence.excerpts)
    levels = np.nan_to_num(np.concatenate([scale.to_levels(c.intensities) for c in labelled]))
    types = np.concatenate([np.asarray(cells.types) for cells in labelled])
    groups = [levels[types == code] for code in np.unique(types[types >= 0])]
    groups = [group for group in groups if len(group) >= FEWEST_OF_A_TYPE]
    if len(groups) < 2:
        return lambda panel: np.zeros(len(panel))
    shares = np.array(list(map(len, groups))) / sum(map(len, groups))
    means = np.array([group.mean(axis=0) for group in groups])
    spreads = [group.std(axis=0) for group in groups]
    within = np.mean(
        [correlation_matrix(g) * np.outer(s, s) for g, s in zip(groups, spreads, strict=True)],
        axis=0,
    )
    gaps = means[:, None] - means
    odds = np.log(shares[:, None] / shares)[:, :, None]
    different = ~np.eye(len(groups), dtype=bool)[:, :, None]

    def additions(panel: Array) -> Array:
        measured = within[panel][:, panel] + TYPE_NOISE * np.eye(panel.sum())
        directions = gaps[:, :, panel] @ np.linalg.inv(measured)
        squared = (directions * gaps[:, :, panel]).sum(axis=2, keepdims=True)
        unexplained = gaps - directions @ within[panel]
        extra = unexplained**2 / (residuals(within, panel, TYPE_NOISE).diagonal() + TYPE_NOISE)
        distance = np.sqrt(squared + extra) + 1e-6
        # The chance that a cell of the row's type is taken for the column's.
        confusion = ndtr(-distance / 2 - odds / distance) * different
        # The same dim cells are taken for each of several rivals, so only the closest counts.
        recall = 1 - confusion.max(axis=1)
        lost = confusion * ((1 - recall) / (confusion.sum(axis=1) + 1e-12))[:, None]
        false_calls = np.tensordot(shares, lost, 1) / shares[:, None]
        return np.asarray((2 * recall / (1 + recall + false_calls)).mean(axis=0))

    return additions


def objective(evidence: Evidence) -> Objective:
    """Recovery, or with cell types their recognition first."""
    recover = recovery(evidence)
    if all(cells.types is None for cells in evidence.samples):
        return recover
    recognise = recognition(evidence)
    return lambda panel: recognise(panel) + 0.2 * recover(panel)
