"""What a table cannot tell: each cell's total, surround and texture, and the background."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from leanplex import names
from leanplex.cells.ranks import correlation_matrix
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError
from leanplex.io.images import Mask, Slide
from leanplex.io.source import Source
from leanplex.progress import track

KINDS = ("total", "surround", "texture")
TILE = 512
RING = 2
REACH = [(y, x) for y, x in product(range(-RING, RING + 1), repeat=2) if 0 < np.hypot(y, x) <= RING]
# Background is taken from blocks that hold a cell, since bare glass and padding would dilute it.
BLOCK = 32


@dataclass(frozen=True, eq=False)
class Pixels:
    """Cells by markers, NaN for a cell that the mask lacks. `background` has one per marker."""

    mean: Array
    total: Array
    surround: Array
    texture: Array
    background: Array


def channel_numbers(source: Source, markers: Sequence[str]) -> dict[str, int]:
    """The place in the image of each marker that was stained. Empty without an image and mask."""
    if not (source.image and source.mask) or joins_images(source):
        return {}
    with Slide(source.image) as slide:
        listed, count = source.sheet.markers if source.sheet else slide.names, slide.channels
    imputed = names.match(sorted(source.imputed), listed, source.image).values()
    stained = [name for name in listed if name not in imputed]
    listed = stained if len(stained) == count else listed
    found = names.match(markers, stained, source.image) if len(listed) == count else {}
    return {marker: listed.index(name) for marker, name in found.items()}


def joins_images(source: Source) -> bool:
    """Whether the table joins several images, so that its one image cannot be theirs."""
    return bool(source.table.columns.image) and len(source.samples([])) > 1


@contextmanager
def opened(source: Source) -> Iterator[tuple[Slide, Mask]]:
    assert source.image
    assert source.mask
    with Slide(source.image) as slide, Mask(source.mask, slide) as mask:
        yield slide, mask


def measure(source: Source, cells: Cells, channels: Sequence[int]) -> Pixels:
    """Read the slide a tile at a time. Every pixel counts once, so tile edges leave no trace."""
    ids = pd.Index(np.asarray(cells.ids))
    # Sums over pixels of 1, of the place, and of each channel.
    inside, ring = np.zeros((2, len(cells), 3 + len(channels)))
    squares, outside = np.zeros_like(inside), np.zeros(inside.shape[1])
    with opened(source) as (slide, mask):
        corners = list(product(range(0, slide.height, TILE), range(0, slide.width, TILE)))
        for top, left in track(corners, f"Measuring {cells.sample}"):
            height, width = min(TILE, slide.height - top), min(TILE, slide.width - left)
            wider = mask.read(top - RING, left - RING, height + 2 * RING, width + 2 * RING)
            labels = wider[RING:-RING, RING:-RING]
            if not wider.any():
                continue
            y, x = np.mgrid[top : top + height, left : left + width]
            planes = [np.ones_like(x), x, y, *slide.read(top, left, height, width, channels)]
            values = np.array(planes, np.float64).reshape(len(planes), -1).T.copy()
            present = np.unique(wider[wider > 0])
            rows = ids.get_indexer(pd.Index(present))
            present, rows = present[rows >= 0], rows[rows >= 0]
            own = members(present, [labels])
            inside[rows] += own @ values
            squares[rows] += own @ values**2
            shifted = (wider[RING + y :, RING + x :][:height, :width] for y, x in REACH)
            ring[rows] += members(present, [near * (near != labels) for near in shifted]) @ values
            outside += between_cells(labels).ravel() @ values
    with np.errstate(invalid="ignore"):
        means = inside / inside[:, :1]
        require_own_mask(source, cells, means[:, 1:3])
        return Pixels(
            mean=means[:, 3:],
            total=(means * inside[:, :1])[:, 3:],
            surround=(ring / ring[:, :1])[:, 3:],
            texture=np.sqrt((squares / inside[:, :1] - means**2).clip(0))[:, 3:],
            background=outside[3:] / outside[0],
        )


def members(present: Array, layers: Sequence[Array]) -> csr_array:
    """Labels by pixels: 1 where the pixel has that label in any of `layers`."""
    stack = np.reshape(layers, (len(layers), -1))
    layer, pixel = np.nonzero(stack)
    row = pd.Index(present).get_indexer(pd.Index(stack[layer, pixel]))
    row, pixel = row[row >= 0], pixel[row >= 0]
    found = csr_array((np.ones(len(row), bool), (row, pixel)), (len(present), stack.shape[1]))
    return found.astype(np.float64)


def between_cells(labels: Array) -> Array:
    height, width = labels.shape
    padded = np.pad(labels > 0, [(0, -height % BLOCK), (0, -width % BLOCK)])
    held = padded.reshape(-1, BLOCK, padded.shape[1] // BLOCK, BLOCK).any(axis=(1, 3))
    return np.asarray(held.repeat(BLOCK, 0).repeat(BLOCK, 1)[:height, :width] & (labels == 0))


def require_own_mask(source: Source, cells: Cells, centres: Array) -> None:
    """Another segmentation has the same labels, and would give each cell another's pixels."""
    found = ~np.isnan(centres[:, 0])
    fits = 2 * found.sum() >= len(cells)
    if fits and cells.positions is not None and found.sum() > 2:
        both = np.column_stack([centres, cells.positions])[found]
        varies = both[:, 2:].std(axis=0) > 1
        fits = (correlation_matrix(both).diagonal(2)[varies] > 0.99).all()
    if not fits:
        raise InputError(
            f"{source.mask} does not hold the cells of {source.table.name}: their labels or places "
            "differ. Use the mask that the table was measured with."
        )
