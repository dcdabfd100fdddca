"""Column statistics that pass over missing values."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from leanplex.cells.sample import Array
from leanplex.threads import blocks

# The share of a sample's cells that count as bright for a marker, where no gate says otherwise.
BRIGHT_SHARE = 0.05
RANKED_AT_ONCE = 2**15


def column_groups(values: Array) -> list[slice]:
    """Columns to work on together, so that many short ones cost no more than a long one."""
    return blocks(values.shape[1], RANKED_AT_ONCE // len(values) + 1) if len(values) else []


def rank_shares(values: Array) -> Array:
    """Each value's place in its column, between 0 and 1. Ties share a place; NaN stays NaN."""
    shares = np.empty(values.shape, np.float32, order="F")
    for group in column_groups(values):
        rows = values.T[group]
        # NumPy's fast sort gives up at the sight of a NaN.
        missing = np.isnan(rows)
        places = doubled_places(np.where(missing, np.inf, rows) if missing.any() else rows)
        shares.T[group] = places / (2 * (~missing).sum(axis=1, keepdims=True).clip(1))
        shares.T[group][missing] = np.nan
    return shares


def doubled_places(rows: Array) -> Array:
    """Twice the middle of each value's run of ties in its sorted row, so 1 for a lone least."""
    rows, starts = np.ascontiguousarray(rows), rows.shape[1] * np.arange(len(rows))[:, None]
    order = rows.argsort()
    order += starts
    # A slide's column is long enough for the width of these to set the peak of memory.
    edges = tie_edges(rows.take(order.ravel()), starts).astype(np.int32)
    places = np.empty(rows.shape, np.int32)
    places.ravel()[order.ravel()] = np.repeat(edges[:-1] + edges[1:], np.diff(edges))
    places -= 2 * starts
    return places


def tie_edges(ordered: Array, starts: Array | int = 0) -> Array:
    """Where each run of equal values starts, as one must at `starts`, and where the last ends."""
    changes = np.ones(len(ordered) + 1, bool)
    changes[1:-1] = ordered[1:] != ordered[:-1]
    changes[starts] = True
    return np.flatnonzero(changes)


def rank_scores(values: Array) -> Array:
    """Normal scores of the ranks in each column."""
    return np.asarray(ndtri(rank_shares(values)))


def filled(values: Array) -> Array:
    """With 0 for each missing value."""
    return np.where(np.isnan(values), 0, values)


def column_means(values: Array) -> Array:
    """Means of the values present; 0 for an empty column."""
    total, count = values.sum(axis=0, dtype=np.float64), len(values)
    if np.isnan(total).any():
        total, count = filled(values).sum(axis=0, dtype=np.float64), (values == values).sum(axis=0)
    return np.asarray(total / np.maximum(count, 1), dtype=values.dtype)


def column_spreads(values: Array) -> Array:
    """Standard deviations of the values present; 1 for a constant or empty column."""
    spreads = np.sqrt(column_means((values - column_means(values)) ** 2))
    return np.where(spreads > 1e-6, spreads, 1).astype(values.dtype)


def standardise(values: Array) -> Array:
    """Zero mean and unit spread in each column, with missing values at the mean."""
    return filled((values - column_means(values)) / column_spreads(values))


def correlation_matrix(values: Array) -> Array:
    """Pearson's r between columns; 0 beside a constant one."""
    scores = standardise(values).astype(np.float64)
    return np.asarray(scores.T @ scores / max(len(scores), 1))


def positive_quantiles(values: Array, shares: ArrayLike) -> Array:
    """Quantiles of each column's positive values, as shares x columns; NaN where there is none."""
    quantiles = np.full((*np.shape(shares), values.shape[1]), np.nan)
    for number, column in enumerate(values.T):
        if len(rising := np.sort(column[column > 0])):
            part, below = np.modf(np.multiply(shares, len(rising) - 1))
            low, high = (rising.take(np.intp(below + step), mode="clip") for step in (0, 1))
            quantiles[..., number] = low + part * (high - low)
    return quantiles


def spearman(truth: Array, imputed: Array, true_shares: Array | None = None) -> Array:
    """Per column. NaN where the truth is constant, and 0 where only the imputed column is.

    Whoever scores one truth many times can give its `rank_shares`.
    """
    true_shares = rank_shares(truth) if true_shares is None else true_shares
    shares = rank_shares(np.where(np.isnan(true_shares), np.nan, imputed))
    # Ranks have a mean of a half, whatever their ties.
    true, own = (filled(part - 0.5) for part in (true_shares, shares))
    both, true_sum, own_sum = (
        (a * b).sum(axis=0, dtype=np.float64) for a, b in ((true, own), (true, true), (own, own))
    )
    scores = both / np.sqrt(true_sum * own_sum).clip(1e-12)
    return np.where(true_sum > 0, scores.clip(-1, 1), np.nan)
