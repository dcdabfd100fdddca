"""Set a few cells' imputed pictures beside their stained ones, for `design` and `evaluate`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.cells.scaling import relative_gains
from leanplex.evaluation.similarity import SSIM_WINDOW, CellImages, Similarity
from leanplex.imputation.base import Imputer
from leanplex.imputation.pixel.base import crop_index
from leanplex.imputation.pixel.painting import Painter
from leanplex.io.images.cropping import Cropper, channels_of, open_pixels
from leanplex.io.project.source import Source

CELLS, SAMPLES = 400, 16


def similarity_of(
    imputer: Imputer, samples: Sequence[Cells], markers: Sequence[str], cropper: Cropper
) -> Similarity | None:
    """`samples` are fully stained, and have their crops. None if the imputer draws no cells."""
    if not imputer.needs_pixels or not markers:
        return None
    return Similarity.of(cell_images_of(imputer, samples, markers, cropper), markers)


def cell_images_of(
    imputer: Imputer, samples: Sequence[Cells], markers: Sequence[str], cropper: Cropper
) -> list[CellImages]:
    chosen = [samples[number] for number in spaced_rows(len(samples), SAMPLES)]
    return [
        draw_cells(imputer, cells, markers, cropper.source_of(cells), CELLS // len(chosen))
        for cells in chosen
    ]


def draw_cells(
    imputer: Imputer, cells: Cells, markers: Sequence[str], source: Source, most: int
) -> CellImages:
    views, truth, ids = imputer.view(cells), cells.values(markers), np.asarray(cells.ids)
    values = imputer.impute(views, markers)
    # A slide's own gain cannot be predicted, and is no part of what a cell looks like.
    paint = Painter(imputer, views, ids, markers, values * relative_gains(truth, values))
    side = max(int(np.ceil(crop_index(cells)["cache"][0].frame.window)), SSIM_WINDOW)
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
    return CellImages(cells.sample, stained, imputed, inside, known)
