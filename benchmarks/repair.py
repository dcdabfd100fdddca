"""Repair beside scikit-learn's imputers, with patches of late rounds knocked out of real CyCIF.

The loss is simulated: every channel of a lost round falls to between 2 and 25% of its value.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from datasets import folder, report
from sklearn.impute import IterativeImputer, KNNImputer

import leanplex

SAMPLES = {
    "cycif-lymphoid A": ("cycif-lymphoid", "A.csv"),
    "cycif-lymphoid B": ("cycif-lymphoid", "B.csv"),
    "exemplar-001": ("exemplar-001", "exemplar-001--unmicst_cell.csv"),
}
PATCHES, PATCH_SHARE = 5, 0.02
LARGE = 100_000


def knocked_out(table, rounds, rng):
    """The damaged table, and which of its values were knocked out."""
    places = table.filter(regex="^[XY]_").to_numpy()
    lost = pd.DataFrame(False, table.index, rounds.index)
    for centre in rng.choice(places, PATCHES):
        patch = np.argsort(np.hypot(*(places - centre).T))[: int(PATCH_SHARE * len(table))]
        first = rng.integers(int(rounds.max() * 2 / 3) + 1, rounds.max() + 1)
        lost.iloc[patch, (rounds >= first).to_numpy()] = True
    remains = np.where(lost, rng.uniform(0.02, 0.25, (len(table), 1)), 1)
    return table.assign(**(table[rounds.index] * remains)), lost


def enlarged(table, channels, rng):
    """Noisy copies side by side. They serve for timing only, since each cell has many twins."""
    x = table.filter(regex="^X_").columns[0]
    copies = [
        table.assign(
            **table[channels] * rng.lognormal(0, 0.05, table[channels].shape),
            **{x: table[x] + number * np.ptp(table[x])},
        )
        for number in range(LARGE // len(table) + 1)
    ]
    return pd.concat(copies, ignore_index=True)[:LARGE].assign(CellID=np.arange(LARGE) + 1)


def compare(data, name, seed, large=False):
    sheet = pd.read_csv(folder(data) / "markers.csv")
    rounds = sheet.set_index("marker_name")["cycle_number"].rank(method="dense").astype(int)
    table = pd.read_csv(folder(data) / "quantification" / name)
    # The samples have real losses, whose truth is unknown: drop cells that have faded at all.
    ratios = np.log1p(table.filter(like="DNA")).sub(
        np.log1p(table.filter(like="DNA").iloc[:, 0]), axis=0
    )
    table = table[(ratios - ratios.median()).min(axis=1) > -0.5].reset_index(drop=True)
    rng = np.random.default_rng(seed)
    table = enlarged(table, rounds.index, rng) if large else table
    damaged, lost = knocked_out(table, rounds, rng)
    lost = lost.loc[:, ~lost.columns.str.startswith("DNA")]
    truth = np.log1p(table[lost.columns])

    def scored(logs, start):
        errors = ((logs - truth) / truth.std()).to_numpy()[lost]
        return {
            "mean error": np.abs(errors).mean(),
            "RMS error": np.sqrt(np.mean(errors**2)),
            "CPU seconds": time.process_time() - start,
        }

    start = time.process_time()
    result = leanplex.repair({"sample": damaged}, markers=sheet, all_markers=True)
    repairs = result.repairs["sample"]
    rows = {"Leanplex": scored(np.log1p(result.tables["sample"][lost.columns]), start)}
    found, hit = set(repairs["CellID"]), set(table["CellID"][lost.any(axis=1)])
    true = table.set_index("CellID").stack()[
        list(zip(repairs["CellID"], repairs["marker_name"], strict=True))
    ]
    rows["Leanplex"] |= {
        "recall": len(found & hit) / len(hit),
        "precision": len(found & hit) / len(found),
        "coverage": np.mean(
            (repairs["low"] <= true.to_numpy()) & (true.to_numpy() <= repairs["high"])
        ),
    }
    # The peers are told which values are lost.
    known = truth.mask(lost).assign(DNA=np.log1p(table[rounds.index[0]]))
    for peer in (KNNImputer(), IterativeImputer(random_state=0)):
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            filled = peer.fit_transform((known - known.mean()) / known.std())
        logs = pd.DataFrame(filled, columns=known.columns) * known.std() + known.mean()
        rows[type(peer).__name__] = scored(logs[lost.columns], start)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, nargs="?", default=1)
    parser.add_argument("--large", action="store_true", help=f"time {LARGE:,} cells, in minutes")
    asked = parser.parse_args()
    if asked.large:
        names = "cycif-lymphoid A", "exemplar-001"
        seconds = {n: compare(*SAMPLES[n], asked.seed, large=True)["CPU seconds"] for n in names}
        report("repair-large", pd.DataFrame(seconds).T)
    else:
        runs = {name: compare(*files, asked.seed) for name, files in SAMPLES.items()}
        report("repair", pd.concat(runs))
