"""The heart of `design`: settle on a panel, and grade it by cross-validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import Allowance
from leanplex.evaluation.splits import FOLDS, Units, resampling_units
from leanplex.imputation.base import Imputer
from leanplex.imputation.linear import LinearImputer
from leanplex.imputation.pixel.settings import Training
from leanplex.io.images.cropping import Cropper
from leanplex.selection import METHODS, search
from leanplex.selection.problem import Evidence
from leanplex.selection.reasons import reasons, stability
from leanplex.selection.request import Request
from leanplex.selection.trial import Fold, Trial
from leanplex.selection.type_trial import TypeTrial
from leanplex.steps.design_pilot import Pilot
from leanplex.trust.type_validation import TypedPilot, TypeValidation
from leanplex.trust.validation import Validation

# How sure a grade must be. The more the pilot's own scores chose the panel, the more they flatter.
GIVEN, CHOSEN, SEARCHED = 0.75, 0.8, 0.9
# A stain may well rescue a marker that follows it with this Spearman.
TWINS = 0.8
# A network on pixels is far slower to train.
PIXEL_FOLDS = 2


@dataclass(frozen=True, eq=False)
class Choice:
    """`picks` says why each marker is stained, and `by_size` has each one's score at each size."""

    stain: list[str]
    vetoed: list[str]
    picks: pd.DataFrame
    validation: Validation
    types: TypeValidation | None
    type_trial: TypeTrial | None
    curve: pd.DataFrame
    by_size: pd.DataFrame
    spearman: Array


@dataclass(frozen=True)
class Recipe:
    """How to choose and to train."""

    method: str
    imputer: type[Imputer]
    seed: int
    training: Training

    def new(self, kind: type[Imputer], *, any_panel: bool = False) -> Imputer:
        return kind(seed=self.seed, any_panel=any_panel, training=self.training)

    def validate(
        self, units: Units, panel: Sequence[str], gates: Gates, allowance: Allowance
    ) -> Validation:
        most = PIXEL_FOLDS if self.imputer.needs_pixels else FOLDS
        splits = units.folds(most, np.random.default_rng(self.seed))
        trained = self.new(self.imputer).fit_folds([split.rest for split in splits], panel)
        unseen = {c: by for split, by in zip(splits, trained, strict=True) for c in split.held_out}
        return Validation.of(unseen, units, gates, allowance)


def choose_panel(pilot: Pilot, request: Request, recipe: Recipe, crop: Cropper) -> Choice:
    samples, gates, rules = pilot.samples, pilot.gates, pilot.rules
    method, kind, new = recipe.method, recipe.imputer, recipe.new
    markers = samples[0].markers
    # Cropped apart, so that a held-out region has no part in stretching the rest.
    units = Units.of(samples).map(crop)
    splits = units.folds(FOLDS, np.random.default_rng(recipe.seed))
    quick = kind if issubclass(kind, LinearImputer) else LinearImputer
    folds = [Fold.of(quick(seed=recipe.seed), split, len(splits)) for split in splits]
    estimator = None
    if network := METHODS[method].estimator:
        estimator = new(network).fit(units.samples, markers)
    elif method == "greedy" and kind.guides_selection and not pilot.type_names:
        estimator = new(kind, any_panel=True).fit(units.samples, markers)

    confidence = GIVEN if request.panel else CHOSEN if request.size or request.rounds else SEARCHED
    type_trial, types = None, None
    if pilot.type_names:
        typed = TypedPilot.of(samples, pilot.type_names, gates, confidence, recipe.seed)
        type_trial = TypeTrial(typed, ~rules.withhold)
    recognition = type_trial.recognition if type_trial else None
    evidence = Evidence(
        crop(samples), pilot.weights, recipe.seed, estimator=estimator, types=recognition
    )
    choose = METHODS[method](evidence)
    allowance = Allowance(gates.have_gain & units.one_slide, confidence)
    trial = Trial(folds, units, gates.threshold, allowance)
    panels = search.panels_by_size(choose, rules)
    chosen = proposed = search.settle(request, choose, rules, panels, trial, type_trial)
    while type_trial:
        types = TypeValidation.of(type_trial.pilot, list(trial.markers[chosen]))
        lost = type_trial.lost_in(types.scores)
        if request.budgets or not lost.any() or (chosen | rules.withhold).all():
            break
        chosen = chosen | type_trial.helper(chosen, lost)
    while True:
        validation = recipe.validate(units, list(trial.markers[chosen]), gates, allowance)
        poor = np.isin(markers, validation.scores.query("grade == 'poor'").index) & ~rules.withhold
        if request.budgets or types or not poor.any():
            break
        chosen = chosen | unlike_each_other(poor, evidence.spearman)

    picks, size = reasons(evidence, rules, chosen), int(chosen.sum())
    if type_trial:
        needs = (type_trial.needing(chosen, marker) for marker in np.flatnonzero(chosen))
        picks["cell_types"] = list(map("; ".join, needs))
    if not request.panel and not chosen.all():
        # The method did not pick the markers that are stained only for being poor.
        forced = chosen & ~choose(rules, size)
        held = replace(rules, keep=rules.keep | forced)
        picked = stability(METHODS[method], evidence, resampling_units(samples), held, size)
        picks["stability"] = np.where(forced, np.nan, picked)[chosen]
    return Choice(
        list(trial.markers[chosen]),
        list(trial.markers[chosen & ~proposed]),
        picks,
        validation,
        types,
        type_trial,
        *search.curve(panels, chosen, evidence, rules, trial),
        evidence.spearman,
    )


def unlike_each_other(markers: Array, spearman: Array) -> Array:
    """The `markers` without those that have an earlier twin among them."""
    twins = np.tril(np.abs(spearman) > TWINS, -1)
    return np.asarray(markers & ~(twins & markers).any(axis=1))
