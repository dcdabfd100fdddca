"""Which selection method's panel does best on unseen samples.

Each panel gets its own `table` imputer, trained on the whole pilot.
"""

import sys
import time

import numpy as np
import pandas as pd
from datasets import ALWAYS_STAINED, report, splits
from peers import marker_scores

from leanplex.cells.sample import Cells
from leanplex.imputation import IMPUTERS
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.selection import METHODS
from leanplex.selection.problem import Evidence, Rules

COMPARED = ("greedy", "correlation", "subspace")
SIZE = 9


def free(keep):
    return Rules(keep, np.zeros_like(keep), np.zeros((0, len(keep)), bool))


def compare(split, imputer_name):
    pilot, new = (read_pilot(open_project(tables)).samples for tables in (split.pilot, split.new))
    markers = np.array(split.markers)
    evidence, scores = Evidence(pilot, np.ones(len(markers))), {}
    for method in COMPARED:
        panel = markers[METHODS[method](evidence)(free(markers == split.keep), SIZE)].tolist()
        imputer, withheld = IMPUTERS[imputer_name]().fit(pilot, panel), split.withheld(panel)
        predictions = [imputer.impute(imputer.view(cells), withheld) for cells in new]
        scores[method] = marker_scores(split, withheld, predictions)["within"]
    scores = pd.DataFrame(scores)
    shared = scores[["greedy", "correlation"]].dropna().mean().add_suffix(", both withhold")
    return pd.concat([scores.mean(), shared])


def solving_times():
    """CPU seconds for one panel of 60 simulated markers."""
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(5000, 12)) @ rng.normal(size=(12, 60)) / 3 + rng.normal(size=(5000, 60))
    evidence = Evidence([Cells("", tuple(map(str, range(60))), np.exp(logs))], np.ones(60))
    times = {}
    for method in COMPARED:
        for size in (9, 18, 30):
            start = time.process_time()
            METHODS[method](evidence)(free(np.arange(60) == 0), size)
            times[method, size] = time.process_time() - start
    return pd.Series(times).unstack()


if __name__ == "__main__":
    imputer_name = sys.argv[1] if sys.argv[1:] else "table"
    report("solving", solving_times())
    rows = {
        data: pd.DataFrame([compare(split, imputer_name) for split in splits(data)]).mean()
        for data in ALWAYS_STAINED
    }
    table = pd.DataFrame(rows).T
    report("selection", pd.concat([table, table.mean().to_frame("mean").T]))
