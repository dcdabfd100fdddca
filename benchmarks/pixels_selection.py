"""The five selection methods across panel sizes, on unseen samples.

One any-panel table imputer scores every panel, so that only the choice differs. Name data sets
to run only those.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from datasets import report
from pixels_data import DATA, cropped, withheld_spearman

from leanplex.imputation.pixel.mae import MaeImputer
from leanplex.imputation.pixel.mevae import MevaeImputer
from leanplex.imputation.pixel.settings import Training
from leanplex.imputation.table.imputer import TableImputer
from leanplex.selection import METHODS
from leanplex.selection.problem import Evidence, Rules

SIZES = (3, 6, 9, 12, 15, 18)
RANDOM_DRAWS = 10
SCORED_CELLS = 4000
BRIEF_TRAINING = Training(steps=400)


def compare(data):
    split, pilot, new = cropped(data)
    markers = np.array(pilot[0].markers, dtype=object)
    keep = markers == split.keep
    rules = Rules(keep, np.zeros_like(keep), np.zeros((0, len(keep)), bool))
    evidence = Evidence(pilot, np.ones(len(markers)))
    judge = TableImputer(any_panel=True).fit(pilot, markers)
    views, truths = judge.excerpts(new, SCORED_CELLS)

    def score(panel, among):
        orders = [judge.estimate(part.showing(panel), markers[among]).order for part in views]
        return withheld_spearman([truth[:, among] for truth in truths], orders)

    advisers = {
        "greedy (mae)": MaeImputer(any_panel=True, training=BRIEF_TRAINING),
        "gradient": MevaeImputer(training=BRIEF_TRAINING),
    }
    panels, seconds = {}, {}
    for name in ("greedy", "greedy (mae)", "correlation", "subspace", "gradient", "random"):
        start = time.process_time()
        estimator = advisers[name].fit(pilot, markers) if name in advisers else None
        choosers = [
            METHODS[name.split()[0]](replace(evidence, estimator=estimator, seed=seed))
            for seed in range(RANDOM_DRAWS if name == "random" else 1)
        ]
        panels[name] = {size: [choose(rules, size) for choose in choosers] for size in SIZES}
        seconds[name] = time.process_time() - start
        print(name, round(seconds[name]), "s", flush=True)

    def shared(size):
        """The markers that no method but `random` stains."""
        return ~np.any([panels[name][size][0] for name in panels if name != "random"], axis=0)

    def table(among):
        means = {
            name: {k: np.mean([score(p, ~p & among(k)) for p in of_size[k]]) for k in SIZES}
            for name, of_size in panels.items()
        }
        return pd.DataFrame(means).T

    report(f"selection-{data}", table(lambda _: True).assign(seconds=pd.Series(seconds)))
    report(f"selection-shared-{data}", table(shared))


if __name__ == "__main__":
    for data in sys.argv[1:] or DATA:
        compare(data)
