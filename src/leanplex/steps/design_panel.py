"""The heart of `design`: settle on a panel, and grade it by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import Allowance
from leanplex.evaluation.splits import FOLDS, Units, resampling_units
from leanplex.imputation.base import Imputer
from leanplex.imputation.linear import LinearImputer
from leanplex.imputation.pixel.settings import Training
from leanplex.io.images.cropping import Cropper
from leanplex.progress import track
from leanplex.selection import METHODS, budgets, search
from leanplex.selection.aim import Aim
from leanplex.selection.curve import curve, random_band
from leanplex.selection.memo import remembered
from leanplex.selection.plan import rounds_needed
from leanplex.selection.problem import Evidence
from leanplex.selection.reasons import reasons, stability
from leanplex.selection.request import Request
from leanplex.selection.trial import Fold, Trial
from leanplex.selection.type_trial import TypeTrial
from leanplex.steps.design_options import candidate_grades, candidates_table, rounds_table
from leanplex.steps.design_pilot import Pilot
from leanplex.threads import for_each
from leanplex.trust.type_validation import TypedPilot, TypeValidation
from leanplex.trust.validation import Validation

# How sure a grade must be. The more the pilot's own scores chose the panel, the more they flatter.
GIVEN, CHOSEN, SEARCHED = 0.75, 0.8, 0.9
# A stain may well rescue a marker that follows it with this Spearman.
TWINS = 0.8
# A network on pixels is far slower to train.
PIXEL_FOLDS = 2
FURTHER_ROUNDS = 2


@dataclass(frozen=True)
class Recipe:
    """How to choose and to train. A method that was `named` is followed exactly at each size."""

    method: str
    imputer: type[Imputer]
    seed: int
    training: Training
    named: bool = False

    def new(self, kind: type[Imputer], *, any_panel: bool = False) -> Imputer:
        return kind(seed=self.seed, any_panel=any_panel, training=self.training)

    def validate(
        self, units: Units, panel: Sequence[str], gates: Gates, allowance: Allowance
    ) -> Validation:
        most = PIXEL_FOLDS if self.imputer.needs_pixels else FOLDS
        splits = units.folds(most, np.random.default_rng(self.seed))

        def train() -> dict[Cells, Imputer]:
            folds = self.new(self.imputer).fit_folds([split.rest for split in splits], panel)
            return {c: by for split, by in zip(splits, folds, strict=True) for c in split.held_out}

        return Validation.of(train, units, panel, gates, allowance, self.seed)


@dataclass(frozen=True, eq=False)
class Comparisons:
    """The chosen panel beside others. `by_size` has each marker's score at each size."""

    picks: pd.DataFrame
    curve: pd.DataFrame
    by_size: pd.DataFrame
    rounds: pd.DataFrame
    candidates: pd.DataFrame | None
    candidate_grades: pd.DataFrame | None


class Choice:
    """The panel for a request. The `quick` aim tries panels, and the `full` one trains for each."""

    def __init__(self, pilot: Pilot, request: Request, recipe: Recipe, crop: Cropper) -> None:
        self.pilot, self.request, self.recipe = pilot, request, recipe
        self.markers = np.array(pilot.samples[0].markers, dtype=object)
        # Cropped apart, so that a held-out region has no part in stretching the rest.
        self.units = Units.of(pilot.samples).map(crop)
        fixed = request.size or request.rounds
        confidence = GIVEN if request.panel else CHOSEN if fixed else SEARCHED
        self.allowance = Allowance(pilot.gates.have_gain & self.units.one_slide, confidence)
        self.trial = self.new_trial()
        self.validation_of = remembered(self.validate)
        self.quick = Aim(~pilot.rules.withhold, self.trial.scores)
        self.full = replace(self.quick, marker_scores=lambda p: self.validation_of(p).scores)
        self.types_of: Callable[[Array], TypeValidation] | None = None
        if pilot.type_names:
            self.aim_at_types()
        self.evidence = Evidence(
            crop(pilot.samples),
            pilot.weights,
            recipe.seed,
            estimator=self.estimator(),
            types=self.quick.type_trial.recognition if self.quick.type_trial else None,
            proofs=False,
        )
        self.choose = METHODS[recipe.method](self.evidence)
        self.panels = self.by_size()
        proposed = self.propose()
        self.chosen = proposed if request.budgets else self.with_none_lost(proposed)
        self.stain = list(self.markers[self.chosen])
        self.vetoed = list(self.markers[self.chosen & ~proposed])
        if not self.chosen.all():
            self.panels = dict(sorted({**self.panels, len(self.stain): self.chosen}.items()))

    @property
    def validation(self) -> Validation:
        return self.validation_of(self.chosen)

    @property
    def types(self) -> TypeValidation | None:
        return self.types_of(self.chosen) if self.types_of else None

    def new_trial(self) -> Trial:
        kind, seed = self.recipe.imputer, self.recipe.seed
        kind = kind if issubclass(kind, LinearImputer) else LinearImputer
        splits = self.units.folds(FOLDS, np.random.default_rng(seed))
        folds = [Fold.of(kind(seed=seed), s, len(splits)) for s in track(splits, "Fitting folds")]
        return Trial(folds, self.units, self.pilot.gates.threshold, self.allowance)

    def validate(self, panel: Array) -> Validation:
        stain = list(self.markers[panel])
        return self.recipe.validate(self.units, stain, self.pilot.gates, self.allowance)

    def aim_at_types(self) -> None:
        pilot, sure = self.pilot, self.allowance.confidence
        typed = TypedPilot.of(pilot.samples, pilot.type_names, pilot.gates, sure, self.recipe.seed)
        trial = TypeTrial(typed, self.quick.allowed)
        self.types_of = graded = remembered(lambda p: TypeValidation.of(typed, [*self.markers[p]]))
        self.quick = replace(self.quick, type_trial=trial, type_scores=trial.scores)
        self.full = replace(self.full, type_trial=trial, type_scores=lambda p: graded(p).scores)

    def estimator(self) -> Imputer | None:
        """The network that the method consults, if any."""
        recipe, samples = self.recipe, self.units.samples
        if network := METHODS[recipe.method].estimator:
            return recipe.new(network).fit(samples, samples[0].markers)
        if recipe.method == "greedy" and recipe.imputer.guides_selection and not self.types_of:
            return recipe.new(recipe.imputer, any_panel=True).fit(samples, samples[0].markers)
        return None

    def by_size(self) -> dict[int, Array]:
        rules = self.pilot.rules
        panels = search.panels_by_size(self.choose, rules, self.request.size)
        if self.recipe.named and (size := self.request.size) and size in panels:
            panels[size] = METHODS[self.recipe.method](replace(self.evidence, proofs=True))(
                rules, size
            )
        for_each(self.trial.scores, track(panels.values(), "Scoring each size"))
        if self.recipe.named:
            return panels
        return budgets.never_worse(panels, rules, self.choose, self.quick)

    def by_rounds(self, most: int) -> tuple[dict[int, Array], Aim]:
        """The panels of up to so many rounds, and what graded them.

        With --rounds each is graded in full, just as it would be if it were the one asked for.
        """
        guide = replace(self.quick, marker_scores=self.trial.as_sure_as(CHOSEN).scores)
        judge = self.full if self.request.rounds and not self.recipe.imputer.needs_pixels else guide
        rules = self.request.round_budgets(self.pilot.channels, most)
        panels = budgets.by_rounds(rules.values(), self.choose, guide, judge)
        return dict(zip(rules, panels, strict=True)), judge

    def propose(self) -> Array:
        if self.request.panel:
            return np.isin(self.markers, list(self.request.panel))
        if self.request.rounds:
            return next(reversed(self.by_rounds(self.request.rounds)[0].values()))
        return search.settle(self.request, self.pilot.rules, self.panels, self.quick)

    def with_none_lost(self, panel: Array) -> Array:
        while (further := self.full.wanted(panel)).any():
            panel = panel | unlike_each_other(further, self.evidence.spearman)
        return panel

    def quick_comparisons(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The picks and the random band, which train no network and so can run beside one."""
        size, rules = len(self.stain), self.pilot.rules
        return self.picks(), random_band(self.panels, size, self.evidence, rules, self.trial)

    def compared(self, picks: pd.DataFrame, band: pd.DataFrame) -> Comparisons:
        request, channels, markers = self.request, self.pilot.channels, self.markers
        needed = request.rounds or rounds_needed(list(compress(channels, self.chosen)))
        by_rounds, judge = self.by_rounds(needed + FURTHER_ROUNDS)
        chosen = max(n for n in by_rounds if n <= needed) if request.rounds else None
        given = [np.isin(markers, list(panel)) for panel in request.candidates]
        return Comparisons(
            picks,
            *curve(self.panels, len(self.stain), self.validation.scores, band, self.trial),
            rounds_table(by_rounds, chosen, markers, judge),
            candidates_table(given, channels, markers, self.full) if len(given) > 1 else None,
            candidate_grades(given, markers, self.full) if len(given) > 1 else None,
        )

    def picks(self) -> pd.DataFrame:
        """Why each marker is stained."""
        rules, chosen, size = self.pilot.rules, self.chosen, len(self.stain)
        nuclear = np.array([channel.kind == "nuclear" for channel in self.pilot.channels])
        picks = reasons(self.evidence, rules, chosen, self.quick, replaceable=~nuclear)
        if types := self.quick.type_trial:
            needs = (types.needing(chosen, int(marker)) for marker in np.flatnonzero(chosen))
            picks["cell_types"] = list(map("; ".join, needs))
        if not self.request.panel and not chosen.all():
            # The method did not pick the markers that are stained only for being poor.
            forced = chosen & ~(chosen if self.request.budgets else self.choose(rules, size))
            held, units = replace(rules, keep=rules.keep | forced), self.evidence.samples
            method = METHODS[self.recipe.method]
            picked = stability(method, self.evidence, resampling_units(units), held, size)
            picks["stability"] = np.where(forced, np.nan, picked)[chosen]
        return picks


def unlike_each_other(markers: Array, spearman: Array) -> Array:
    """The `markers` without those that have an earlier twin among them."""
    twins = np.tril(np.abs(spearman) > TWINS, -1)
    return np.asarray(markers & ~(twins & markers).any(axis=1))
