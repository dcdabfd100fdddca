"""How an image is shrunk, and cut into tiles as they are needed."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leanplex.cells.sample import Array
from leanplex.signatures.cohort import Image
from leanplex.threads import blocks

# How many times wider than at high magnification a window is, and how much windows overlap.
MAGNIFICATIONS = {"high": (1, 0.0), "medium": (2, 0.5), "low": (4, 0.8)}
SMALLEST_WINDOW, LARGEST_WINDOW, WINDOWS_ACROSS = 32, 256, 8
# With fewer top tiles, a network learns its own first picks by heart.
FEWEST_TOP, MOST_TOP, TILES_PER_TOP = 4, 10, 16
BLOCK = 1024
PIXELS_AT_ONCE = 2**16
# Rows and columns.
Place = tuple[slice, slice]


@dataclass(frozen=True)
class Tiling:
    """Tiles are `side` wide and `stride` apart, in an image that is `shrink` times smaller."""

    side: int
    shrink: int
    stride: int

    @classmethod
    def of(
        cls, images: Sequence[Image], magnification: str, widest: int, window: int | None
    ) -> Self:
        """`widest` is the widest tile that the network takes."""
        if window is None:
            fitting = np.median([math.prod(image.shape) for image in images]) ** 0.5
            window = 2 ** round(math.log2(fitting / WINDOWS_ACROSS))
            window = min(max(window, SMALLEST_WINDOW), LARGEST_WINDOW)
        zoom, overlap = MAGNIFICATIONS[magnification]
        shrink = math.ceil(window / widest)
        side = window // shrink
        return cls(side, shrink * zoom, round(side * (1 - overlap)))

    @property
    def window(self) -> int:
        return self.side * self.shrink

    @property
    def batch(self) -> int:
        return max(PIXELS_AT_ONCE // self.side**2, 8)

    def corners(self, shape: Sequence[int]) -> Array:
        """Tiles by (top, left). They overlap a little more where that leaves no blind edge."""
        spans = (length // self.shrink - self.side for length in shape)
        starts = (np.linspace(0, s, math.ceil(s / self.stride) + 1).astype(int) for s in spans)
        return np.array(list(product(*starts)))

    def top_count(self, images: Sequence[Image]) -> int:
        tiles = np.median([len(self.corners(image.shape)) for image in images])
        return min(max(round(tiles / TILES_PER_TOP), FEWEST_TOP), MOST_TOP)


@dataclass(frozen=True, eq=False)
class Tiled:
    """A shrunken image. `means` are its mean intensities; `moments` those of its `levels`."""

    image: Image
    tiling: Tiling
    levels: Array
    corners: Array
    means: Array
    moments: Array
    fingerprint: str

    def tile(self, number: int, shift: Sequence[int] = (0, 0)) -> Array:
        """Rows by columns by channels. A shift stops at the image's edge."""
        levels, side = self.levels, self.tiling.side
        top, left = (
            min(max(start + move, 0), length - side)
            for start, move, length in zip(self.corners[number], shift, levels.shape, strict=False)
        )
        return levels[top : top + side, left : left + side]

    def batches(self) -> Iterator[Array]:
        levels, side, batch = self.levels, self.tiling.side, self.tiling.batch
        every_tile = sliding_window_view(levels, (side, side, levels.shape[2]))[:, :, 0]
        for start in range(0, len(self.corners), batch):
            yield every_tile[*self.corners[start : start + batch].T]


def level(intensities: Array) -> Array:
    """A square root evens out shot noise and, once standardised, is the same in any unit."""
    return np.asarray(np.copysign(np.sqrt(np.abs(intensities)), intensities))


def block_places(shape: Sequence[int], shrink: int) -> list[Place]:
    """Parts of the shrunken image that each take little memory to read."""
    rows, columns = (blocks(length // shrink, max(BLOCK // shrink, 1)) for length in shape)
    return list(product(rows, columns))


def shrunk(read: Callable[[int, int, int, int], Array], place: Place, shrink: int) -> Array:
    """Each channel's means over squares of `shrink` pixels."""
    (top, rows), (left, columns) = ((span.start, span.stop - span.start) for span in place)
    pixels = read(top * shrink, left * shrink, rows * shrink, columns * shrink)
    if shrink == 1:
        return pixels.astype(np.float32)
    sums = pixels.reshape(len(pixels), rows, shrink, -1).sum(axis=2, dtype=np.float32)
    means = sums.reshape(-1, shrink) @ np.full(shrink, shrink**-2, np.float32)
    return np.asarray(means.reshape(-1, rows, columns))
