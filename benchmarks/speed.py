"""`design` at the paper's size, and `impute` beside two peers.

    python benchmarks/speed.py [design] [impute] [largest] [pixels]

One peer is pandas with a LightGBM model for each marker. The other, PyArrow, only reads the input
and writes the same tables. Each runs file to file as a fresh process. `largest` needs 25 GB of disk
under TMPDIR.
"""

import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import folder as real_data
from datasets import report
from lightgbm import LGBMRegressor
from peers import TRAINING_CELLS, with_surroundings
from pyarrow import csv, feather, parquet
from timing import LEANPLEX, timed
from workloads import BLANKS, PAPER_CELLS, PAPER_CORES, write_cores, write_wide

import leanplex

SEED = 11
PEER = """
import pathlib, pickle, sys, numpy, pandas
from peers import with_surroundings
new, saved, out = map(pathlib.Path, sys.argv[1:])
panel, boosters = pickle.loads(saved.read_bytes())
out.mkdir()
for path in new.glob("core*.csv"):
    table = pandas.read_csv(path)
    inputs = with_surroundings(table, numpy.log1p(table[panel].to_numpy()))
    imputed = {marker: numpy.expm1(booster.predict(inputs)) for marker, booster in boosters.items()}
    table.assign(**imputed).to_csv(out / path.name, index=False)
"""
DESIGN_PEER = """
import pathlib, sys, lightgbm, numpy, pandas
from peers import TRAINING_CELLS, with_surroundings
pilot, roles = pathlib.Path(sys.argv[1]), pandas.read_csv(sys.argv[2], index_col=0)["role"]
panel, withheld = roles.index[roles == "stain"], roles.index[roles != "stain"]
samples = pandas.read_csv(pilot / "samples.csv")
tables = [pandas.read_csv(pilot / f"{name}.csv") for name in samples["sample"]]
inputs = numpy.vstack([with_surroundings(t, numpy.log1p(t[panel].to_numpy())) for t in tables])
truth = numpy.log1p(pandas.concat(tables)[withheld].to_numpy())
folds = numpy.repeat(pandas.factorize(samples["patient"])[0] % 4, list(map(len, tables)))
for fold in range(5):
    rows = numpy.random.default_rng(0).permutation(numpy.flatnonzero(folds != fold))
    rows, held_out = rows[:TRAINING_CELLS], inputs[folds == fold]
    for column in truth.T:
        model = lightgbm.LGBMRegressor(verbose=-1).fit(inputs[rows], column[rows])
        if len(held_out):
            model.predict(held_out)
"""
FLOOR = """
import pathlib, sys
from pyarrow import csv, feather, parquet
new, ready, out = map(pathlib.Path, sys.argv[1:])
out.mkdir()
for path in new.glob("core*.csv"):
    table, added = csv.read_csv(path), feather.read_table(ready / path.name, memory_map=True)
    for name, column in zip(added.column_names, added.columns):
        table = table.append_column(name, column)
    csv.write_csv(table, out / path.name)
for path in ready.glob("*.parquet"):
    table = feather.read_table(path, memory_map=True)
    parquet.write_table(table, out / path.name, use_dictionary=False, compression="lz4")
"""
SIZES = {
    "impute": [(10**4, 1), (PAPER_CELLS, PAPER_CORES), (10**6, 1)],
    "largest": [(10**7, 1)],
}


def save_results(imputed, markers, ready):
    """What `impute` computed, in a form that takes no time to load."""
    ready.mkdir()
    only = csv.ConvertOptions(include_columns=markers)
    for path in imputed.glob("quantification/*"):
        table = csv.read_csv(path, convert_options=only)
        feather.write_feather(table, ready / path.name, compression="uncompressed")
    for path in imputed.glob("qc/*.parquet"):
        feather.write_feather(parquet.read_table(path), ready / path.name, "uncompressed")


def save_peer(pilot, model, path):
    tables = [pd.read_csv(table) for table in sorted(pilot.glob("core*.csv"))[:10]]
    inputs = np.concatenate([with_surroundings(t, np.log1p(t[model.panel].values)) for t in tables])
    rows = np.random.default_rng(0).permutation(len(inputs))[:TRAINING_CELLS]
    targets = np.log1p(pd.concat(tables)[model.withheld].iloc[rows])
    boosters = {
        marker: LGBMRegressor(verbose=-1, n_jobs=0).fit(inputs[rows], values).booster_
        for marker, values in targets.items()
    }
    path.write_bytes(pickle.dumps((model.panel, boosters)))


def time_design(folder):
    large, rows = write_cores(folder / "large", PAPER_CORES, PAPER_CELLS, SEED), {}
    runs = [
        ("design, 25 markers", large, PAPER_CELLS, PAPER_CORES),
        ("design --size=9, 25 markers", large, PAPER_CELLS, PAPER_CORES),
        ("design --size=9, 25 markers", write_cores(folder / "small", 8, 16_000, SEED), 16_000, 8),
    ]
    for markers in (150, 300):
        wide = write_wide(folder / f"wide{markers}.csv", markers, 1200, SEED)
        runs.append((f"design --size=9, {markers} markers", wide, 1200, 1))
    for number, (name, pilot, *counts) in enumerate(runs):
        command = *name.partition(",")[0].split(), pilot, "-o", folder / f"designed{number}"
        rows[name, *counts] = timed(*LEANPLEX, *command)
    peer = sys.executable, "-c", DESIGN_PEER, large, folder / "designed1/panel.csv"
    name = "LightGBM, four folds and a final fit"
    rows[name, PAPER_CELLS, PAPER_CORES] = timed(*peer, cwd=Path(__file__).parent)
    return rows


def time_impute(folder, sizes):
    # A larger pilot would give networks and trees of the same size.
    pilot, rows = write_cores(folder / "pilot", 10, TRAINING_CELLS, SEED), {}
    model = leanplex.design(pilot, folder / "design", size=9).model
    save_peer(pilot, model, folder / "peer")
    for cells, cores in sizes:
        work = folder / "work"
        new = write_cores(work / "new", cores, cells, SEED + 1, [*model.withheld, *BLANKS])
        ours = "impute", new, "--model", folder / "design/model.leanplex", "--all-markers"
        rows["impute", cells, cores] = timed(*LEANPLEX, *ours, "-o", work / "imputed")
        if cells <= 10**6:
            save_results(work / "imputed", model.withheld, work / "ready")
            floor = sys.executable, "-c", FLOOR, new, work / "ready", work / "floor"
            rows["PyArrow", cells, cores] = timed(*floor)
            theirs = sys.executable, "-c", PEER, new, folder / "peer", work / "peer"
            rows["LightGBM", cells, cores] = timed(*theirs, cwd=Path(__file__).parent)
        shutil.rmtree(work)
    return rows


def time_pixels(folder):
    """On a real CODEX core. It is its own pilot, which does no harm to a timing."""
    core, rows = real_data("codex-lymphoid"), {}
    for imputer in ("table", "mevae"):
        design = "design", core, "--size=9", f"--imputer={imputer}", "-o", folder / imputer
        rows[f"design --size=9, {imputer}", 6680, 1] = timed(*LEANPLEX, *design)
        model = folder / imputer / "model.leanplex"
        impute = "impute", core, "--model", model, "--all-markers", "--suffix=_i", "--overwrite"
        for images in ([], ["--images"]):
            name = f"{' '.join(['impute', *images])}, {imputer}"
            rows[name, 6680, 1] = timed(*LEANPLEX, *impute, *images, "-o", folder / "imputed")
    return rows


def main(folder, parts):
    rows = time_design(folder) if "design" in parts else {}
    rows |= time_pixels(folder) if "pixels" in parts else {}
    if sizes := [size for part in parts for size in SIZES.get(part, ())]:
        rows |= time_impute(folder, sizes)
    report("speed", pd.DataFrame(rows).T)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or ["design", "pixels", *SIZES])
