"""Scores by panel size, beside those of random panels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.progress import track
from leanplex.selection.problem import Evidence, Rules
from leanplex.selection.random import random
from leanplex.selection.search import without_rounds
from leanplex.selection.trial import Trial
from leanplex.threads import in_parallel

RANDOM_DRAWS, RANDOM_SIZES = 10, 4
BAND = {"random_low": 0.05, "random_median": 0.5, "random_high": 0.95}


def curve(
    panels: dict[int, Array],
    chosen: Array,
    graded: pd.DataFrame,
    evidence: Evidence,
    rules: Rules,
    trial: Trial,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curve, and each marker's Spearman at each size. `graded` is the `chosen` panel's."""
    size, rules = int(chosen.sum()), without_rounds(rules)
    panels = dict(sorted({**panels, **({} if chosen.all() else {size: chosen})}.items()))
    scores = {n: graded if n == size else trial.scores(panel) for n, panel in panels.items()}
    rows = [
        (n, of["spearman"].mean(), of["gate_f1"].mean(), (of["grade"] == "poor").sum(), n == size)
        for n, of in scores.items()
    ]
    table = pd.DataFrame(rows, columns=["size", "score", "gate_f1", "poor", "chosen"])
    sizes = [n for n in panels if rules.keep.sum() <= n <= rules.largest]
    places = (len(sizes) * (np.arange(RANDOM_SIZES) / RANDOM_SIZES) ** 1.5).astype(int)
    drawn = [n for place, n in enumerate(sizes) if place in places or n == size]
    draws = [random(replace(evidence, seed=evidence.seed + draw)) for draw in range(RANDOM_DRAWS)]
    band = {
        n: list(in_parallel(trial.spearman, [draw(rules, n) for draw in draws]))
        for n in track(drawn, "Scoring random panels")
    }
    for column, share in BAND.items():
        table[column] = table["size"].map({n: np.quantile(of, share) for n, of in band.items()})
    table["panel"] = ["; ".join(trial.markers[panel]) for panel in panels.values()]
    steps = pd.DataFrame({n: of["spearman"] for n, of in scores.items()}, index=trial.markers)
    return table, steps
