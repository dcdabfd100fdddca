"""Whole cells as lists of pixels, so that all are measured or cropped at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from leanplex.cells.ranks import tie_edges
from leanplex.cells.sample import Array


def runs_of(mask: Array) -> tuple[Array, Array, Array]:
    """The label, start and length of each run of equal pixels. Runs are far fewer than pixels."""
    flat = mask.ravel()
    edges = tie_edges(flat)
    return flat[edges[:-1]].astype(np.int64), edges[:-1], np.diff(edges)


@dataclass(frozen=True, eq=False)
class CellPixels:
    """Pixels in the order of their label, row and column. `values` is channels x pixels."""

    labels: Array
    y: Array
    x: Array
    values: Array

    @classmethod
    def of(cls, mask: Array, image: Array) -> Self:
        return cls.gathered(mask, lambda at: image.reshape(len(image), -1).take(at, axis=1), 0, 0)

    @classmethod
    def gathered(
        cls, mask: Array, values_at: Callable[[Array], Array], top: int, left: int
    ) -> Self:
        """`values_at` gives the channels at places in the flattened mask."""
        labels, starts, lengths = runs_of(mask)
        order = np.argsort(labels, kind="stable")[np.count_nonzero(labels == 0) :]
        labels, starts, lengths = labels[order], starts[order], lengths[order]
        places = np.arange(lengths.sum()) + np.repeat(starts + lengths - lengths.cumsum(), lengths)
        y, x = np.divmod(places, mask.shape[1])
        return cls(labels.repeat(lengths), y + top, x + left, values_at(places))

    def where(self, chosen: Array) -> Self:
        return type(self)(*(part.compress(chosen, axis=-1) for part in self.parts))

    def joined(self, other: Self) -> Self:
        parts = [np.concatenate(p, axis=-1) for p in zip(self.parts, other.parts, strict=True)]
        order = np.lexsort((parts[2], parts[1], parts[0]))
        return type(self)(*(part.take(order, axis=-1) for part in parts))

    def groups(self, most: int) -> Iterator[Self]:
        """At most so many cells at a time."""
        for start, stop in pairwise([*self.starts[::most], len(self.labels)]):
            yield type(self)(*(part[..., start:stop] for part in self.parts))

    @property
    def parts(self) -> tuple[Array, Array, Array, Array]:
        return self.labels, self.y, self.x, self.values

    @cached_property
    def starts(self) -> Array:
        return np.flatnonzero(np.diff(self.labels, prepend=0))

    @property
    def ids(self) -> Array:
        return np.asarray(self.labels[self.starts])

    @cached_property
    def areas(self) -> Array:
        return np.diff(self.starts, append=len(self.labels))

    def sums(self, values: Array) -> Array:
        """Each cell's sum, along the last axis."""
        return np.asarray(np.add.reduceat(values, self.starts, axis=-1, dtype=np.float64))

    def means(self, values: Array) -> Array:
        return np.asarray(self.sums(values) / self.areas)

    def to_pixels(self, values: Array) -> Array:
        """Each cell's value for each of its pixels, along the last axis."""
        return np.repeat(values, self.areas, axis=-1)

    @cached_property
    def centroids(self) -> Array:
        """Rows, then columns."""
        return self.means(np.stack([self.y, self.x]))

    @cached_property
    def moments(self) -> Array:
        """The variance of the rows, their covariance with the columns, and the columns' variance.

        They come from sums of whole numbers, so a symmetric cell's are exactly symmetric.
        """
        y, x = (place - self.to_pixels(place[self.starts]) for place in (self.y, self.x))
        sum_y, sum_x = self.sums(y), self.sums(x)
        products = self.sums(np.stack([y * y, y * x, x * x])) * self.areas
        return np.asarray((products - [sum_y**2, sum_y * sum_x, sum_x**2]) / self.areas**2)

    @property
    def orientations(self) -> Array:
        """The angle from the rows' axis to the major axis."""
        yy, yx, xx = self.moments
        return np.asarray(np.arctan2(2 * yx, yy - xx) / 2)
