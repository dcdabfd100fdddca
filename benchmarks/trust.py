"""Whether intervals and imputed columns hold on unseen samples. Run accuracy.py first."""

import numpy as np
import pandas as pd
from accuracy import model_path
from datasets import ALWAYS_STAINED, folder, report, splits

import leanplex

# A cell type, and the marker that defines it.
REMOVED = {
    "mibi-tnbc": {"B": "CD20", "CD8_T": "CD8", "Macrophage": "CD68", "Tumor": "Pan-Keratin"},
    "cycif-lymphoid": {"B cells": "CD20", "CD8 T cells": "CD8A", "ASMA+ cells": "ASMA"},
}


def impute(tables, model):
    return leanplex.impute(tables, model, all_markers=True, force=True)


def intervals(split, model):
    result, markers = impute(split.stained(model.panel), model), model.withheld
    pilot, truth = (pd.concat(tables.values())[markers] for tables in (split.pilot, split.new))
    raw = truth.to_numpy()
    if split.data.startswith("cycif"):
        truth = truth.apply(lambda column: np.quantile(pilot[column.name], column.rank(pct=True)))
    bounds, truth = pd.concat(result.intervals.values()), truth.to_numpy()
    low, high = (bounds[[f"{m}_{end}" for m in markers]].to_numpy() for end in ("low", "high"))
    covered = (low <= truth) & (truth <= high)
    values = pd.concat(result.tables.values())[markers].to_numpy()
    sparse = (truth == 0).mean(axis=0) > 0.5
    cofactor = pilot[pilot > 0].median().to_numpy() / 2

    def interval_score(low, high):
        return (high - low + 20 * ((low - truth).clip(0) + (truth - high).clip(0))).mean(axis=0)

    ratios = interval_score(low, high) / interval_score(*np.quantile(pilot, [0.05, 0.95], axis=0))
    return {
        "coverage of raw intensities": ((low <= raw) & (raw <= high)).mean(),
        "coverage": covered.mean(),
        "of brightest 5%": covered[truth > np.quantile(truth, 0.95, axis=0)].mean(),
        "interval score": np.mean(ratios),
        "spread": np.median(
            np.arcsinh(values / cofactor).std(0) / np.arcsinh(truth / cofactor).std(0)
        ),
        "zeros stained": (truth[:, sparse] == 0).mean() if sparse.any() else np.nan,
        "zeros imputed": (values[:, sparse] == 0).mean() if sparse.any() else np.nan,
    }


def removals(split, model):
    """The share of other cells called positive, with the type in the sample and without it."""
    types = pd.read_csv(
        next(folder(split.data).glob("cell_types.csv*")), index_col=["sample", "CellID"]
    )
    tables, rows = split.stained(model.panel), {}
    tables = {name: table for name, table in tables.items() if name in types.index}
    for cell_type, marker in REMOVED[split.data].items():
        if not tables or marker in model.panel:
            continue
        is_type = {
            name: table["CellID"].map(types["cell_type"][name]).eq(cell_type).to_numpy()
            for name, table in tables.items()
        }
        whole = pd.concat(impute(tables, model).tables.values())[marker].to_numpy()
        rest = impute({name: table[~is_type[name]] for name, table in tables.items()}, model)
        removed = np.concatenate(list(is_type.values()))
        gate = np.quantile(whole, 1 - removed.mean())
        rows[split.data, cell_type] = {
            "share of cells": removed.mean(),
            "others positive before": np.mean(whole[~removed] > gate),
            "after removal": np.mean(pd.concat(rest.tables.values())[marker] > gate),
        }
    return rows


if __name__ == "__main__":
    cases = {
        (data, next(iter(split.pilot))): (split, leanplex.load_model(model_path(split)))
        for data in ALWAYS_STAINED
        for split in splits(data)
    }
    report("intervals", pd.DataFrame({name: intervals(*case) for name, case in cases.items()}).T)
    typed = (removals(*case) for (data, _), case in cases.items() if data in REMOVED)
    report("removals", pd.DataFrame({name: row for rows in typed for name, row in rows.items()}).T)
