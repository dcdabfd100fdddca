"""What an imputer sees of a sample: several views of each stained marker, and the cell's form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from leanplex import memory
from leanplex.cells.neighbours import NEAREST, REACHES, Neighbours
from leanplex.cells.ranks import column_means, filled, rank_scores, standardise
from leanplex.cells.sample import ALL, Array, Cells, Rows
from leanplex.cells.scaling import Scale
from leanplex.threads import blocks, for_each, in_parallel

SHAPES = ("Area", "MajorAxisLength", "MinorAxisLength", "Eccentricity", "Solidity", "Extent")
RANK, STANDARD, CONTRAST, LEVEL, SAMPLE_LEVEL = range(5)
ABSOLUTE = slice(LEVEL, SAMPLE_LEVEL + 1)
AROUND = slice(5, 5 + REACHES)
REGION = AROUND.stop - 2
BRIGHTEST, DIMMEST, LOCAL = range(AROUND.stop, AROUND.stop + 3)
SPATIAL = slice(AROUND.start, LOCAL + 1)
VIEWS = SPATIAL.stop
SPACING = slice(0, len(NEAREST) + 2)
SHAPE = slice(SPACING.stop, SPACING.stop + len(SHAPES) + 2)
FORMS = SHAPE.stop
LIMIT = 8
# A larger sample is worked on a marker at a time, which bounds memory and feeds the threads.
MOST_CELLS_AT_ONCE = 40_000


@dataclass(frozen=True, eq=False)
class Views:
    """`markers` is cells x views x markers. A missing value is 0 there and False in `present`."""

    markers: Array
    present: Array
    form: Array

    @classmethod
    def of(cls, cells: Cells, markers: Sequence[str], scale: Scale, rows: Rows = ALL) -> Self:
        """These rows, seen within the whole sample. `scale` is that of the `markers` to read."""
        count = len(np.arange(len(cells))[rows])
        views = memory.zeros((count, VIEWS, len(markers)), np.float32)
        present = memory.zeros((count, len(markers)), bool)
        groups = blocks(len(markers), 1 if len(cells) > MOST_CELLS_AT_ONCE else len(markers))
        neighbours = Neighbours.of(cells)

        def gains_of(group: slice) -> Array:
            return scale.of(group).log_gains(cells.values(markers[group]))

        gains = np.concatenate(list(in_parallel(gains_of, groups)))
        untrusted = gains - scale.trusted(gains)

        def fill(group: slice) -> None:
            values = cells.values(markers[group])
            shown = present[:, group] = ~np.isnan(values[rows])
            made = marker_views(values, scale.of(group), gains[group], untrusted[group], neighbours)
            for number, view in made:
                np.clip(view[rows] * shown, -LIMIT, LIMIT, out=views[:, number, group])

        form = memory.zeros((len(cells), FORMS), np.float32)
        jobs = [partial(fill_form, form, cells, neighbours), *(partial(fill, g) for g in groups)]
        for_each(lambda job: job(), jobs)
        return cls(views, present, form[rows])

    def __len__(self) -> int:
        return len(self.markers)

    def take(self, rows: Rows) -> Self:
        return type(self)(self.markers[rows], self.present[rows], self.form[rows])

    def showing(self, shown: Array) -> Self:
        """The same cells with only the markers that are True in `shown`."""
        return type(self)(self.markers * shown[..., None, :], self.present & shown, self.form)

    def only(self, shown: Array) -> Views:
        """As `showing`, but with no columns for the other markers."""
        return Views(self.markers[..., shown], self.present[:, shown], self.form)

    def flat(self) -> Array:
        parts = [
            self.markers.reshape(len(self), VIEWS * self.present.shape[1]),
            ~self.present,
            self.form,
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    @staticmethod
    def flat_width(markers: int) -> int:
        return (VIEWS + 1) * markers + FORMS

    @staticmethod
    def flat_groups(markers: int) -> Array:
        """For each marker, its columns in a `flat` array."""
        return np.arange((VIEWS + 1) * markers).reshape(-1, markers).T

    @staticmethod
    def flat_parts(flat: Array) -> tuple[Array, Array, Array]:
        """Windows into a `flat` array: the markers' views, which are missing, and the form."""
        markers = flat[:, :-FORMS].reshape(len(flat), VIEWS + 1, -1)
        return markers[:, :VIEWS], markers[:, VIEWS], flat[:, -FORMS:]

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


def marker_views(
    values: Array, scale: Scale, gains: Array, untrusted: Array, neighbours: Neighbours | None
) -> Iterator[tuple[int, Array]]:
    """Each view of some markers, after its number. Both kinds of gain are logs."""
    contrast = scale.to_levels(values * np.exp(-gains))
    yield STANDARD, standardise(contrast)
    yield CONTRAST, filled(contrast)
    level = scale.to_levels(values * np.exp(-untrusted))
    yield LEVEL, filled(level)
    yield SAMPLE_LEVEL, np.broadcast_to(column_means(level), level.shape)
    del contrast, level
    yield RANK, (ranks := filled(rank_scores(values)))
    if neighbours:
        yield from zip((DIMMEST, BRIGHTEST), neighbours.extremes(ranks), strict=True)
        for number, means in enumerate(neighbours.means(ranks), AROUND.start):
            yield number, means
            if number == REGION:
                yield LOCAL, standardise(ranks - means)


def fill_form(form: Array, cells: Cells, neighbours: Neighbours | None) -> None:
    """The cells' spacing and shape, and the spacing and size of those around them."""
    sizes = {n: cells.shapes[s] for n, s in enumerate(SHAPES, SHAPE.start) if s in cells.shapes}
    sizes |= dict(enumerate(neighbours.distances.T, SPACING.start)) if neighbours else {}
    for column, values in sizes.items():
        form[:, column] = relative_logs(values[:, None])[:, 0]
    if neighbours:
        for own, block in ((SPACING.start + 1, SPACING), (SHAPE.start, SHAPE)):
            _, touching, _, region = islice(neighbours.means(form[:, own]), 4)
            form[:, block.stop - 2], form[:, block.stop - 1] = touching, region
    form.clip(-LIMIT, LIMIT, out=form)


def relative_logs(sizes: Array) -> Array:
    """Standardised logs of sizes, whatever their unit."""
    sizes = np.abs(sizes)
    return standardise(np.log(sizes / (column_means(sizes) + 1e-12) + 0.1))
