"""The question that every selection method answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leanplex.cells.ranks import correlation_matrix, rank_scores, rank_shares, standardise
from leanplex.cells.sample import Array, Cells, spaced_rows, thin_out
from leanplex.cells.views import Views
from leanplex.imputation.base import Imputer
from leanplex.selection.recognition import Recognition

CELLS = 40_000


@dataclass(frozen=True, eq=False)
class Rules:
    """Masks over the markers. Row c of `channels` marks those that compete for `rounds` slots."""

    keep: Array
    withhold: Array
    channels: Array
    rounds: int = 0

    def open_to(self, panel: Array) -> Array:
        """The markers that could join `panel`."""
        full = self.channels[:, panel].sum(axis=1) >= self.rounds
        return np.asarray(~panel & ~self.withhold & ~self.channels[full].any(axis=0))

    def fill(self, size: int, choose: Callable[[Array], Array]) -> Array:
        """Grow the kept markers to `size`, each time by the open one that `choose` scores best."""
        panel = self.keep.copy()
        while panel.sum() < size:
            panel[np.where(self.open_to(panel), choose(panel), -np.inf).argmax()] = True
        return panel

    @property
    def largest(self) -> int:
        """The size of the largest panel that keeps the rules."""
        crowded = (self.channels & ~self.withhold).sum(axis=1) - self.rounds
        return int((~self.withhold).sum() - crowded.clip(0).sum())


@dataclass(frozen=True, eq=False)
class Evidence:
    """The pilot's cells, and the summaries of them that methods use. `weights` has mean 1.

    `estimator` is a network trained on all markers, for the methods that consult one.
    `types` scores panels for the pilot's cell types, if it has any.
    Without `proofs`, a method may skip one that would take long.
    """

    samples: Sequence[Cells]
    weights: Array
    seed: int = 0
    cells: int = CELLS
    estimator: Imputer | None = None
    types: Recognition | None = None
    proofs: bool = True

    def views(self, most: int) -> Views:
        """What the estimator sees of at most so many cells."""
        assert self.estimator
        rng = np.random.default_rng(self.seed)
        windows = [cells.window(self.cells, rng) for cells in self.samples]
        parts, _ = self.estimator.excerpts(windows, most)
        views = parts[0].join(parts)
        return views.take(spaced_rows(len(views), most))

    @cached_property
    def excerpts(self) -> list[Cells]:
        rows = thin_out(self.samples, self.cells)
        return [cells.take(some) for cells, some in zip(self.samples, rows, strict=True)]

    @cached_property
    def pooled(self) -> Array:
        return np.concatenate([cells.intensities for cells in self.excerpts])

    @cached_property
    def spearman(self) -> Array:
        """Between markers, over all cells together."""
        return self.where_both(correlation_matrix(rank_shares(self.pooled)))

    @cached_property
    def within_samples(self) -> Array:
        """Correlations of rank scores, each sample ranked alone."""
        scores = [standardise(rank_scores(cells.intensities)) for cells in self.excerpts]
        correlations = correlation_matrix(np.concatenate(scores))
        if self.shares.min() == 1:
            return correlations
        shares = self.shares.diagonal()
        # Standardising scaled up the columns that some samples lack, and pairs that were measured
        # on different samples need not fit together.
        correlations = self.where_both(correlations * np.sqrt(np.outer(shares, shares)))
        spreads, axes = np.linalg.eigh(correlations)
        return np.asarray(axes * spreads.clip(0) @ axes.T)

    @cached_property
    def shares(self) -> Array:
        """For each pair of markers, the share of the cells that are in samples with both."""
        stained = np.array([cells.stained for cells in self.excerpts], float)
        sizes = np.array(list(map(len, self.excerpts)))
        return np.asarray(stained.T * sizes @ stained / sizes.sum())

    def where_both(self, correlations: Array) -> Array:
        """Over the samples that have both markers. A pair that none has counts as unrelated."""
        return np.asarray(
            (correlations / np.where(self.shares > 0, self.shares, np.inf)).clip(-1, 1)
        )


# A method takes the evidence, and returns its choice (a mask) for any rules and size.
Chooser = Callable[[Rules, int], Array]


@dataclass(frozen=True)
class Method:
    """`estimator` is the kind of network that the method needs in its evidence, if any."""

    chooser: Callable[[Evidence], Chooser]
    estimator: type[Imputer] | None = None

    def __call__(self, evidence: Evidence) -> Chooser:
        return self.chooser(evidence)
