"""Images, shrunk once into a cache on disk, from which tiles are cut as they are needed."""

import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.images import Slide
from leanplex.progress import track
from leanplex.signatures.cohort import Image, planes_of

# How many times wider than at high magnification a window is, and how much windows overlap.
MAGNIFICATIONS = {"high": (1, 0.0), "medium": (2, 0.5), "low": (4, 0.8)}
SMALLEST_WINDOW, LARGEST_WINDOW, WINDOWS_ACROSS = 32, 256, 8
# With fewer top tiles, a network learns its own first picks by heart.
FEWEST_TOP, MOST_TOP, TILES_PER_TOP = 4, 10, 16
BLOCK = 1024
OPEN_FILES = 128
PIXELS_AT_ONCE = 2**16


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
    """A cached image. `means` are its mean intensities; `moments` those of the cached levels."""

    image: Image
    tiling: Tiling
    file: Path
    corners: Array
    means: Array
    moments: Array
    fingerprint: str

    def levels(self) -> Array:
        return mapped(self.file)

    def tile(self, number: int, shift: Sequence[int] = (0, 0)) -> Array:
        """Rows by columns by channels. A shift stops at the image's edge."""
        levels, side = self.levels(), self.tiling.side
        top, left = (
            min(max(start + move, 0), length - side)
            for start, move, length in zip(self.corners[number], shift, levels.shape, strict=False)
        )
        return levels[top : top + side, left : left + side]

    def batches(self) -> Iterator[Array]:
        numbers = range(len(self.corners))
        for start in numbers[:: self.tiling.batch]:
            yield np.stack([self.tile(n) for n in numbers[start : start + self.tiling.batch]])


@lru_cache(OPEN_FILES)
def mapped(file: Path) -> Array:
    return np.asarray(np.load(file, mmap_mode="r"))


@contextmanager
def cached(
    images: Sequence[Image], channels: Sequence[str], tiling: Tiling
) -> Iterator[list[Tiled]]:
    planes = {image: planes_of(image, channels) for image in images}
    with TemporaryDirectory(prefix="leanplex-tiles-") as folder:
        try:
            yield [
                cache(image, planes[image], tiling, Path(folder, f"{number}.npy"))
                for number, image in track(list(enumerate(images)), "Reading images")
            ]
        finally:
            mapped.cache_clear()


def cache(image: Image, planes: list[int], tiling: Tiling, file: Path) -> Tiled:
    height, width = (length // tiling.shrink for length in image.shape)
    levels = np.lib.format.open_memmap(file, "w+", np.float16, (height, width, len(planes)))
    sums, digest = np.zeros((3, len(planes))), hashlib.sha256()
    with Slide(image.path) as slide:
        for place, means in shrunk(
            partial(slide.read, channels=planes), image.shape, tiling.shrink
        ):
            block = level(means)
            if not (np.abs(block) < np.finfo(np.float16).max).all():
                raise InputError(
                    f"{image.path} has pixels that are not a number or over 4e9. Mend the image."
                )
            levels[place] = block.transpose(1, 2, 0)
            sums += [part.sum(axis=(1, 2), dtype=float) for part in (means, block, block**2)]
            digest.update(block.tobytes())
    sums /= height * width
    if (sums[2] - sums[1] ** 2 <= 1e-6 * sums[2]).all():
        raise InputError(f"{image.path} is blank in every channel. Leave it out.")
    corners = tiling.corners(image.shape)
    return Tiled(image, tiling, file, corners, sums[0], sums[1:], digest.hexdigest()[:16])


def level(intensities: Array) -> Array:
    """A square root evens out shot noise and, once standardised, is the same in any unit."""
    return np.asarray(np.copysign(np.sqrt(np.abs(intensities)), intensities))


def shrunk(
    read: Callable[[int, int, int, int], Array], shape: Sequence[int], shrink: int
) -> Iterator[tuple[tuple[slice, slice], Array]]:
    """Block by block, the means over squares of `shrink` pixels, with their place."""
    height, width = (length // shrink for length in shape)
    step = max(BLOCK // shrink, 1)
    for top, left in product(range(0, height, step), range(0, width, step)):
        rows, columns = min(step, height - top), min(step, width - left)
        pixels = read(top * shrink, left * shrink, rows * shrink, columns * shrink)
        sums = pixels.reshape(len(pixels), rows, shrink, -1).sum(axis=2, dtype=np.float32)
        means = sums.reshape(-1, shrink) @ np.full(shrink, shrink**-2, np.float32)
        yield np.s_[top : top + rows, left : left + columns], means.reshape(-1, rows, columns)
