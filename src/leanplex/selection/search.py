"""Settle the panel's size: try the method's choice at every size, and apply the request."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.progress import track
from leanplex.selection.problem import Chooser, Evidence, Rules
from leanplex.selection.random import random
from leanplex.selection.request import Request
from leanplex.selection.trial import Trial
from leanplex.selection.type_trial import TypeTrial
from leanplex.threads import in_parallel

RANDOM_DRAWS = 20
RANDOM_SIZES = 6


def without_rounds(rules: Rules) -> Rules:
    return replace(rules, channels=rules.channels[:0])


def panels_by_size(choose: Chooser, rules: Rules) -> dict[int, Array]:
    """The method's panel at every size that leaves a marker to withhold."""
    rules = without_rounds(rules)
    largest = min(rules.largest, len(rules.keep) - 1)
    sizes = range(max(int(rules.keep.sum()), 1), largest + 1)
    return {size: choose(rules, size) for size in track(sizes, "Choosing a panel of each size")}


def settle(
    request: Request,
    choose: Chooser,
    rules: Rules,
    panels: dict[int, Array],
    trial: Trial,
    types: TypeTrial | None,
) -> Array:
    if request.panel:
        return np.isin(trial.markers, list(request.panel))
    if request.rounds:
        return choose(rules, rules.largest)
    if request.size:
        return panels.get(request.size, ~rules.withhold)
    if request.target:
        return smallest_reaching(request.target, panels, trial)
    if types:
        return smallest_with_no_type_poor(rules, panels, types)
    return smallest_with_none_poor(rules, panels, trial)


def smallest_reaching(target: float, panels: dict[int, Array], trial: Trial) -> Array:
    best = 0.0
    for panel in track(panels.values(), "Trying each size"):
        best = max(best, trial.scores(panel)["spearman"].mean())
        if best >= target:
            return panel
    raise InputError(
        f"No panel reaches --target {target}: the best mean Spearman is {best:.2f}. Lower the "
        "target, or leave hard markers out with --ignore."
    )


def smallest_with_none_poor(rules: Rules, panels: dict[int, Array], trial: Trial) -> Array:
    """Mend the most promising panels by staining their poor markers, then prune the smallest."""

    def mendable(panel: Array) -> Array:
        return np.asarray(trial.poor(panel) & ~rules.withhold)

    def mended(panel: Array) -> Array:
        while mendable(panel).any():
            panel = panel | mendable(panel)
        return panel

    starts = trial.each(lambda panel: panel | mendable(panel), panels.values(), "Trying each size")
    starts = sorted([*starts, ~rules.withhold], key=np.sum)[:3]
    return pruned(min(map(mended, starts), key=np.sum), rules, trial.poor)


def smallest_with_no_type_poor(rules: Rules, panels: dict[int, Array], trial: TypeTrial) -> Array:
    """The smaller of the method's first panel that loses no type, and one grown for that alone."""
    sound = (p for p in track(panels.values(), "Trying each size") if not trial.lost(p).any())
    starts = next(sound, ~rules.withhold), trial.mended(next(iter(panels.values()), rules.keep))
    return min((pruned(panel, rules, trial.lost) for panel in starts), key=np.sum)


def pruned(panel: Array, rules: Rules, poor: Callable[[Array], Array]) -> Array:
    """Without the markers whose going makes nothing `poor`."""
    for marker in track(np.flatnonzero(panel & ~rules.keep), "Pruning the panel"):
        smaller = panel & (np.arange(len(panel)) != marker)
        if smaller.any() and not (poor(smaller) & ~poor(panel)).any():
            panel = smaller
    return panel


def curve(
    panels: dict[int, Array], chosen: Array, evidence: Evidence, rules: Rules, trial: Trial
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Scores by size beside a band of random panels, and each marker's Spearman at each size."""
    size = int(chosen.sum())
    panels = dict(sorted({**panels, **({} if chosen.all() else {size: chosen})}.items()))
    scores = dict(
        zip(panels, trial.each(trial.scores, panels.values(), "Scoring each size"), strict=True)
    )
    table = pd.DataFrame(
        [
            (
                n,
                of["spearman"].mean(),
                of["gate_f1"].mean(),
                (of["grade"] == "poor").sum(),
                n == size,
            )
            for n, of in scores.items()
        ],
        columns=["size", "score", "gate_f1", "poor", "chosen"],
    )
    sizes = [n for n in panels if rules.keep.sum() <= n <= without_rounds(rules).largest]
    spaced = {
        sizes[int(len(sizes) * (step / RANDOM_SIZES) ** 1.5)]
        for step in range(RANDOM_SIZES)
        if sizes
    }
    draws = [random(replace(evidence, seed=evidence.seed + draw)) for draw in range(RANDOM_DRAWS)]
    band = {
        n: np.quantile(
            list(in_parallel(trial.spearman, (draw(without_rounds(rules), n) for draw in draws))),
            [0.05, 0.5, 0.95],
        )
        for n in track(spaced | ({size} & set(sizes)), "Scoring random panels")
    }
    for place, column in enumerate(("random_low", "random_median", "random_high")):
        table[column] = table["size"].map({n: values[place] for n, values in band.items()})
    table["panel"] = ["; ".join(trial.markers[panel]) for panel in panels.values()]
    steps = pd.DataFrame({n: of["spearman"] for n, of in scores.items()}, index=trial.markers)
    return table, steps
