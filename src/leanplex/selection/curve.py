"""Scores by panel size, beside those of random panels."""

from collections.abc import Collection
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


def random_band(
    sizes: Collection[int], chosen: int, evidence: Evidence, rules: Rules, trial: Trial
) -> pd.DataFrame:
    """The spread of random panels' scores, at the `chosen` size and a few of the others."""
    rules = without_rounds(rules)
    sizes = [n for n in sorted(sizes) if rules.keep.sum() <= n <= rules.largest]
    places = (len(sizes) * (np.arange(RANDOM_SIZES) / RANDOM_SIZES) ** 1.5).astype(int)
    drawn = [n for place, n in enumerate(sizes) if place in places or n == chosen]
    draws = [random(replace(evidence, seed=evidence.seed + draw)) for draw in range(RANDOM_DRAWS)]
    scores = (
        list(in_parallel(trial.spearman, [draw(rules, n) for draw in draws]))
        for n in track(drawn, "Scoring random panels")
    )
    return pd.DataFrame([np.quantile(of, [*BAND.values()]) for of in scores], drawn, [*BAND], float)


def curve(
    panels: dict[int, Array], chosen: int, graded: pd.DataFrame, band: pd.DataFrame, trial: Trial
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The curve, and each marker's Spearman at each size. `graded` is the `chosen` size's."""
    scores = {n: graded if n == chosen else trial.scores(panel) for n, panel in panels.items()}
    rows = [
        (n, of["spearman"].mean(), of["gate_f1"].mean(), (of["grade"] == "poor").sum(), n == chosen)
        for n, of in scores.items()
    ]
    table = pd.DataFrame(rows, columns=["size", "score", "gate_f1", "poor", "chosen"])
    table = table.join(band, on="size")
    table["panel"] = ["; ".join(trial.markers[panel]) for panel in panels.values()]
    steps = pd.DataFrame({n: of["spearman"] for n, of in scores.items()}, index=trial.markers)
    return table, steps
