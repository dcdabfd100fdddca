"""`leanplex impute`, file to file, beside pandas with one LightGBM model a marker.

Both run as fresh processes from saved models. The large table repeats a real slide side by side.
Run accuracy.py first.
"""

import pickle
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import model_path
from datasets import report, splits
from lightgbm import LGBMRegressor
from peers import with_surroundings

import leanplex

PEER = """
import pickle, sys, numpy, pandas
from peers import with_surroundings
panel, boosters = pickle.load(open(sys.argv[2], "rb"))
table = pandas.read_csv(sys.argv[1])
inputs = with_surroundings(table, numpy.log1p(table[panel].to_numpy()))
imputed = {marker: numpy.expm1(booster.predict(inputs)) for marker, booster in boosters.items()}
table.assign(**imputed).to_csv(sys.argv[3], index=False)
"""


def seconds(*arguments):
    """Wall and CPU time of one Python process."""

    def clocks():
        return np.array(
            [time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])]
        )

    start = clocks()
    subprocess.run(
        [sys.executable, *arguments], cwd=Path(__file__).parent, check=True, capture_output=True
    )
    return dict(zip(("wall", "CPU"), clocks() - start, strict=True))


def compare(folder, copies):
    split = splits("cycif-two-slides")[0]
    model = leanplex.load_model(model_path(split))
    (pilot,), (new,) = split.pilot.values(), split.stained(model.panel).values()
    inputs = with_surroundings(pilot, np.log1p(pilot[model.panel].to_numpy()))
    boosters = {
        m: LGBMRegressor(verbose=-1, n_jobs=0).fit(inputs, np.log1p(pilot[m])).booster_
        for m in model.withheld
    }
    (folder / "peer").write_bytes(pickle.dumps((model.panel, boosters)))
    rows, table = {}, folder / "new.csv"
    for count in copies:
        width = 1.1 * np.ptp(new["X_centroid"])
        cells = pd.concat(
            [new.assign(X_centroid=new["X_centroid"] + n * width) for n in range(count)]
        )
        cells.assign(CellID=np.arange(len(cells)) + 1).to_csv(table, index=False)
        ours = "impute", table, "--model", model_path(split), "--all-markers", "-o", folder / "out"
        rows[len(cells), "Leanplex"] = seconds("-m", "leanplex", *ours)
        rows[len(cells), "LightGBM"] = seconds(
            "-c", PEER, table, folder / "peer", folder / "peer.csv"
        )
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report("speed", compare(Path(folder), list(map(int, sys.argv[1:])) or [1, 100]))
