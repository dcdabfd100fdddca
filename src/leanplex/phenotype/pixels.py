"""What a table cannot tell: each cell's total, surround and texture, and the background."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, product

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.cells.ranks import correlation_matrix
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError
from leanplex.io.images.cropping import require_agreement
from leanplex.io.images.slide import Mask, Slide
from leanplex.io.project.source import Source
from leanplex.phenotype.features import PIXEL_KINDS, Feature
from leanplex.phenotype.sums import RING, Sums
from leanplex.progress import track
from leanplex.threads import in_parallel

# As large as most images' own tiles, so that no two threads decode the same one.
TILE = 1024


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
        listed = slide.markers(source.sheet)
    imputed = names.match(sorted(source.imputed), listed, source.image, any_dye=False).values()
    found = names.match(markers, [name for name in listed if name not in imputed], source.image)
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


def with_pixel_features(source: Source, cells: Cells, features: Sequence[Feature]) -> Cells:
    """Add those of `features` that the sample's image can give, as further columns."""
    wanted = [f for f in features if f.kind in PIXEL_KINDS and f.of in cells.markers]
    markers = list(dict.fromkeys(feature.of for feature in wanted))
    channels = channel_numbers(source, markers) if markers else {}
    if not channels:
        return cells
    wanted = [feature for feature in wanted if feature.of in channels]
    measured = measure(source, cells, channels, surround=any(f.kind == "surround" for f in wanted))
    added = np.array([getattr(measured, f.kind)[:, list(channels).index(f.of)] for f in wanted]).T
    # Where the tissue was lost, the pixels are as wrong as the table.
    added[np.isnan(cells.values([feature.of for feature in wanted]))] = np.nan
    return replace(
        cells,
        markers=(*cells.markers, *(feature.name for feature in wanted)),
        intensities=np.column_stack([cells.intensities, added]),
    )


def measure(
    source: Source, cells: Cells, channels: Mapping[str, int], *, surround: bool = True
) -> Pixels:
    """Read the slide a tile at a time. Every pixel counts once, so tile edges leave no trace."""
    ids = pd.Index(np.asarray(cells.ids))
    inside, squares, ring = np.zeros((3, len(cells), 3 + len(channels)))
    outside = np.zeros(3 + len(channels))
    with opened(source) as (slide, mask):

        def sums_at(corner: tuple[int, int]) -> Sums:
            top, left = corner
            height, width = min(TILE, slide.height - top), min(TILE, slide.width - left)
            wider = mask.read(top - RING, left - RING, height + 2 * RING, width + 2 * RING)
            y, x = np.ogrid[top : top + height, left : left + width]
            stains = (slide.read(top, left, height, width, [n])[0] for n in channels.values())
            return Sums.of(wider, chain([np.ones(1), x, y], stains), surround)

        corners = list(product(range(0, slide.height, TILE), range(0, slide.width, TILE)))
        for sums in in_parallel(sums_at, track(corners, f"Measuring {cells.sample}")):
            if not len(sums.labels):
                continue
            rows = ids.get_indexer(pd.Index(sums.labels))
            for total, part in (inside, sums.inside), (squares, sums.squares), (ring, sums.ring):
                total[rows[rows >= 0]] += part[rows >= 0]
            outside += sums.outside
    # The columns are sums of 1, of x, of y, and then of each channel.
    with np.errstate(invalid="ignore"):
        means = inside / inside[:, :1]
        require_own_mask(source, cells, means[:, 1:3])
        found = np.flatnonzero(inside[:, 0])
        require_agreement(source, cells.only(list(channels)), found, means[found, 3:])
        return Pixels(
            mean=means[:, 3:],
            total=(means * inside[:, :1])[:, 3:],
            surround=(ring / ring[:, :1])[:, 3:],
            texture=np.sqrt((squares / inside[:, :1] - means**2).clip(0))[:, 3:],
            background=outside[3:] / outside[0],
        )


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
