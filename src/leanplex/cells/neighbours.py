"""Means over each cell's surroundings, counted in cells so that pixel size has no part."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from leanplex.cells.ranks import column_means
from leanplex.cells.sample import Array
from leanplex.threads import thread_count

NEAREST = (2, 6, 20)
# Averaging the widest mean again reaches hundreds of cells far faster than a wider search.
REPEATS = (2, 8)
REACHES = len(NEAREST) + len(REPEATS)


class Neighbours:
    """The nearest other cells of each cell. A sample needs more than `NEAREST[-1]` cells."""

    def __init__(self, positions: Array) -> None:
        tree = KDTree(positions, balanced_tree=False)
        distances, rows = tree.query(positions, NEAREST[-1] + 1, workers=thread_count())
        self.distances: Array = distances[:, NEAREST].astype(np.float32)
        self.rows: Array = rows[:, 1:].astype(np.int32)
        self.averagers = [self.averager(count) for count in NEAREST]

    def extremes(self, scores: Array) -> tuple[Array, Array]:
        """The least and greatest of `scores` among the touching cells, each centred."""
        scores = np.ascontiguousarray(scores)
        least, greatest = scores[self.rows[:, 0]], scores[self.rows[:, 0]]
        for rows in self.rows.T[1 : NEAREST[1]]:
            np.minimum(least, theirs := scores[rows], out=least)
            np.maximum(greatest, theirs, out=greatest)
        return least - column_means(least), greatest - column_means(greatest)

    def averager(self, count: int) -> csr_array:
        cells = len(self.rows)
        weights = np.full(cells * count, 1 / count, np.float32)
        starts = np.arange(0, cells * count + 1, count, dtype=np.int32)
        return csr_array((weights, self.rows[:, :count].ravel(), starts), shape=(cells, cells))

    def means(self, scores: Array) -> list[Array]:
        """Means of `scores` at each reach, from the nearest pair outwards."""
        scores = np.ascontiguousarray(scores)
        means = [averager @ scores for averager in self.averagers]
        for repeats in REPEATS:
            wider = means[-1]
            for _ in range(repeats):
                wider = self.averagers[-1] @ wider
            means.append(wider)
        return means
