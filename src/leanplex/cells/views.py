"""What an imputer sees of a sample: several views of each stained marker, and the cell's form."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leanplex.cells.neighbours import NEAREST, REACHES, Neighbours
from leanplex.cells.ranks import column_means, rank_scores, standardise
from leanplex.cells.sample import Array, Cells
from leanplex.cells.scaling import Scale

SHAPES = ("Area", "MajorAxisLength", "MinorAxisLength", "Eccentricity", "Solidity", "Extent")
RANK, STANDARD, CONTRAST, LEVEL, SAMPLE_LEVEL = range(5)
ABSOLUTE = slice(LEVEL, SAMPLE_LEVEL + 1)
AROUND = slice(5, 5 + REACHES)
BRIGHTEST, DIMMEST, LOCAL = range(AROUND.stop, AROUND.stop + 3)
SPATIAL = slice(AROUND.start, LOCAL + 1)
VIEWS = SPATIAL.stop
SPACING = slice(0, len(NEAREST) + 2)
SHAPE = slice(SPACING.stop, SPACING.stop + len(SHAPES) + 2)
FORMS = SHAPE.stop
LIMIT = 8


@dataclass(frozen=True, eq=False)
class Views:
    """`markers` is cells x views x markers. A missing value is 0 there and False in `present`."""

    markers: Array
    present: Array
    form: Array

    @classmethod
    def of(cls, cells: Cells, scale: Scale) -> Self:
        values = cells.intensities
        present = ~np.isnan(values)
        views = np.zeros((len(cells), VIEWS, values.shape[1]), np.float32)
        form = np.zeros((len(cells), FORMS), np.float32)

        gains = scale.log_gains(values)
        contrast = scale.to_levels(values * np.exp(-gains))
        level = scale.to_levels(values * np.exp(scale.trusted(gains) - gains))
        views[:, RANK] = ranks = np.nan_to_num(rank_scores(values))
        views[:, STANDARD] = standardise(contrast)
        views[:, CONTRAST] = np.nan_to_num(contrast)
        views[:, LEVEL] = np.nan_to_num(level)
        views[:, SAMPLE_LEVEL] = column_means(level)

        for column, name in enumerate(SHAPES, SHAPE.start):
            if name in cells.shapes:
                form[:, [column]] = relative_logs(cells.shapes[name][:, None])
        if cells.positions is not None and len(cells) > NEAREST[-1]:
            neighbours = Neighbours(cells.positions)
            for view, means in enumerate(neighbours.means(ranks), AROUND.start):
                views[:, view] = means
            views[:, DIMMEST], views[:, BRIGHTEST] = neighbours.extremes(ranks)
            views[:, LOCAL] = standardise(ranks - views[:, AROUND.stop - 2])
            spacing = relative_logs(neighbours.distances)
            around = neighbours.means(np.column_stack([spacing[:, 1], form[:, SHAPE.start]]))
            form[:, SPACING] = np.column_stack([spacing, around[1][:, 0], around[3][:, 0]])
            form[:, SHAPE.stop - 2 :] = np.column_stack([around[1][:, 1], around[3][:, 1]])

        views *= present[:, None, :]
        return cls(views.clip(-LIMIT, LIMIT, out=views), present, form.clip(-LIMIT, LIMIT))

    def __len__(self) -> int:
        return len(self.markers)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.markers[rows], self.present[rows], self.form[rows])

    def showing(self, shown: Array) -> Self:
        """The same cells with only the markers that are True in `shown`."""
        return type(self)(self.markers * shown[..., None, :], self.present & shown, self.form)

    def flat(self) -> Array:
        parts = [self.markers.reshape(len(self), -1), ~self.present, self.form]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def relative_logs(sizes: Array) -> Array:
    """Standardised logs of sizes, whatever their unit."""
    sizes = np.abs(sizes)
    return standardise(np.log(sizes / (column_means(sizes) + 1e-12) + 0.1))
