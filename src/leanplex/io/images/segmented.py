"""A slide with its mask, read as whole cells, a window at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.crops import CropCache, Frame, Stretch
from leanplex.cells.measuring import measure
from leanplex.cells.pixels import CellPixels, runs_of
from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.io.images.planes import Window
from leanplex.io.images.slide import Mask, Slide
from leanplex.memory import Scratch
from leanplex.progress import track
from leanplex.threads import for_each, in_parallel

LARGEST_CELL = 1_000_000
STRETCH_PIXELS = 400_000
# Cells come this many at a time at most, which bounds the memory of what is made from them.
GROUP = 512


class Segmented:
    """`areas` holds the number of pixels of each label in use; others count as background."""

    def __init__(self, slide: Slide, mask: Mask) -> None:
        self.slide, self.mask = slide, mask
        self.areas, self.all_labels = count_labels(mask, slide.windows()), True

    def keep(self, ids: Array, table: str) -> None:
        """From here on, use only the cells of a table."""
        if len(absent := ids[~pd.Index(ids).isin(self.areas.index)]):
            raise InputError(
                f"{table} has cells that {self.mask.path} lacks: CellID {listed(absent)}. "
                "Use the mask that this table was measured on."
            )
        self.all_labels &= len(ids) == len(self.areas)
        self.areas = self.areas[self.areas.index.isin(ids)]

    def labels(self, window: Window) -> Array:
        labels = self.mask.read(*window)
        if self.all_labels:
            return labels
        found, _, lengths = runs_of(labels)
        found[self.areas.index.get_indexer(pd.Index(found)) < 0] = 0
        return found.repeat(lengths).reshape(labels.shape)

    def values_at(self, window: Window, channels: Sequence[int], places: Array) -> Array:
        """Channels by places in the flattened window. The threads decode a channel each."""
        values = np.empty((len(channels), len(places)), self.slide.dtype)

        def fill(row: int) -> None:
            values[row] = self.slide.read(*window, [channels[row]]).take(places)

        for_each(fill, range(len(channels)))
        return values

    def cells(self, channels: Sequence[int], task: str) -> Iterator[CellPixels]:
        """Every cell once. One that crosses a window's edge waits until all of it has been read."""
        waiting = None
        for window in track(self.slide.windows(), f"{task} {self.slide.path.name}"):
            if not (labels := self.labels(window)).any():
                continue
            values_at = partial(self.values_at, window, channels)
            found = CellPixels.gathered(labels, values_at, *window[:2])
            whole = self.whole(found)
            yield from found.where(whole).groups(GROUP)
            found = found.where(~whole)
            found = found if waiting is None else waiting.joined(found)
            whole = self.whole(found)
            yield from found.where(whole).groups(GROUP)
            waiting = found.where(~whole)

    def whole(self, found: CellPixels) -> Array:
        return found.to_pixels(found.areas == self.areas.loc[found.ids].to_numpy())

    def table(self, markers: Sequence[str]) -> pd.DataFrame:
        """What mcquant would write, with `markers` naming every channel."""
        groups = self.cells(range(len(markers)), "Measuring")
        tables = list(in_parallel(lambda cells: measure(cells, markers), groups))
        if not tables:
            return measure(CellPixels.of(np.zeros((1, 1)), self.slide.read(0, 0, 1, 1)), markers)
        return pd.concat(tables).sort_values("CellID", ignore_index=True)

    def stretch(self, channels: Sequence[int]) -> Stretch:
        """From the cells' pixels on a grid over the whole slide."""
        step = max(int(np.ceil(np.sqrt(self.areas.sum() / STRETCH_PIXELS))), 1)
        foreground = [np.empty((len(channels), 0), self.slide.dtype)]
        for window in self.slide.windows():
            top, left, _, width = window
            y, x = np.nonzero(self.labels(window)[-top % step :: step, -left % step :: step])
            if len(places := (y * step + -top % step) * width + x * step + -left % step):
                foreground.append(self.values_at(window, channels, places))
        return Stretch.fit(np.concatenate(foreground, axis=1))

    def crop(self, channels: Mapping[str, int], ids: Array, side: int, scratch: Scratch) -> Array:
        """Put every cell's crop in `scratch`, and return the crop index of `ids`."""
        planes = list(channels.values())
        stretch, frame = self.stretch(planes), Frame.around(self.areas.to_numpy(), side)
        places = np.zeros(len(self.areas), np.int64)
        groups = self.cells(planes, "Cropping")
        for found, crops in in_parallel(lambda c: (c.ids, frame.cut(c, stretch)), groups):
            rows = self.areas.index.searchsorted(found)
            places[rows] = scratch.add(crops) + crops[0].size * np.arange(len(crops))
        fetch = partial(scratch.read, shape=(len(planes) + 1, side, side), dtype=np.uint8)
        cache = CropCache(tuple(channels), stretch, frame, fetch)
        return cache.crop_index(places[self.areas.index.searchsorted(ids)])


def count_labels(mask: Mask, windows: Sequence[Window]) -> pd.Series[int]:
    def count(window: Window) -> pd.Series:
        labels, _, lengths = runs_of(mask.read(*window))
        return pd.Series(lengths, dtype=int).groupby(labels).sum()

    areas = pd.concat(in_parallel(count, windows)).groupby(level=0).sum().drop(0, errors="ignore")
    if (areas > LARGEST_CELL).any():
        raise InputError(
            f"{mask.path}: label {areas.idxmax()} covers {areas.max():,} pixels, which is no "
            "cell. Use the mask with one label for each cell, not a tissue mask."
        )
    return pd.Series(areas, dtype=int)


@contextmanager
def open_segmented(image: Path, mask: Path) -> Iterator[Segmented]:
    with Slide(image) as slide, Mask(mask, slide) as labels:
        yield Segmented(slide, labels)
