"""CPU seconds to read each format, and to write it with two more markers. The cells are simulated.

Run it as `PYTHONPATH=tests python benchmarks/formats.py`, for the tests' writers of each format.
"""

import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from exports import EXPORTS, MARKERS, STAINS, save, watershed

from leanplex.io.project.opening import open_project
from leanplex.io.tables.base import Edit

SIZES, IMAGES, REPEATS = (3_000, 300_000), 3, 3


def simulated(count):
    rng, cells = np.random.default_rng(0), count // IMAGES
    rows, columns = np.divmod(np.arange(cells), int(cells**0.5))
    images = (
        {"CellID": 1 + np.arange(cells)}
        | {marker: rng.lognormal(6, 1, cells) for marker in MARKERS}
        | {"x": 10 * columns + 3 * rng.random(cells), "y": 10 * rows + 3 * rng.random(cells)}
        | {"Area": rng.integers(40, 200, cells), "image": f"s{number}"}
        for number in range(IMAGES)
    )
    return pd.concat(map(pd.DataFrame, images), ignore_index=True).round(3)


def mcquant(cells, folder):
    for image, own in cells.rename(columns={"x": "X_centroid", "y": "Y_centroid"}).groupby("image"):
        save(own.drop(columns="image"), folder / f"{image}.csv")
    return folder


def read_and_write(given, out):
    start = process_time()
    read = {source: source.read(source.find(STAINS)) for source in open_project(given).sources}
    middle = process_time()
    for source, parts in read.items():
        table, values = source.table, np.linspace(0, 1, sum(len(part.rows) for part in parts))
        added = {table.columns.column_for(marker): values.astype(np.float32) for marker in "AB"}
        table.write(out / source.path.name, Edit([*table.header, *added], added=added))
    return middle - start, process_time() - middle


def measured(write, cells):
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name, "in"), Path(name, "quantification")
        folder.mkdir(), out.mkdir()
        given = write(cells, folder)
        size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        read, written = np.min([read_and_write(given, out) for _ in range(REPEATS)], axis=0)
    return {"format": write.__name__, "MB": size / 1e6, "read": read, "write": written}


if __name__ == "__main__":
    writers = [mcquant, *(e.write for e in EXPORTS if not e.columns and e.write is not watershed)]
    for count in SIZES:
        cells = simulated(count)
        table = pd.DataFrame(measured(write, cells) for write in writers)
        print(f"{count:,} cells\n{table.to_string(index=False, float_format='%.2f')}\n")
