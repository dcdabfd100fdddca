"""Write a pyramidal OME-TIFF of a slide's own channels and painted ones, a tile at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tifffile

from leanplex.cells.pixels import CellPixels
from leanplex.cells.sample import Array
from leanplex.io.images.segmented import Segmented
from leanplex.memory import Scratch
from leanplex.progress import track
from leanplex.threads import thread_count

TILE = 512
# As in Ashlar, the pyramid ends at a level that is no longer than this.
TOP = 1024
# Noisy pixels shrink no further at higher levels, which take most of the time.
ZLIB_LEVEL = 1
# The tile of a channel at a row and column of tiles.
Tiles = Callable[[int, int, int], Array]


class Canvas:
    """Painted pixels, filed on disk by tile: cells come with all markers, TIFFs go by channel."""

    def __init__(self, dtype: np.dtype[Any], scratch: Scratch) -> None:
        self.dtype, self.scratch = dtype, scratch
        self.pieces: dict[tuple[int, int], list[tuple[int, int, int]]] = defaultdict(list)

    def add(self, cells: CellPixels, light: Array) -> None:
        light = stored_as(self.dtype, cells, light)
        (rows, y), (columns, x) = np.divmod(cells.y, TILE), np.divmod(cells.x, TILE)
        for row, column in product(pd.unique(rows).tolist(), pd.unique(columns).tolist()):
            if (here := (rows == row) & (columns == column)).any():
                places = self.scratch.add((y * TILE + x)[here].astype(np.int32))
                self.pieces[row, column].append(
                    (here.sum(), places, self.scratch.add(light[:, here]))
                )

    def tile(self, marker: int, row: int, column: int) -> Array:
        tile = np.zeros(TILE * TILE, self.dtype)
        for count, places, values in self.pieces[row, column]:
            start = values + marker * count * self.dtype.itemsize
            where = self.scratch.read([places], (count,), np.int32)
            tile[where] = self.scratch.read([start], (count,), self.dtype)
        return tile.reshape(TILE, TILE)


def stored_as(dtype: np.dtype[Any], cells: CellPixels, light: Array) -> Array:
    """Rounding each pixel alone would erase a faint cell, so each cell's running sum is rounded."""
    if dtype.kind == "f":
        return light.astype(dtype)
    running = np.cumsum(light, axis=1, dtype=np.float64)
    running -= cells.to_pixels(running[:, cells.starts] - light[:, cells.starts])
    running = np.rint(running, out=running)
    whole = np.diff(running, axis=1, prepend=0)
    whole[:, cells.starts] = running[:, cells.starts]
    return np.asarray(whole.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))


def write_image(
    path: Path,
    segmented: Segmented,
    channels: Sequence[tuple[str, int]],
    paint: Callable[[CellPixels], Array],
) -> None:
    """`channels` are names with numbers, which count the slide's channels and then `paint`'s."""
    slide = segmented.slide
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas = Canvas(slide.dtype, Scratch(path.parent))
    if any(number >= slide.channels for _, number in channels):
        for cells in segmented.cells([], "Painting"):
            canvas.add(cells, paint(cells))

    def full_size(channel: int, row: int, column: int) -> Array:
        if (number := channels[channel][1]) >= slide.channels:
            return canvas.tile(number - slide.channels, row, column)
        return np.asarray(slide.read(row * TILE, column * TILE, TILE, TILE, [number])[0])

    metadata: dict[str, Any] = {"axes": "CYX", "Channel": {"Name": [name for name, _ in channels]}}
    if slide.pixel_size:
        metadata |= {"PhysicalSizeX": slide.pixel_size, "PhysicalSizeY": slide.pixel_sizes[1]}
        # It is OME's default, but nf-core/mcmicro refuses an image that does not state it.
        metadata |= {"PhysicalSizeXUnit": "µm", "PhysicalSizeYUnit": "µm"}
    shapes = [(len(channels), slide.height, slide.width)]
    while max(shapes[-1][1:]) > TOP:
        shapes.append((len(channels), -(-shapes[-1][1] // 2), -(-shapes[-1][2] // 2)))
    options: dict[str, Any] = {"subifds": len(shapes) - 1, "metadata": metadata}
    source: Tiles = full_size
    with tifffile.TiffWriter(path, bigtiff=True, ome=True) as tiff:
        for shape in shapes:
            level = Level(source, shape, slide.dtype, path.parent if shape != shapes[-1] else None)
            tiff.write(
                level.tiles(f"Writing {path.name}"),
                shape=shape,
                dtype=slide.dtype,
                tile=(TILE, TILE),
                photometric="minisblack",
                compression="zlib",
                compressionargs={"level": ZLIB_LEVEL},
                maxworkers=thread_count(),
                buffersize=2**26,
                **options,
            )
            source, options = level.halved, {"subfiletype": 1, "metadata": None}


class Level:
    """A level of the pyramid. Given a `folder`, it keeps its tiles there at half size."""

    def __init__(
        self, source: Tiles, shape: tuple[int, int, int], dtype: np.dtype[Any], folder: Path | None
    ) -> None:
        self.source, self.dtype = source, dtype
        self.grid = shape[0], -(-shape[1] // TILE), -(-shape[2] // TILE)
        self.scratch = Scratch(folder) if folder else None
        self.places: dict[tuple[int, int, int], int] = {}

    def tiles(self, task: str) -> Iterator[Array]:
        channels, rows, columns = map(range, self.grid)
        for channel in track(channels, task):
            for row, column in product(rows, columns):
                tile = self.source(channel, row, column)
                if self.scratch and tile.any():
                    self.places[channel, row, column] = self.scratch.add(halve(tile))
                yield tile

    def halved(self, channel: int, row: int, column: int) -> Array:
        """A tile of the next level, from four of this one."""
        half = TILE // 2
        quarters = np.zeros((2, 2, half, half), self.dtype)
        for down, across in product((0, 1), repeat=2):
            place = self.places.get((channel, 2 * row + down, 2 * column + across))
            if self.scratch and place is not None:
                quarters[down, across] = self.scratch.read([place], (half, half), self.dtype)[0]
        return quarters.swapaxes(1, 2).reshape(TILE, TILE)


def halve(tile: Array) -> Array:
    rows = np.add(tile[::2], tile[1::2], dtype=np.float64)
    means = (rows[:, ::2] + rows[:, 1::2]) / 4
    return np.asarray((means if tile.dtype.kind == "f" else np.rint(means)).astype(tile.dtype))
