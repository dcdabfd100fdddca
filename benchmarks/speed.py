"""`design` at the paper's size, and `impute` beside pandas with one LightGBM model a marker.

Each runs file to file as a fresh process. The largest table needs 25 GB of disk under TMPDIR.
"""

import pickle
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import report
from lightgbm import LGBMRegressor
from peers import TRAINING_CELLS, with_surroundings
from timing import LEANPLEX, timed
from workloads import BLANKS, PAPER_CELLS, PAPER_CORES, write_cores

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


def main(folder):
    pilot, rows = write_cores(folder / "pilot", PAPER_CORES, PAPER_CELLS, SEED), {}
    for options in ([], ["--size=9"]):
        command = *LEANPLEX, "design", pilot, *options, "-o", folder / "design"
        rows[" ".join(["design", *options]), PAPER_CELLS, PAPER_CORES] = timed(*command)
    model = leanplex.load_model(saved := folder / "design/model.leanplex")
    save_peer(pilot, model, folder / "peer")
    for cells, cores in ((10**4, 1), (PAPER_CELLS, PAPER_CORES), (10**6, 1), (10**7, 1)):
        work = folder / "work"
        new = write_cores(work / "new", cores, cells, SEED + 1, [*model.withheld, *BLANKS])
        ours = "impute", new, "--model", saved, "--all-markers", "-o", work / "imputed"
        rows["impute", cells, cores] = timed(*LEANPLEX, *ours)
        if cells <= 10**6:
            theirs = sys.executable, "-c", PEER, new, folder / "peer", work / "peer"
            rows["LightGBM", cells, cores] = timed(*theirs, cwd=Path(__file__).parent)
        shutil.rmtree(work)
    report("speed", pd.DataFrame(rows).T)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
