"""Join a table's cells to their pixels, and refuse an image or mask that is not the table's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.cells.ranks import spearman
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.io.images.segmented import Segmented, open_segmented
from leanplex.io.images.slide import Slide
from leanplex.io.project.source import Source
from leanplex.memory import Scratch

FEWEST_COMPARED, MOST_COMPARED = 30, 1000
AGREEMENT = 0.5


def channel_names(source: Source, slide: Slide) -> list[str]:
    """The marker in each channel, by position in the sheet or else in the table."""
    every = source.sheet.markers if source.sheet else [c.name for c in source.channels]
    imputed = source.imputed | (source.sheet.flagged("imputed") if source.sheet else set())
    stained = [name for name in every if name not in imputed]
    return slide.fitting(stained, every, (source.sheet or source.table).name)


def channels_of(source: Source, slide: Slide, markers: Sequence[str]) -> dict[str, int]:
    """The channel of each of `markers` that the image has."""
    offered = channel_names(source, slide)
    return {m: offered.index(n) for m, n in names.match(markers, offered, slide.path).items()}


def require_pixels(sources: Iterable[Source], purpose: str) -> None:
    for source in sources:
        if lacking := [kind for kind in ("image", "mask") if getattr(source, kind) is None]:
            raise InputError(
                f"{source.table.name} has no {' or '.join(lacking)} beside it, and {purpose} works "
                "on pixels. Give the whole project, or a samplesheet with image and mask columns."
            )


@contextmanager
def open_pixels(source: Source, cells: Cells) -> Iterator[tuple[Segmented, dict[str, int]]]:
    """The pixels of `cells`, and the channel of each of their markers."""
    require_pixels([source], "this step")
    assert source.image
    assert source.mask
    if cells.sample != source.name:
        raise InputError(
            f"{source.table.name} holds several samples, but is paired with the one image "
            f"{source.image}. Give each image a table of its own."
        )
    if source.table.columns.id is None:
        raise InputError(f"{source.table.name} has no CellID to find its cells by. Add it.")
    with open_segmented(source.image, source.mask) as segmented:
        channels = channels_of(source, segmented.slide, cells.markers)
        if absent := [marker for marker in cells.markers if marker not in channels]:
            raise InputError(
                f"{source.image} has no channel for {listed(absent)}. Check the sheet."
            )
        segmented.keep(np.asarray(cells.ids), source.table.name)
        if len(cells) >= FEWEST_COMPARED:
            means = first_means(segmented, list(channels.values()))
            rows = pd.Index(np.asarray(cells.ids)).get_indexer(means.index)
            require_agreement(source, cells, rows, means.to_numpy())
        yield segmented, channels


def first_means(segmented: Segmented, channels: Sequence[int]) -> pd.DataFrame:
    """By label, for just enough cells to compare."""
    means = []
    for pixels in segmented.cells(channels, "Checking"):
        means.append(pd.DataFrame(pixels.means(pixels.values).T, pixels.ids))
        if sum(map(len, means)) >= MOST_COMPARED:
            break
    return pd.concat(means)


def require_agreement(source: Source, cells: Cells, rows: Array, means: Array) -> None:
    """`means` are the image's, for the cells at `rows`.

    Most masks have labels 1, 2, 3, ..., so only the intensities show that one is not ours.
    """
    differ = spearman(cells.intensities[rows], means) < AGREEMENT
    if len(rows) >= FEWEST_COMPARED and differ.any():
        raise InputError(
            f"{source.table.name} does not agree with {source.image} under {source.mask} in "
            f"{listed(np.array(cells.markers)[differ])}. Use the image, mask and marker sheet "
            "that it was measured with."
        )


class Cropper:
    """Gives cells their crops, cached on disk in `folder`. With a `side` of 0 it does nothing."""

    def __init__(self, sources: Iterable[Source], side: int, folder: Path | None) -> None:
        self.sources, self.side = list(sources), side
        self.scratch = Scratch(folder) if side else None
        self.done: dict[Cells, Cells] = {}

    def __call__(self, samples: Iterable[Cells]) -> list[Cells]:
        return [self.done.get(cells) or self.crop(cells) for cells in samples]

    def source_of(self, cells: Cells) -> Source:
        """A sample that is named after no table shares one, which `open_pixels` refuses."""
        named = (source for source in self.sources if source.name == cells.sample)
        shared = (source for source in self.sources if source.table.columns.image)
        return next(named, None) or next(shared)

    def crop(self, cells: Cells) -> Cells:
        if self.scratch is None:
            return cells
        with open_pixels(self.source_of(cells), cells) as (segmented, channels):
            crop_index = segmented.crop(channels, np.asarray(cells.ids), self.side, self.scratch)
        self.done[cells] = replace(cells, crops=crop_index)
        return self.done[cells]
