"""What controls buy on the new slide of each CyCIF pair. Run accuracy.py first.

A field is the cells nearest to a random one. All scores are of the slide's other cells.
Name `usual` or `sizes` to run only that part.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from accuracy import model_path
from datasets import report, splits
from lightgbm import LGBMRegressor
from peers import positives, scalings, spearman, with_surroundings
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score

import leanplex
from leanplex.cells.sample import spaced_rows
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.trust.batch_values import BatchValues
from leanplex.trust.controls import Controls

DATA = ("cycif-two-slides", "cycif-lymphoid")
# Fields, and cells in each.
USUAL = (3, 300)
SIZES = [(1, 100), (3, 100), (3, 333), (10, 300)]
DRAWS, SIZE_DRAWS = 4, 2
FEWEST_SCORED = 1000
# The least Spearman and gate F1 of each grade.
BARS = {"good": (0.7, 0.6), "fair": (0.5, 0.4)}


def draw(table, count, size, seed):
    """Fields that share no cell, and which cells are in none."""
    rng, places = np.random.default_rng(seed), table[["X_centroid", "Y_centroid"]].to_numpy()
    fields, others = {}, np.ones(len(table), bool)
    for number in range(count):
        free = np.flatnonzero(others)
        distances = np.hypot(*(places[free] - places[rng.choice(free)]).T)
        rows = np.sort(free[np.argsort(distances)[:size]])
        fields[f"field {number + 1}"], others[rows] = table.iloc[rows], False
    return fields, others


def cases(data, count, size, draws):
    for split in splits(data):
        (table,), model = split.new.values(), leanplex.load_model(model_path(split))
        for seed in range(draws if len(table) >= count * size + FEWEST_SCORED else 0):
            yield split, model, table, *draw(table, count, size, seed)


def accuracy(truth, guess):
    return {
        name: np.nanmean(list(map(measure, truth.T, guess.T, strict=True)))
        for name, measure in (("Spearman", spearman), ("positives", positives))
    }


def scores(model, table, others, gates):
    """Of raw intensities, with the stains gated at the batch's `gates`."""
    markers = model.withheld
    result = leanplex.impute(table.drop(columns=markers), model, all_markers=True, force=True)
    (values,), (bounds,) = result.tables.values(), result.intervals.values()
    truth, guess = (frame[markers].to_numpy(float)[others] for frame in (table, values))
    low, high = (bounds[[f"{m}_{end}" for m in markers]].to_numpy() for end in ("low", "high"))
    covered = ((low[others] <= truth) & (truth <= high[others])).mean(axis=0)
    calls = guess > np.expm1(result.gates.set_index("markers").iloc[:, 0][markers].to_numpy())
    f1 = f1_score(truth > gates[markers].to_numpy(), calls, average=None, zero_division=0)
    ranks = np.array(list(map(spearman, truth.T, guess.T, strict=True)))
    grades = np.array([m.grade for m in model.description.markers if m.grade])
    held = [(grades == g) & (ranks >= rank) & (f1 >= least) for g, (rank, least) in BARS.items()]
    shares, true = (
        result.shares.set_index("name").loc[markers],
        (table[markers] > gates[markers]).mean(),
    )
    return accuracy(truth, guess) | {
        "gate F1": f1.mean(),
        "coverage": covered.mean(),
        "least coverage": covered.min(),
        "good or fair": (grades != "poor").sum(),
        "held": np.sum(held),
        "share error": (shares["share"] - true).abs().mean(),
        "share coverage": true.between(shares["low"], shares["high"]).mean(),
        "refused": float(bool(result.checks[0]["problems"])),
    }


def adapted(model, table, fields, others, *, before=False):
    start = time.process_time()
    result = leanplex.adapt(fields, model, force=True)
    cost = {
        "CPU seconds": time.process_time() - start,
        "controls doubted": float(any("although" in note for note in result.notes)),
    }
    gates = result.panel.set_index("marker_name")["threshold"]
    rows = {"adapted": scores(result.model, table, others, gates) | cost}
    return rows | ({"no controls": scores(model, table, others, gates)} if before else {})


def peers(split, panel, table, fields, others):
    """Each slide is standardised on its own, the new one by its controls, which weigh half."""
    (pilot,), withheld = split.pilot.values(), split.withheld(panel)
    controls = pd.concat(fields.values())
    old, new = (scalings(cells[split.markers])["pilot"] for cells in (pilot, controls))

    def inputs(cells, scale, slide):
        seen = with_surroundings(cells, scale(cells[panel]).fillna(0).to_numpy())
        return np.column_stack([seen, np.full(len(cells), slide)])

    own = np.vstack([inputs(field, new, 1) for field in fields.values()])
    both = np.vstack([inputs(pilot, old, 0), own])
    targets = np.nan_to_num(np.vstack([old(pilot[withheld]), new(controls[withheld])]))
    weights = np.r_[[len(own) / len(pilot)] * len(pilot), np.ones(len(own))]
    scored, truth = inputs(table, new, 1)[others], table[withheld].to_numpy(float)[others]

    def twice(values):
        """Further slopes for the new slide alone."""
        return np.hstack([values, values * values[:, -1:]])

    trees = (
        LGBMRegressor(verbose=-1, n_jobs=1).fit(both, target, weights).booster_.predict(scored)
        for target in targets.T
    )
    guesses = {
        "ridge, controls alone": Ridge(30).fit(own, targets[len(pilot) :]).predict(scored),
        "ridge, pooled": Ridge(30).fit(both, targets, weights).predict(scored),
        "ridge, with slopes by slide": Ridge(30)
        .fit(twice(both), targets, weights)
        .predict(twice(scored)),
        "LightGBM, pooled": np.column_stack(list(trees)),
    }
    return {name: accuracy(truth, guess) for name, guess in guesses.items()}


def means(results):
    rows = [pd.DataFrame(result).T for result in results]
    return pd.concat(rows).groupby(level=0, sort=False).mean()


def usual(data):
    return means(
        adapted(model, *case, before=number % DRAWS == 0) | peers(split, model.panel, *case)
        for number, (split, model, *case) in enumerate(cases(data, *USUAL, DRAWS))
    )


def order_alone(model, table, fields, others):
    """Only the part of `adapt` that orders cells, which is far quicker."""
    (whole,), markers = read_pilot(open_project(table)).samples, model.withheld
    parts = [
        replace(whole.take(field.index.to_numpy()).only(model.imputer.markers), sample=name)
        for name, field in fields.items()
    ]
    imputer = BatchValues.fit(model.imputer, Controls.of(parts), markers).imputer
    rows = np.flatnonzero(others)[spaced_rows(others.sum(), FEWEST_SCORED)]
    orders = {
        name: by.estimate(by.view(whole, rows), markers).order
        for name, by in {"no controls": model.imputer, "adapted": imputer}.items()
    }
    truth = table[markers].to_numpy(float)[rows]
    return {name: accuracy(truth, order) for name, order in orders.items()}


def by_size(data):
    return pd.concat(
        {
            f"{count} x {size}": means(
                order_alone(*case) for _, *case in cases(data, count, size, SIZE_DRAWS)
            )
            for count, size in SIZES
        }
    )


PARTS = {"usual": usual, "sizes": by_size}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        report(f"controls-{name}", pd.concat({data: PARTS[name](data) for data in DATA}))
