"""A staining batch's fully stained controls, seen together and cut into folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from leanplex.cells.neighbours import Neighbours
from leanplex.cells.sample import Array, Cells, spaced_rows, thin_out
from leanplex.cells.views import Views
from leanplex.evaluation.scores import mean_over_samples
from leanplex.evaluation.splits import patient_groups
from leanplex.imputation.base import Imputer

# A smaller control shows one corner of a tissue, so its cells are ranked among all such controls'.
FIELD_CELLS = 2000
MOST_CELLS, CLUSTERED_CELLS = 6000, 300
FEWEST_FOLDS, MOST_FOLDS = 3, 6


@dataclass(frozen=True, eq=False)
class Controls:
    """`cells` joins excerpts of the `samples`. Each cell has its sample's and its fold's number."""

    samples: list[Cells]
    rows: list[Array]
    cells: Cells
    sample: Array
    fold: Array

    @classmethod
    def of(cls, samples: Sequence[Cells]) -> Self:
        """The `samples` have the same markers."""
        # The fields come first, since they are seen as one.
        samples = sorted(samples, key=lambda cells: (len(cells) >= FIELD_CELLS, cells.sample))
        whole = sum(map(len, samples)) <= MOST_CELLS
        rows = [np.arange(len(c)) for c in samples] if whole else thin_out(samples, MOST_CELLS)
        excerpts = list(map(Cells.take, samples, rows, strict=True))
        number = np.repeat(np.arange(len(samples)), list(map(len, rows)))
        return cls(samples, rows, joined(excerpts), number, folds_of(excerpts))

    @property
    def wholes(self) -> list[tuple[Cells, Array]]:
        """What is seen as one sample, with the rows of it that are in `cells`."""
        fields = [cells for cells in self.samples if len(cells) < FIELD_CELLS]
        wholes = list(zip(self.samples, self.rows, strict=True))[len(fields) :]
        if not fields:
            return wholes
        starts = np.cumsum([0, *map(len, fields[:-1])])
        rows = [some + start for some, start in zip(self.rows, starts, strict=False)]
        return [(joined(fields), np.concatenate(rows)), *wholes]

    @property
    def folds(self) -> list[Array]:
        """Each fold's cells."""
        return [self.fold == fold for fold in range(self.fold.max() + 1)]

    @property
    def parts(self) -> list[Array]:
        """The cells of each sample in each fold. Scores within a sample are taken in these."""
        pairs = self.sample * MOST_FOLDS + self.fold
        return [pairs == pair for pair in np.unique(pairs)]

    @property
    def patients(self) -> Array:
        """Each sample's. Controls that name none may all be fields of one patient."""
        return np.array([cells.patient or "" for cells in self.samples])

    def by_sample(self, values: Array) -> Array:
        """Each sample's mean of values that have a row for each of the `parts`."""
        part = np.argmax(self.parts, axis=0)
        return means_in([self.sample == n for n in range(len(self.samples))], values[part])

    def views(self, imputer: Imputer) -> Views:
        parts = [imputer.view(*whole) for whole in self.wholes]
        return type(parts[0]).join(parts)

    def gates(self, markers: Sequence[str], otherwise: Array) -> Array:
        """Cells x markers: the gate that was given for each cell's sample, or else `otherwise`."""
        own = np.array([[cells.gates.get(m, np.nan) for m in markers] for cells in self.samples])
        return np.asarray(np.where(np.isnan(own), otherwise, own)[self.sample])

    @cached_property
    def neighbours(self) -> Neighbours | None:
        return Neighbours.of(self.cells)

    def nearby(self, values: Array) -> Array:
        """Means over each cell's surroundings, or with no positions over its whole sample."""
        if self.neighbours:
            return self.neighbours.mean(values, -1)
        means = [values[self.sample == n].mean(axis=0) for n in range(len(self.samples))]
        return np.asarray(np.array(means)[self.sample])


def means_in(groups: Sequence[Array], values: Array) -> Array:
    """The mean of each group's rows. NaN where it has no value."""
    return np.array([mean_over_samples(values[rows]) for rows in groups])


def joined(samples: Sequence[Cells]) -> Cells:
    """As one sample, in which they lie too far apart to be neighbours."""
    first, positions = samples[0], None
    if len(samples) == 1:
        return first
    places = [cells.positions for cells in samples if cells.positions is not None]
    if len(places) == len(samples):
        step = 3 * max(np.ptp(some) for some in places)
        positions = np.concatenate([p - p.min() + [n * step, 0] for n, p in enumerate(places)])
    shapes = [name for name in first.shapes if all(name in cells.shapes for cells in samples)]

    def together(name: str) -> Array | None:
        parts = [getattr(cells, name) for cells in samples]
        return None if any(part is None for part in parts) else np.concatenate(parts)

    return replace(
        Cells("the controls", first.markers, np.concatenate([c.intensities for c in samples])),
        positions=positions,
        shapes={name: np.concatenate([c.shapes[name] for c in samples]) for name in shapes},
        types=together("types"),
        crops=together("crops"),
    )


def folds_of(samples: Sequence[Cells]) -> Array:
    """Each cell's fold: by patient, else by sample, else by region of a sample."""
    for groups in (patient_groups(samples)[0], [[cells] for cells in samples]):
        if len(groups) >= FEWEST_FOLDS:
            number = {cells: n % MOST_FOLDS for n, group in enumerate(groups) for cells in group}
            return np.repeat([number[cells] for cells in samples], list(map(len, samples)))
    count = -(-FEWEST_FOLDS // len(samples))
    folds = np.concatenate([n * count + regions(c, count) for n, c in enumerate(samples)])
    return np.asarray(np.unique(folds, return_inverse=True)[1])


def regions(cells: Cells, count: int) -> Array:
    """Clusters of positions, which find the fields of a table that holds several."""
    from scipy.cluster.hierarchy import cut_tree, ward  # slow to load

    in_order = np.arange(len(cells)) * count // len(cells)
    if cells.positions is None:
        return in_order
    some = cells.positions[spaced_rows(len(cells), CLUSTERED_CELLS)]
    clusters = cut_tree(ward(some), count)[KDTree(some).query(cells.positions)[1], 0]
    return np.asarray(clusters if len(np.unique(clusters)) == count else in_order)
