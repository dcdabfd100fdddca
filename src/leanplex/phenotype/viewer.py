"""One cell in its tissue, as a page draws it."""

import base64
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from leanplex.cells.ranks import positive_quantiles
from leanplex.cells.sample import Array, spaced_rows
from leanplex.io.images.slide import Mask, Slide
from leanplex.phenotype import pixels
from leanplex.phenotype.cohort import Cohort

CELLS_ACROSS = 10
REFERENCE_CELLS = 20_000
WIDEST_CROP = 640
MOST_NEIGHBOURS = 4000
# Pixels outshine cell means, and the page has room to dim or brighten this by as much again.
HEADROOM = 2


def plain(values: Array) -> list[Any]:
    """Numbers for JSON, which has no NaN."""
    rounded = np.round(values.astype(float), 5).astype(object)
    rounded[np.isnan(values)] = None
    return list(rounded.tolist())


class Viewer:
    """Display limits come from all samples, so that a negative cell never looks bright."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        share = max(REFERENCE_CELLS // len(cohort.samples), 200)
        excerpts = [cells.take(spaced_rows(len(cells), share)) for cells in cohort.samples]
        values = np.concatenate([cells.values(cohort.markers) for cells in excerpts])
        self.reference = np.nan_to_num(values)
        self.low = np.quantile(self.reference, 0.1, axis=0)
        high = np.nan_to_num(positive_quantiles(self.reference, 0.995), nan=1)
        self.span = np.maximum(high - self.low, 1e-9)
        self.spacing, self.channels = cache(self._spacing), cache(self._channels)
        self.files, self.current = ExitStack(), -1
        self.tissue: tuple[Slide, Mask]

    def _spacing(self, sample: int) -> float:
        """The usual distance between neighbours, in the unit of the positions."""
        cells = self.cohort.samples[sample].window(2000, np.random.default_rng(0))
        distances, _ = KDTree(cells.positions).query(cells.positions, min(len(cells), 4))
        return float(np.median(distances.reshape(len(cells), -1)[:, -1])) or 10.0

    def _channels(self, sample: int) -> dict[str, int]:
        return pixels.channel_numbers(self.cohort.sources[sample], self.cohort.markers)

    def close(self) -> None:
        self.files.close()
        self.current = -1

    def show(self, cell: int, markers: Sequence[str], zoom: float) -> dict[str, Any]:
        """The cell's profile, the cells around it, and their pixels if there is an image."""
        sample, row = self.cohort.locate(cell)
        cells = self.cohort.samples[sample]
        columns = [self.cohort.markers.index(marker) for marker in markers]
        own = cells.intensities[row, : len(self.cohort.markers)]
        view: dict[str, Any] = {
            "cell": cell,
            "sample": cells.sample,
            "id": str(np.asarray(cells.ids)[row]),
            "values": plain(own),
            "levels": plain((own - self.low) / self.span),
            "markers": list(markers),
            "around": [cell],
        }
        if cells.positions is None:
            return view
        side = CELLS_ACROSS * self.spacing(sample) / zoom
        corner = cells.positions[row] - side / 2
        if self.channels(sample):
            side = int(np.clip(side, 16, WIDEST_CROP))
            left, top = np.round(cells.positions[row] - side / 2).astype(int)
            view["image"] = self.crop(sample, np.asarray(cells.ids)[row], columns, left, top, side)
            # A position names the middle of a pixel.
            corner = np.array([left, top]) - 0.5
        x, y = cells.positions.T
        near = np.flatnonzero((x >= corner[0]) & (x < corner[0] + side))
        near = near[(y[near] >= corner[1]) & (y[near] < corner[1] + side)]
        near = np.union1d(near[spaced_rows(len(near), MOST_NEIGHBOURS)], [row])
        levels = (cells.intensities[near][:, columns] - self.low[columns]) / self.span[columns]
        return view | {
            "around": (near + self.cohort.starts[sample]).tolist(),
            "places": plain((cells.positions[near] - corner) / side),
            "colours": plain(levels),
            "radius": 0.42 * self.spacing(sample) / side,
        }

    def crop(
        self, sample: int, label: object, columns: Sequence[int], left: int, top: int, side: int
    ) -> dict[str, Any]:
        if sample != self.current:
            self.close()
            self.tissue = self.files.enter_context(pixels.opened(self.cohort.sources[sample]))
            self.current = sample
        (slide, mask), window = self.tissue, (int(top), int(left), side, side)
        planes = []
        for column in columns:
            channel = self.channels(sample).get(self.cohort.markers[column])
            plane = np.zeros((side, side)) if channel is None else slide.read(*window, [channel])[0]
            level = np.nan_to_num((plane - self.low[column]) / (self.span[column] * HEADROOM))
            planes.append(encoded(255 * np.sqrt(level.clip(0, 1))))
        return {
            "side": side,
            "headroom": HEADROOM,
            "planes": planes,
            "own": encoded(mask.read(*window) == label),
            "microns": slide.pixel_size,
        }


def encoded(plane: Array) -> str:
    return base64.b64encode(plane.astype(np.uint8).tobytes()).decode()
