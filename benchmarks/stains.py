"""Whether `impute` catches swapped and dead stains, and passes sound samples.

Run accuracy.py and conclusions.py first.
The faults are simulated, in real samples. One counts as harmful when it
costs a written marker 0.3 of its Spearman, if the sample is imputed with no check.
"""

import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from accuracy import model_path
from datasets import ALWAYS_STAINED, RESULTS, halves, report, splits

import leanplex
from leanplex.cells.ranks import spearman
from leanplex.cells.sample import spaced_rows
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.trust.examination import examine

HARM = 0.3
FAULTS_A_MODEL = 40


def background(values, rng):
    """Noise like the dimmer half of the cells; stray counts where those are all zero."""
    dim = np.sort(np.nan_to_num(values))[: len(values) // 2]
    if dim.mean() > 0:
        return np.abs(rng.normal(dim.mean(), max(dim.std(), 0.1 * dim.mean()), len(values)))
    return rng.poisson(0.3, len(values)) * np.quantile(np.r_[values[values > 0], 1], 0.1)


DEATHS = {"noise": background, "zeros": lambda *_: 0, "saturated": lambda *_: 65535}


def faulty(stained, kind, stains, rng):
    values = stained.intensities.copy()
    if kind == "swap":
        values[:, stains] = values[:, stains[::-1]]
    else:
        values[:, stains[0]] = DEATHS[kind](values[:, stains[0]], rng)
    return replace(stained, intensities=values)


def trials(model, samples, rng):
    written, count = model.description.having("impute"), len(model.panel)

    def scores(cells, truth):
        rows = spaced_rows(len(cells), 2000)
        views = model.imputer.view(cells, rows)
        return spearman(truth[rows], model.imputer.estimate(views, written).order)

    sound = [scores(cells, cells.values(written)) for cells in samples]
    for cells in samples:
        yield {"kind": "sound", "refused": bool(examine(model, cells, written, ())[1].problems)}
    kinds = [("swap", list(pair)) for pair in combinations(range(count), 2)]
    kinds += [(kind, [stain]) for kind in DEATHS for stain in range(count)]
    faults = [(number, *kind) for number in range(len(samples)) for kind in kinds]
    for pick in rng.permutation(len(faults))[: FAULTS_A_MODEL * min(len(samples), 3)]:
        number, kind, stains = faults[pick]
        cells = faulty(samples[number].only(model.panel), kind, stains, rng)
        if (sound[number] - scores(cells, samples[number].values(written)) >= HARM).any():
            check = examine(model, cells, written, ())[1]
            yield {
                "kind": "swap" if kind == "swap" else "dead",
                "refused": bool(check.problems),
                "named": set(check.faulty_stains) == {model.panel[stain] for stain in stains},
            }


def counts(results):
    by_kind = {kind: results[results["kind"] == kind] for kind in ("sound", "swap", "dead")}
    row = {}
    for kind, rows in by_kind.items():
        row |= {kind: len(rows), f"{kind} refused": rows["refused"].sum()}
    return row | {"named": results["named"].eq(True).sum() if "named" in results else 0}


def measure(data):
    rng, results = np.random.default_rng(0), []
    if data.startswith("mibi"):
        cases = [(halves(data), RESULTS / "models" / f"{data}--half.leanplex")]
    else:
        cases = [(split, model_path(split)) for split in splits(data)]
    for split, path in cases:
        samples = [c for c in read_pilot(open_project(split.new)).samples if len(c) >= 50]
        results += trials(leanplex.load_model(path), samples, rng)
    return counts(pd.DataFrame(results))


if __name__ == "__main__":
    table = pd.DataFrame({data: measure(data) for data in sys.argv[1:] or ALWAYS_STAINED}).T
    report("stains", pd.concat([table, table.sum().to_frame("all").T]))
