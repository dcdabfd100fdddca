"""One sample's cells."""

import hashlib
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rows = Array | slice
ALL = slice(None)


@dataclass(frozen=True)
class Shift:
    """Where one round of a sample is out of register.

    `map` has a line for each strip of the sample, with `#` where it is out and `.` where it is not.
    """

    round: int
    cells: int
    x: list[float]
    y: list[float]
    map: list[str]


@dataclass(frozen=True, eq=False)
class Cells:
    """Marker intensities (cells by markers, NaN where missing) with place and shape."""

    sample: str
    markers: tuple[str, ...]
    intensities: Array
    positions: Array | None = None
    shapes: Mapping[str, Array] = field(default_factory=dict)
    ids: Array | None = None
    types: Array | None = None
    patient: str | None = None
    gates: Mapping[str, float] = field(default_factory=dict)
    # Where the cells' crops are cached (`crops.py`), when an imputer needs pixels.
    crops: Array | None = None
    # Samples of one slide were stained together. It may hold several patients.
    slide: str | None = None
    shifts: Sequence[Shift] = ()

    def __len__(self) -> int:
        return len(self.intensities)

    def take(self, rows: Rows) -> Self:
        return replace(
            self,
            intensities=self.intensities[rows],
            positions=None if self.positions is None else self.positions[rows],
            shapes={name: values[rows] for name, values in self.shapes.items()},
            ids=None if self.ids is None else self.ids[rows],
            types=None if self.types is None else self.types[rows],
            crops=None if self.crops is None else self.crops[rows],
        )

    def values(self, markers: Sequence[str]) -> Array:
        """The intensities of `markers`, in that order; NaN for one that was not stained."""
        values = np.empty((len(self), len(markers)), order="F")
        for column, marker in zip(values.T, markers, strict=True):
            stained = marker in self.markers
            column[:] = self.intensities[:, self.markers.index(marker)] if stained else np.nan
        return values

    @property
    def stained(self) -> Array:
        """For each marker, whether any cell has a value."""
        return np.asarray(~np.isnan(self.intensities).all(axis=0))

    def only(self, markers: Sequence[str]) -> Self:
        if tuple(markers) == self.markers:
            return self
        return replace(self, markers=tuple(markers), intensities=self.values(markers))

    def fingerprint(self, markers: Sequence[str]) -> str:
        """Tells this sample from others, in any row order, and reveals nothing of its cells."""
        sums = (f"{np.nansum(self.values([marker])):.8g}" for marker in sorted(markers))
        return hashlib.sha256(f"{len(self)} {' '.join(sums)}".encode()).hexdigest()[:16]

    def window(self, size: int, rng: np.random.Generator) -> Self:
        """At most `size` cells that lie together, so that they keep their neighbours."""
        if len(self) <= size:
            return self
        if self.positions is None:
            return self.take(spaced_rows(len(self), size))
        distance = np.abs(self.positions - self.positions[rng.integers(len(self))]).max(axis=1)
        return self.take(np.sort(np.argpartition(distance, size)[:size]))


class ByMarker:
    """A dataclass whose arrays each have a row for every marker."""

    def of(self, markers: Rows | int) -> Self:
        return type(self)(**{name: values[markers] for name, values in vars(self).items()})

    def replacing(self, markers: Array, other: Self) -> Self:
        """With the rows of these markers taken from `other`, which has no further ones."""
        arrays = {name: np.array(values) for name, values in vars(self).items()}
        for name, values in arrays.items():
            values[markers] = getattr(other, name)
        return type(self)(**arrays)


def as_slice(rows: Array) -> Rows:
    """Rising rows as a slice if they have no gap, so that taking them copies nothing."""
    return slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows


def spaced_rows(count: int, most: int) -> Array:
    """At most `most` of `count` rows, evenly spaced."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.intp)


def thin_out(samples: Sequence[Sized], most: int) -> list[Array]:
    """Rows of each sample, about `most` in all, with the samples weighing equally."""
    share = max(most // len(samples), 100)
    return [spaced_rows(len(cells), share) for cells in samples]


def seen_together(samples: Sequence[Cells]) -> Array:
    """For each pair of markers, the share of the samples that have both."""
    stained = np.array([cells.stained for cells in samples], float)
    return np.asarray(stained.T @ stained / len(samples))


def positions_of(names: Sequence[str], among: Sequence[str]) -> Array:
    return np.array([among.index(name) for name in names], dtype=np.intp)
