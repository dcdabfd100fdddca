"""Leanplex beside its peers, on unseen samples, with the same correlation panel.

The 9-marker models are kept under results/ for trust.py. Name data sets to run only those.
"""

import sys

import pandas as pd
from datasets import ALWAYS_STAINED, RESULTS, report, splits
from peers import marker_scores, peer_predictions

import leanplex


def model_path(split):
    return RESULTS / "models" / f"{split.data}--{next(iter(split.pilot))}.leanplex"


def imputed(split, model):
    tables = leanplex.impute(split.stained(model.panel), model, all_markers=True, force=True).tables
    return [table[model.withheld].to_numpy() for table in tables.values()]


def leanplex_scores(split):
    panel = split.correlation_panel(9)
    model = leanplex.design(split.pilot, panel=panel, samples=split.samples).model
    model_path(split).parent.mkdir(parents=True, exist_ok=True)
    leanplex.save_model(model, model_path(split))
    return marker_scores(split, model.withheld, imputed(split, model)).mean()


def peer_scores(data):
    """Kept between runs, since they take most of the time and do not depend on Leanplex."""
    kept = RESULTS / f"peers-{data}.csv"
    if not kept.exists():
        scores = [
            marker_scores(split, split.withheld(panel), predictions).mean().rename(name)
            for split in splits(data)
            for panel in [split.correlation_panel(9)]
            for name, predictions in peer_predictions(split, panel)
        ]
        RESULTS.mkdir(exist_ok=True)
        pd.DataFrame(scores).groupby(level=0).mean().to_csv(kept)
    return pd.read_csv(kept, index_col=0)


def compare(data):
    peers = peer_scores(data)
    ours = pd.DataFrame(map(leanplex_scores, splits(data))).mean()
    columns = {
        "copy": peers.loc["copy (pilot)"],
        "LightGBM + neighbours": peers.loc["LightGBM + neighbours (pilot)"],
        "best peer": peers.max(),
        "Leanplex": ours,
        "lead": ours - peers.max(),
    }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    report("accuracy", pd.concat({data: compare(data) for data in sys.argv[1:] or ALWAYS_STAINED}))
