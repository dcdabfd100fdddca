"""Tables of any size, for timing. They are simulated: noisy copies of real CyCIF tissue.

Each has the paper's 25 markers in nine rounds, with the nuclear repeats, blanks and lost cells.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
from datasets import OLDER_POSITIONS, folder
from peers import SHAPES
from pyarrow import csv

from leanplex.io.project.opening import open_project

ROUNDS, CHANNELS_PER_ROUND = 9, 4
BLANKS = ("BG1", "BG2", "BG3")
PAPER_CELLS, PAPER_CORES = 737_653, 88


def originals():
    sources = open_project(folder("cycif-lymphoid")).sources
    return [pd.read_csv(source.path).rename(columns=OLDER_POSITIONS) for source in sources]


def tiles(original, cells, rng):
    """Copies of a real table, laid out as a square, with one gain for each channel."""
    channels = original.iloc[:, 1 : 1 + ROUNDS * CHANNELS_PER_ROUND]
    form = original[["X_centroid", "Y_centroid", *SHAPES]]
    gains = rng.lognormal(0, 0.15, channels.shape[1])
    starts = range(0, cells, len(original))
    for number, start in enumerate(starts):
        row, column = divmod(number, int(np.ceil(len(starts) ** 0.5)))
        moved = form.assign(
            X_centroid=form["X_centroid"] + column * np.ptp(form["X_centroid"]),
            Y_centroid=form["Y_centroid"] + row * np.ptp(form["Y_centroid"]),
        )
        tile = (channels * gains * rng.lognormal(0, 0.05, channels.shape)).join(moved)
        tile.insert(0, "CellID", start + 1 + np.arange(len(tile)))
        yield tile[: cells - start]


def write_table(path, original, cells, rng, without=()):
    with path.open("wb") as file:
        for number, tile in enumerate(tiles(original, cells, rng)):
            options = csv.WriteOptions(include_header=not number, quoting_header="none")
            csv.write_csv(pa.table(tile.drop(columns=list(without))), file, options)
    return path


def write_wide(path, markers, cells, seed):
    """One table of many markers, simulated from 12 cell types and 6 gradients."""
    rng = np.random.default_rng(seed)
    causes = np.c_[2 * np.eye(12)[rng.integers(12, size=cells)], rng.normal(0, 0.5, (cells, 6))]
    effects = rng.normal(0, 0.6, (18, markers)) * (rng.random((18, markers)) < 0.25)
    values = np.exp(causes @ effects + rng.normal(5, 0.35, (cells, markers)))
    table = pd.DataFrame(
        np.c_[values, rng.uniform(0, 500, (cells, 2))],
        pd.RangeIndex(1, cells + 1, name="CellID"),
        ["DNA1", *(f"M{number}" for number in range(1, markers)), "X_centroid", "Y_centroid"],
    )
    table.to_csv(path)
    return path


def write_cores(path, cores, cells, seed, without=()):
    """A folder of tables with `cells` in all, two cores a patient."""
    path.mkdir(parents=True)
    rng, real = np.random.default_rng(seed), originals()
    sizes = np.diff(np.linspace(0, cells, cores + 1).astype(int))
    for core, size in enumerate(sizes):
        write_table(path / f"core{core}.csv", real[core % 2], size, rng, without)
    samples = [(f"core{core}", f"patient{core // 2}") for core in range(cores)]
    pd.DataFrame(samples, columns=["sample", "patient"]).to_csv(path / "samples.csv", index=False)
    return path
