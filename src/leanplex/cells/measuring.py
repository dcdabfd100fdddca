"""mcquant's columns, for many cells at once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex.cells.pixels import CellPixels
from leanplex.cells.sample import Array
from leanplex.cells.views import SHAPES

OWN_COLUMNS = ("CellID", "X_centroid", "Y_centroid", *SHAPES, "Orientation")


def measure(cells: CellPixels, markers: Sequence[str]) -> pd.DataFrame:
    yy, yx, xx = cells.moments
    gap = np.hypot((yy - xx) / 2, yx)
    major, minor = (yy + xx) / 2 + gap, np.maximum((yy + xx) / 2 - gap, 0)
    height, width = (
        np.maximum.reduceat(place, cells.starts) - np.minimum.reduceat(place, cells.starts) + 1
        for place in (cells.y, cells.x)
    )
    shapes = [
        *cells.centroids[::-1],
        cells.areas,
        4 * np.sqrt(major),
        4 * np.sqrt(minor),
        np.sqrt(2 * gap / np.where(major > 0, major, 1)),
        cells.areas / convex_areas(cells, height),
        cells.areas / (height * width),
        orientations(cells),
    ]
    columns = [cells.ids, *cells.means(cells.values), *shapes]
    names = [OWN_COLUMNS[0], *markers, *OWN_COLUMNS[1:]]
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def orientations(cells: CellPixels) -> Array:
    """Rounding decides the sign of a symmetric cell's angle, so those are summed as in mcquant."""
    angles, (yy, yx, xx) = cells.orientations, cells.moments
    for cell in np.flatnonzero((yy == xx) | ((yx == 0) & (yy < xx))):
        own = slice(cells.starts[cell], cells.starts[cell] + cells.areas[cell])
        y, x = (place[own] - place[own].min() for place in (cells.y, cells.x))
        shape = np.zeros((y.max() + 1, x.max() + 1))
        shape[y, x] = 1
        rows, columns = (
            np.vander(np.arange(place.max() + 1) - place.mean(), 4, True) for place in (y, x)
        )
        central = np.dot(np.dot(shape.T, rows).T, columns)
        central /= len(y)
        gap, tied = central[2, 0] - central[0, 2], -np.pi / 4 if central[1, 1] > 0 else np.pi / 4
        angles[cell] = np.arctan2(2 * central[1, 1], gap) / 2 if gap else tied
    return angles


def convex_areas(cells: CellPixels, heights: Array) -> Array:
    """The pixels in the hull of the midpoints of a cell's pixel edges, as in scikit-image."""
    if not len(heights):
        return heights
    # The cells are stacked on one axis of rows, with a spare row after each.
    tops = np.cumsum(heights + 1) - heights - 1
    rows = cells.y + cells.to_pixels(tops - cells.y[cells.starts])
    first = np.flatnonzero(np.diff(rows, prepend=-1))
    last = np.r_[first[1:], len(rows)] - 1
    left, right = (
        hull_edge(cells.labels[first], rows[first], columns)
        for columns in (cells.x[first], -cells.x[last])
    )
    widths = 1 - right - left
    widths[tops[1:] - 1] = 0
    return np.asarray(np.add.reduceat(widths, tops))


def hull_edge(labels: Array, rows: Array, columns: Array) -> Array:
    """The least column inside the hull on every row, from the least of each row that has pixels."""
    y = (rows[:, None] + [-0.5, 0, 0.5]).ravel()
    x = (columns[:, None] + [0, -0.5, 0]).ravel()
    distinct = np.flatnonzero(np.diff(y, prepend=-1))
    y, x, labels = y[distinct], np.minimum.reduceat(x, distinct), labels.repeat(3)[distinct]
    while True:
        rise, run = np.diff(x), np.diff(y)
        dents = (rise[:-1] * run[1:] >= rise[1:] * run[:-1]) & (labels[:-2] == labels[2:])
        if not dents.any():
            return np.asarray(np.ceil(np.interp(np.arange(rows[-1] + 1), y, x) - 1e-7))
        corners = np.r_[True, ~dents, True]
        y, x, labels = y[corners], x[corners], labels[corners]
