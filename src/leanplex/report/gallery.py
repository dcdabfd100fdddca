"""Stained cells beside imputed ones."""

import numpy as np
import pandas as pd

from leanplex.cells.sample import spaced_rows
from leanplex.evaluation.similarity import CellImages
from leanplex.report.drawing import picture

MARKERS = 8
# The cells shown are those at these quantiles of their stain, so none is picked for its looks.
QUANTILES = (0.1, 0.5, 0.75, 0.9, 0.99)


def gallery(images: CellImages, scores: pd.DataFrame) -> str:
    """A row for each of a few markers, from the best SSIM to the worst."""
    ranked = scores["ssim"].dropna().sort_values(ascending=False).index
    markers = ranked[spaced_rows(len(ranked), MARKERS)]
    with picture(9, 0.3 + 0.85 * len(markers)) as drawn:
        grid = drawn.figure.subplots(len(markers), len(QUANTILES), squeeze=False)
        for row, marker in zip(grid, markers, strict=True):
            stained = images.stained[marker] * images.inside
            order = np.argsort(stained.sum(axis=(1, 2)) / images.inside.sum(axis=(1, 2)).clip(1))
            cells = order[(np.array(QUANTILES) * len(order)).astype(int)]
            for axes, cell in zip(row, cells, strict=True):
                pair = np.hstack([stained[cell], images.imputed[marker, cell]])
                outside = ~np.tile(images.inside[cell], 2)
                image = axes.imshow(np.ma.array(pair, mask=outside), "magma", vmin=0, vmax=1)
                axes.set(xticks=[], yticks=[], frame_on=False)
            row[0].set_ylabel(scores["marker_name"][marker], rotation=0, ha="right", va="center")
        for axes in grid[0]:
            axes.set_title("stained    imputed", fontsize=9)
        key = drawn.figure.colorbar(image, ax=grid, shrink=min(1, 2 / len(markers)))
        key.set_ticks([0, 1], labels=["dim", "bright"])
    return drawn.address
