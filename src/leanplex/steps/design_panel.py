"""The heart of `design`: split the pilot, settle on a panel, and grade it on held-out data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.evaluation.splits import Split, hold_out, resampling_units
from leanplex.imputation.base import Imputer
from leanplex.imputation.table.imputer import TableImputer
from leanplex.io.images.cropping import Cropper
from leanplex.selection import METHODS, search
from leanplex.selection.problem import Evidence, Rules
from leanplex.selection.reasons import reasons, stability
from leanplex.selection.request import Request
from leanplex.selection.trial import Trial
from leanplex.trust.grading import Grading


@dataclass(frozen=True, eq=False)
class Choice:
    """`picks` says why each marker is stained, and `by_size` has each one's score at each size."""

    stain: list[str]
    vetoed: list[str]
    picks: pd.DataFrame
    split: Split
    grading: Grading
    curve: pd.DataFrame
    by_size: pd.DataFrame
    spearman: Array


def choose_panel(
    pilot: Sequence[Cells],
    request: Request,
    rules: Rules,
    *,
    weights: Array,
    method: str,
    kind: type[Imputer],
    new: Callable[..., Imputer],
    crop: Cropper,
    seed: int,
) -> Choice:
    """`new` makes an untrained imputer of any kind."""
    markers, rng = pilot[0].markers, np.random.default_rng(seed)
    outer = hold_out(pilot, rng)
    # Cropped apart, so that a held-out region has no part in stretching the rest.
    outer = replace(outer, rest=crop(outer.rest), held_out=crop(outer.held_out))
    inner = hold_out(outer.rest, rng)
    searcher = new(kind if kind.serves_any_panel else TableImputer, any_panel=True)
    searcher.fit(inner.rest, markers)
    estimator = None
    if network := METHODS[method].estimator:
        estimator = new(network).fit(outer.rest, markers)
    elif method == "greedy" and kind.guides_selection and pilot[0].types is None:
        estimator = searcher

    evidence = Evidence(outer.rest, weights, seed, estimator=estimator)
    choose = METHODS[method](evidence)
    trial = Trial(searcher, inner.rest, inner.held_out, inner.unit == "regions")
    panels = search.panels_by_size(choose, rules)
    proposed = search.settle(request, choose, rules, panels, trial)
    chosen, grading = grade(new(kind), outer, proposed, rules, veto=not request.budgets)

    picks, size = reasons(evidence, rules, chosen), int(chosen.sum())
    if not request.panel and not chosen.all():
        # The method did not pick the markers that are stained only for being poor.
        forced = chosen & ~choose(rules, size)
        held = replace(rules, keep=rules.keep | forced)
        picked = stability(METHODS[method], evidence, resampling_units(outer.rest), held, size)
        picks["stability"] = np.where(forced, np.nan, picked)[chosen]
    return Choice(
        list(trial.markers[chosen]),
        list(trial.markers[chosen & ~proposed]),
        picks,
        outer,
        grading,
        *search.curve(panels, chosen, evidence, rules, trial),
        evidence.spearman,
    )


def grade(
    imputer: Imputer, split: Split, panel: Array, rules: Rules, *, veto: bool
) -> tuple[Array, Grading]:
    """Grade a panel on held-out data. With `veto`, stain what is poor there, and grade again."""
    markers = np.array(split.rest[0].markers, dtype=object)
    while True:
        imputer.fit(split.rest, list(markers[panel]))
        grading = Grading.of(imputer, split.held_out, split.unit == "regions")
        poor = np.zeros_like(panel)
        poor[~panel] = grading.scores()["grade"] == "poor"
        if not veto or not (poor & ~rules.withhold).any():
            return panel, grading
        panel = panel | (poor & ~rules.withhold)
