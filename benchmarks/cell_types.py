"""Cell types on mibi-tnbc's unseen patients: python benchmarks/cell_types.py [SIZE...]

Every second patient is in the pilot. A size of 0 leaves the size to `design`. The peer is a
logistic regression on the same panel.
"""

import sys
import time

import numpy as np
import pandas as pd
from datasets import folder, halves, report
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import leanplex

PEER_CELLS = 40_000


def peer(split, panel, truth):
    """Each new cell's type, from arcsinh levels that are standardised on the pilot."""
    seen, unseen = (
        pd.concat({name: table.set_index("CellID")[panel] for name, table in side.items()})
        for side in (split.pilot, split.new)
    )
    cofactor = seen[seen > 0].median() / 2
    seen, unseen = np.arcsinh(seen / cofactor), np.arcsinh(unseen / cofactor)
    centre, spread = seen.mean(), seen.std()
    seen = seen[seen.index.isin(truth.index)].sample(PEER_CELLS, random_state=0)
    model = LogisticRegression(max_iter=1000).fit((seen - centre) / spread, truth[seen.index])
    return pd.Series(model.predict((unseen - centre) / spread), unseen.index)


def shares_of(types):
    return types.groupby(level=0).value_counts(normalize=True).unstack(fill_value=0)


def spearmans(true, shares):
    """A type that is never called scores 0."""
    shares = shares.reindex_like(true).fillna(0)
    return true.rank().corrwith(shares.rank().loc[:, shares.nunique() > 1]).fillna(0)


def measure(split, truth, size):
    started = time.process_time()
    design = leanplex.design(
        split.pilot,
        size=size or None,
        keep=[split.keep],
        cell_types=truth.reset_index(),
        samples=split.samples,
        # The types are called from the stains, whichever imputer the markers have.
        imputer="linear",
    )
    seconds = time.process_time() - started
    print(f"{len(design.stain)} markers: {', '.join(design.stain)}")
    result = leanplex.impute(split.stained(design.stain), design.model, force=True)
    calls = result.cell_types.astype({"sample": str, "cell_type": str})
    calls = calls.fillna({"cell_type": "", "probability": 0}).set_index(["sample", "CellID"])
    true = truth[truth.index.isin(calls.index)]
    calls, linear = calls.loc[true.index], peer(split, design.stain, truth)[true.index]
    rows = result.shares.query("kind == 'cell_type'").pivot(index="sample", columns="name")
    abundance, types = shares_of(true), design.cell_type_grades.set_index("cell_type")
    table = types[["grade", "share_grade", "rescue"]].assign(
        pilot_f1=types["f1"],
        f1=f1_score(true, calls["cell_type"], labels=types.index, average=None),
        peer_f1=f1_score(true, linear, labels=types.index, average=None),
        spearman=spearmans(abundance, rows["share"].astype(float)),
        peer_spearman=spearmans(abundance, shares_of(linear)),
        coverage=((rows["low"] <= abundance) & (abundance <= rows["high"])).mean(),
    )
    report(f"cell-types-{size}", table)
    excess = calls["probability"] - (calls["cell_type"] == true)
    return table.mean(numeric_only=True).to_dict() | {
        "markers": len(design.stain),
        "calibration error": excess.groupby(calls["probability"] // 0.1).sum().abs().sum()
        / len(true),
        "design, CPU seconds": seconds,
    }


def main():
    split, path = halves("mibi-tnbc"), folder("mibi-tnbc") / "cell_types.csv.gz"
    truth = pd.read_csv(path, index_col=["sample", "CellID"])["cell_type"]
    truth = truth[truth != "Unlabelled"]
    sizes = list(map(int, sys.argv[1:])) or [9, 14]
    report("cell-types", pd.DataFrame({size: measure(split, truth, size) for size in sizes}))


if __name__ == "__main__":
    main()
