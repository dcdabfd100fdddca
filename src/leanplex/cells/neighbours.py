"""Means over each cell's surroundings, counted in cells so that pixel size has no part."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from leanplex import memory
from leanplex.cells.ranks import column_means
from leanplex.cells.sample import Array, Cells
from leanplex.threads import blocks, in_parallel

NEAREST = (2, 6, 20)
# Averaging the widest mean again reaches hundreds of cells far faster than a wider search.
REPEATS = (2, 8)
REACHES = len(NEAREST) + len(REPEATS)
BLOCK = 2**15


class Neighbours:
    """The nearest other cells of each cell."""

    def __init__(self, positions: Array) -> None:
        cells, tree = len(positions), KDTree(positions, balanced_tree=False)
        self.distances = memory.zeros((cells, len(NEAREST)), np.float32)
        self.blocks = blocks(cells, BLOCK)
        # The blocks share their weights, which would take as much memory as the neighbours do.
        weights = {n: np.full(min(cells, BLOCK) * n, 1 / n, np.float32) for n in NEAREST}

        def averager(rows: Array) -> csr_array:
            size, count = rows.shape
            starts = np.arange(0, rows.size + 1, count, dtype=np.int32)
            entries = weights[count][: rows.size], rows.astype(np.int32).ravel(), starts
            return csr_array(entries, shape=(size, cells))

        def search(block: slice) -> list[csr_array]:
            distances, rows = tree.query(positions[block], NEAREST[-1] + 1)
            self.distances[block] = distances[:, NEAREST]
            return [averager(rows[:, 1 : count + 1]) for count in NEAREST]

        self.averagers = list(zip(*in_parallel(search, self.blocks), strict=True))

    @classmethod
    def of(cls, cells: Cells) -> Self | None:
        """None for a sample that has no positions, or too few cells."""
        if cells.positions is None or len(cells) <= NEAREST[-1]:
            return None
        return cls(cells.positions)

    def extremes(self, scores: Array) -> tuple[Array, Array]:
        """The least and greatest of `scores` among the touching cells, each centred."""
        scores = np.ascontiguousarray(scores)
        least, greatest = np.empty_like(scores), np.empty_like(scores)
        for block, averager in zip(self.blocks, self.averagers[1], strict=True):
            theirs = scores.take(averager.indices.reshape(-1, NEAREST[1]).T, axis=0)
            least[block], greatest[block] = theirs.min(axis=0), theirs.max(axis=0)
        return least - column_means(least), greatest - column_means(greatest)

    def mean(self, scores: Array, nearest: int) -> Array:
        scores = np.ascontiguousarray(scores)
        return np.concatenate([averager @ scores for averager in self.averagers[nearest]])

    def means(self, scores: Array) -> Iterator[Array]:
        """Means of `scores` at each reach, from the nearest pair outwards."""
        for nearest in range(len(NEAREST)):
            yield (wider := self.mean(scores, nearest))
        for repeats in REPEATS:
            for _ in range(repeats):
                wider = self.mean(wider, -1)
            yield wider
