"""Measuring and cropping against regionprops loops, reading against zarr, and memory.

Give `speed`, `reading` or `memory` to run only that. The whole slide is simulated.
"""

import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import tifffile
import zarr
from datasets import folder, report
from skimage.measure import regionprops
from skimage.transform import rotate

from leanplex.io.images.segmented import open_segmented
from leanplex.io.images.slide import Slide
from leanplex.memory import Scratch

SIDE, CHANNELS, TILE, SPACING = 20_000, 12, 1024, 28
PROPERTIES = [
    *("label", "intensity_mean", "centroid", "area", "axis_major_length", "axis_minor_length"),
    *("eccentricity", "solidity", "extent", "orientation"),
]


def loop_measure(image, mask):
    """One loop for all channels, which is faster than mcquant's loop for each."""
    cells = regionprops(tifffile.imread(mask), np.moveaxis(tifffile.imread(image), 0, -1))
    return [[cell[name] for name in PROPERTIES] for cell in cells]


def loop_crop(image, mask, side=32):
    pixels, labels = np.moveaxis(tifffile.imread(image), 0, -1), tifffile.imread(mask)
    low, high = np.percentile(pixels[labels > 0], [1, 99], axis=0).astype("f")
    margins = [(side // 2, side // 2)] * 2
    pixels, padded = np.pad(pixels, [*margins, (0, 0)]), np.pad(labels, margins)
    with tempfile.TemporaryFile() as cache:
        for cell in regionprops(labels):
            window = tuple(slice(int(place), int(place) + side) for place in cell.centroid)
            crop = ((pixels[window] - low) / (high - low + 1e-6)).clip(0, 1)
            crop *= (padded[window] == cell.label)[..., None]
            cache.write(
                (255 * rotate(crop, -np.degrees(cell.orientation))).astype(np.uint8).tobytes()
            )


def measure(image, mask):
    with open_segmented(image, mask) as segmented:
        return segmented.table([f"M{n}" for n in range(segmented.slide.channels)])


def crop(image, mask, side=16):
    with open_segmented(image, mask) as segmented:
        channels = {f"M{n}": n for n in range(segmented.slide.channels)}
        return segmented.crop(channels, segmented.areas.index.to_numpy(), side, Scratch())


def seconds(function, *arguments):
    """Wall time and CPU time, each the least of three runs."""
    runs = []
    for _ in range(3):
        start = np.array([time.perf_counter(), time.process_time()])
        function(*arguments)
        runs.append([time.perf_counter(), time.process_time()] - start)
    return np.min(runs, axis=0)


def speed():
    root = folder("codex-lymphoid")
    files = root / "registration/core.ome.tif", root / "segmentation/published-core/cell.tif"
    looped = seconds(loop_crop, *files)
    rows = {
        "measure": (seconds(loop_measure, *files), seconds(measure, *files)),
        "crop to 16": (looped, seconds(crop, *files)),
        "crop to 32": (looped, seconds(crop, *files, 32)),
    }
    for clock, name in enumerate(["wall", "cpu"]):
        table = pd.DataFrame(np.array([*rows.values()])[..., clock], rows, ["loop s", "Leanplex s"])
        report(f"pixels-speed-{name}", table.assign(times=table["loop s"] / table["Leanplex s"]))


def reading():
    """The windows that the commands read: the whole image in parts, and cells' surroundings."""

    def with_zarr(path, windows):
        with tifffile.imread(path, aszarr=True, level=0) as store:
            pixels = zarr.open(store, mode="r")
            for top, left, height, width in windows:
                pixels[:9, top : top + height, left : left + width]

    def with_leanplex(path, windows):
        with Slide(path) as slide:
            for window in windows:
                slide.read(*window, range(9))

    pixels = tifffile.imread(folder("codex-lymphoid") / "registration/core.ome.tif")[:9]
    corners = np.random.default_rng(0).integers(min(pixels.shape[1:]) - 32, size=(40, 2))
    layouts = {"raw tiles": {"tile": (1024, 1024)}, "raw strips": {}}
    layouts["zlib tiles"] = {"tile": (1024, 1024), "compression": "zlib"}
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        for layout, options in layouts.items():
            tifffile.imwrite(path := Path(scratch, "a.ome.tif"), pixels, **options)
            with Slide(path) as slide:
                tasks = {"whole image": slide.windows()}
            tasks["40 cells"] = [(top, left, 32, 32) for top, left in corners.tolist()]
            for task, windows in tasks.items():
                readers = with_zarr, with_leanplex
                rows[f"{task}, {layout}"] = [seconds(read, path, windows)[1] for read in readers]
    table = pd.DataFrame(rows, ["zarr CPU s", "Leanplex CPU s"]).T
    report("pixels-reading", table.assign(times=table["zarr CPU s"] / table["Leanplex CPU s"]))


def write_slide(image, mask):
    """Round cells on a grid that does not line up with the tiles, on a ramp of brightness."""
    corners = list(product(range(0, SIDE, TILE), repeat=2))

    def labels(top, left):
        (row, y), (column, x) = (np.divmod(np.arange(n, n + TILE), SPACING) for n in (top, left))
        inside = (y[:, None] - 14) ** 2 + (x - 14) ** 2 < 100
        return (inside * (row[:, None] * SIDE + column + 1)).astype(np.int32)

    ramp = np.add.outer(np.arange(TILE), np.arange(TILE)).astype(np.uint16)
    options = {"tile": (TILE, TILE), "compression": "zstd", "photometric": "minisblack"}
    encoded = [imagecodecs.zstd_encode(ramp * (channel + 1)) for channel in range(CHANNELS)]
    tiles = (tile for tile in encoded for _ in corners)
    tifffile.imwrite(image, tiles, shape=(CHANNELS, SIDE, SIDE), dtype="u2", **options)
    tiles = (labels(*corner) for corner in corners)
    tifffile.imwrite(mask, tiles, shape=(SIDE, SIDE), dtype="i4", **options)


def memory():
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "image.tif"), Path(scratch, "mask.tif")
        write_slide(*files)
        subprocess.run([sys.executable, __file__, "whole-slide", *files], check=True)


def whole_slide(image, mask):
    cells = len(crop(image, mask))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row = {"cells": cells, "CPU s": time.process_time(), "peak GB": peak}
    report("pixels-memory", pd.DataFrame([row]))


if __name__ == "__main__":
    if sys.argv[1:2] == ["whole-slide"]:
        whole_slide(*sys.argv[2:])
    else:
        for part in sys.argv[1:] or ("speed", "reading", "memory"):
            {"speed": speed, "reading": reading, "memory": memory}[part]()
