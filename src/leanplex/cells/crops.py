"""Single-cell crops: stretched, cut at the centroid, masked, rotated and mirrored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from leanplex.cells.pixels import CellPixels
from leanplex.cells.sample import Array
from leanplex.threads import in_parallel

WHITE = 255
WINDOW_IN_DIAMETERS = 1.5
# A cell's place in a cache. An array of these is sliced and joined like any other column.
CROP_INDEX = np.dtype([("cache", object), ("place", np.int64)])


@dataclass(frozen=True, eq=False)
class Stretch:
    """Each channel's 1st and 99th foreground percentile in one slide."""

    low: Array
    high: Array

    @classmethod
    def fit(cls, foreground: Array) -> Self:
        def limits(values: Array) -> tuple[float, float]:
            if not len(values := values[np.isfinite(values)]):
                return 0, 1
            low = np.quantile(values, 0.01, method="lower")
            # Ion counts can be zero in over 99% of pixels, so those at the floor do not count.
            above = values[values > low]
            return low, np.quantile(above, 0.99, method="lower") if len(above) else low + 1.0

        return cls(*np.array([*in_parallel(limits, foreground)], float).reshape(-1, 2).T)

    def __call__(self, values: Array) -> Array:
        """Channels x pixels, from 0 to 1."""
        shares = np.subtract(values, self.low[:, None], dtype=np.float32)
        shares *= (1 / (self.high - self.low)).astype(np.float32)[:, None]
        return np.asarray(np.fmin(np.fmax(shares, 0, out=shares), 1, out=shares))


@dataclass(frozen=True)
class Frame:
    """A crop is `side` pixels across, and shows `window` pixels of the slide."""

    side: int
    window: float

    @classmethod
    def around(cls, areas: Array, side: int) -> Self:
        diameter = 2 * np.sqrt(np.quantile(areas, 0.9) / np.pi) if len(areas) else side
        return cls(side, float(WINDOW_IN_DIAMETERS * diameter))

    def shares(self, cells: CellPixels) -> sparse.csc_array:
        """How much of each cell pixel (column) falls in each crop pixel (row).

        The major axis lies along the crop's rows. What overhangs the window falls on its border.
        """
        zoom = self.side / self.window
        # Points no further apart than this leave no crop pixel empty, at any angle.
        splits = int(np.ceil(np.sqrt(2) * zoom))
        offsets = (np.indices((splits, splits)).reshape(2, 1, -1) + 0.5) / splits - 0.5
        centred = np.stack([cells.y, cells.x]) - cells.to_pixels(cells.centroids)
        y, x = (centred[..., None] + offsets).astype(np.float32)
        turn = zoom * np.stack([np.cos(cells.orientations), np.sin(cells.orientations)])
        cos, sin = cells.to_pixels(turn.astype(np.float32))[..., None]
        row, column = (
            (place + self.side / 2).clip(0, self.side - 1).astype(np.int64)
            for place in (x * cos - y * sin, y * cos + x * sin)
        )
        crop = cells.to_pixels(np.arange(len(cells.areas)))[:, None]
        bins = ((crop * self.side + row) * self.side + column).ravel()
        return sparse.csc_array(
            (
                np.full(len(bins), splits**-2, np.float32),
                bins,
                np.arange(0, len(bins) + 1, splits**2),
            ),
            shape=(len(cells.areas) * self.side**2, len(cells.labels)),
        )

    def cut(self, cells: CellPixels, stretch: Stretch) -> Array:
        """Cells x planes x side x side bytes: the channels, then how much of the cell is there."""
        shares = self.shares(cells).tocsr()
        filled = np.flatnonzero(np.diff(shares.indptr))
        cover = shares.sum(axis=1)[filled]
        means = (sparse.diags_array(WHITE / cover) @ shares[filled]) @ stretch(cells.values).T
        coverage = np.ceil(cover * WHITE / 2 / (self.window / self.side) ** 2).clip(1, WHITE)
        crops = np.zeros((len(cells.areas), len(cells.values) + 1, self.side**2), np.uint8)
        cell, place = np.divmod(filled, self.side**2)
        crops[cell, :-1, place] = np.rint(means, out=means).astype(np.uint8)
        crops[cell, -1, place] = coverage
        return crops.reshape(*crops.shape[:2], self.side, self.side)

    def paint(self, cells: CellPixels, means: Array, patterns: Array) -> Array:
        """Markers x pixels with the given `means` (cells x markers), spread as in `patterns`."""
        planes = np.moveaxis(patterns, 1, -1).reshape(-1, patterns.shape[1])
        # The trace paints a cell evenly where its pattern is blank.
        light = (self.shares(cells).T @ planes).T + 1e-6
        return np.asarray(light * cells.to_pixels(means.T / cells.means(light)))


@dataclass(frozen=True, eq=False)
class CropCache:
    """One slide's crops. `fetch` reads those at the given places, as `Frame.cut` made them."""

    markers: tuple[str, ...]
    stretch: Stretch
    frame: Frame
    fetch: Callable[[Array], Array]

    def crop_index(self, places: Array) -> Array:
        crop_index = np.empty(len(places), CROP_INDEX)
        crop_index["cache"], crop_index["place"] = self, places
        return crop_index


def blank_crops(count: int, side: int) -> Array:
    """A crop index for cells that fill their crops and have no stain."""

    def fetch(places: Array) -> Array:
        return np.ones((len(places), 1, side, side), np.uint8)

    cache = CropCache((), Stretch(np.empty(0), np.empty(0)), Frame(side, side), fetch)
    return cache.crop_index(np.arange(count))


def read_crops(crop_index: Array, markers: Sequence[str]) -> tuple[Array, Array]:
    """The crops of `markers` (black for one that was not cropped), and each cell's cover."""
    side = crop_index["cache"][0].frame.side
    crops = np.zeros((len(crop_index), len(markers) + 1, side, side), np.uint8)
    for cache in set(crop_index["cache"]):
        rows = np.flatnonzero(crop_index["cache"] == cache)
        held = [place for place, marker in enumerate(markers) if marker in cache.markers]
        planes = [cache.markers.index(markers[place]) for place in held]
        crops[rows[:, None], [*held, -1]] = cache.fetch(crop_index["place"][rows])[:, [*planes, -1]]
    return crops[:, :-1], crops[:, -1:]


def flips_of(shown: Array) -> Array:
    """For each cell, whether to flip its rows and its columns to put its stain at the top left."""
    light = shown.sum(axis=1, dtype=np.int64)
    places = 2 * np.arange(light.shape[-1]) + 1 - light.shape[-1]
    return np.column_stack([light.sum(axis=2) @ places > 0, light.sum(axis=1) @ places > 0])


def mirrored(crops: Array, flips: Array) -> Array:
    """Doing this twice undoes it."""
    crops = crops.copy()
    crops[flips[:, 0]] = crops[flips[:, 0], :, ::-1]
    crops[flips[:, 1]] = crops[flips[:, 1], :, :, ::-1]
    return crops
