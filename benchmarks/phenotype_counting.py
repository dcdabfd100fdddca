"""`phenotype analyte` and `phenotype compare`, beside the least that pandas must do for each.

The tables are simulated. Each time is that of a fresh process.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from datasets import report
from timing import LEANPLEX, timed
from workloads import write_cores

SIZES = {"1 core, 10,000 cells": (1, 10_000), "88 cores, 1,000,000 cells": (88, 1_000_000)}
ANALYTE = """
import pathlib, pandas as pd
files = pathlib.Path("cores").glob("core*.csv")
cells = pd.concat(pd.read_csv(f, usecols=["CellID", "KI67"]).assign(sample=f.stem) for f in files)
cells = cells.merge(pd.read_csv("CD20.csv").query("cell_type == 'B'"))
(cells["KI67"] > 1000).groupby(cells["sample"]).mean()
"""
COMPARE = """
import pandas as pd, sklearn.metrics
both = pd.read_csv("CD20.csv").merge(pd.read_csv("CD21.csv"), on=["sample", "CellID"])
sklearn.metrics.cohen_kappa_score(both["cell_type_x"], both["cell_type_y"])
"""
COMMANDS = {
    "analyte cores -o out --cell-types CD20.csv --type B --marker KI67 --threshold 1000": ANALYTE,
    "compare CD20.csv CD21.csv": COMPARE,
}


def measure(folder, cores, cells):
    files = write_cores(folder / "cores", cores, cells, 0).glob("core*.csv")
    table = pd.concat(
        pd.read_csv(file, usecols=["CellID", "CD20", "CD21"]).assign(sample=file.stem)
        for file in files
    )
    for marker in ("CD20", "CD21"):
        types = (table[marker].rank(pct=True) > 0.8).map({True: "B", False: "other"})
        labels = table[["sample", "CellID"]].assign(cell_type=types.to_numpy())
        labels.to_csv(folder / f"{marker}.csv", index=False)
    return pd.DataFrame(
        {
            (command.split()[0], by): timed(*words, cwd=folder)
            for command, peer in COMMANDS.items()
            for by, words in {
                "Leanplex": [*LEANPLEX, "phenotype", *command.split()],
                "pandas": [sys.executable, "-c", peer],
            }.items()
        }
    ).T


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        runs = {name: measure(Path(scratch, name), *size) for name, size in SIZES.items()}
    report("phenotype-counting", pd.concat(runs))
