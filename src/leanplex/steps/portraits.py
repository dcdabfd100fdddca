"""Set a few cells' imputed pictures beside their stained ones, for `design` and `evaluate`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.cells.scaling import relative_gains
from leanplex.evaluation.likeness import SSIM_WINDOW, Likeness, Portraits
from leanplex.imputation.base import Imputer
from leanplex.imputation.painting import Painter
from leanplex.imputation.pixel import tickets
from leanplex.io.cropping import Cropper, channels_of, open_pixels
from leanplex.io.source import Source

CELLS, SAMPLES = 400, 16


def likeness_of(
    imputer: Imputer, samples: Sequence[Cells], markers: Sequence[str], cropper: Cropper
) -> Likeness | None:
    """`samples` are fully stained, and have their crops. None if the imputer draws no cells."""
    if not imputer.crop_side or not markers:
        return None
    return Likeness.of(portraits_of(imputer, samples, markers, cropper), markers)


def portraits_of(
    imputer: Imputer, samples: Sequence[Cells], markers: Sequence[str], cropper: Cropper
) -> list[Portraits]:
    chosen = [samples[number] for number in spaced_rows(len(samples), SAMPLES)]
    return [
        portray(imputer, cells, markers, cropper.source_of(cells), CELLS // len(chosen))
        for cells in chosen
    ]


def portray(
    imputer: Imputer, cells: Cells, markers: Sequence[str], source: Source, most: int
) -> Portraits:
    views, truth, ids = imputer.view(cells), cells.values(markers), np.asarray(cells.ids)
    values = imputer.impute(views, markers)
    # A slide's own gain cannot be predicted, and is no part of what a cell looks like.
    paint = Painter(imputer, views, ids, markers, values * relative_gains(truth, values))
    side = max(int(np.ceil(tickets(cells)["cache"][0].frame.window)), SSIM_WINDOW)
    rows = spaced_rows(len(cells), most)
    stained, imputed = np.zeros((2, len(markers), len(rows), side, side), np.float32)
    inside, places = np.zeros((len(rows), side, side), bool), pd.Index(ids[rows])
    panel = [marker for marker in imputer.panel if marker in cells.markers]
    with open_pixels(source, cells.only(panel)) as (segmented, _):
        channels = channels_of(source, segmented.slide, markers)
        held, planes = np.isin(markers, list(channels)), list(channels.values())
        stretch = segmented.stretch(planes)
        segmented.keep(ids[rows], source.table.name)
        for pixels in segmented.cells([], "Comparing"):
            corners = np.rint(pixels.centroids - (side - 1) / 2).astype(int)
            slots = places.get_indexer(pd.Index(pixels.ids))
            for slot, (top, left) in zip(slots, corners.T.tolist(), strict=True):
                window = segmented.slide.read(top, left, side, side, planes)
                stained[held, slot] = stretch(window.reshape(-1, side**2)).reshape(window.shape)
            y, x = np.stack([pixels.y, pixels.x]) - pixels.to_pixels(corners)
            shown = (np.minimum(y, x) >= 0) & (np.maximum(y, x) < side)
            where = pixels.to_pixels(slots)[shown], y[shown], x[shown]
            inside[where] = True
            imputed[np.flatnonzero(held)[:, None], *where] = stretch(paint(pixels)[held][:, shown])
    known: Array = ~np.isnan(truth[rows].T) & held[:, None]
    return Portraits(cells.sample, stained, imputed, inside, known)
