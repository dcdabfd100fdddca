"""Check a new sample with no truth at hand: is it the kind of sample that the pilot was?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from typing import Self

import numpy as np

from leanplex.cells import views as view
from leanplex.cells.ranks import column_means, spearman
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.cells.views import Views
from leanplex.imputation.base import Imputer
from leanplex.trust.scales import CELLS, FEWEST_CELLS, log_quantiles, other_scale, varies
from leanplex.trust.signature import Signature, traits

__all__ = ["FEWEST_CELLS", "ONE_SLIDE_TRUST", "Check", "Fault", "Objection", "Reference", "Signs"]

RECOVERED_CELLS = 2000
COLLAPSE = 0.25
# Regions of one slide show none of the shift between slides.
ONE_SLIDE_TRUST = 0.85
# Below this, recovering a stained marker says little either way.
CHANCE = 0.1


class Fault(StrEnum):
    OTHER_SCALE = auto()
    OTHER_TISSUE = auto()
    MISLABELLED = auto()
    NO_STAIN = auto()
    MISSING_STAIN = auto()
    FAILED_STAIN = auto()
    SWAPPED_STAINS = auto()


@dataclass(frozen=True)
class Objection:
    """A reason to refuse a sample: its kind for programs, and a sentence for people."""

    fault: Fault
    reason: str


@dataclass(frozen=True)
class Check:
    """`recovery` is each stained marker's Spearman when hidden and predicted from the rest.

    `trust`, from 0 to 1, is how much of the pilot's recovery holds in this sample.
    """

    cells: int
    objections: list[Objection] = field(default_factory=list)
    trust: float = 0.0
    recovery: dict[str, float | None] = field(default_factory=dict)
    pilot_recovery: dict[str, float | None] = field(default_factory=dict)
    gains: dict[str, float] = field(default_factory=dict)
    missing_values: dict[str, int] = field(default_factory=dict)
    faulty_stains: dict[str, str] = field(default_factory=dict)
    turned_poor: list[str] = field(default_factory=list)
    out_of_register: list[dict[str, object]] = field(default_factory=list)

    @property
    def checked(self) -> bool:
        return self.cells >= FEWEST_CELLS

    @property
    def problems(self) -> list[str]:
        return [objection.reason for objection in self.objections]

    @property
    def faults(self) -> list[Fault]:
        return [objection.fault for objection in self.objections]

    def record(self) -> dict[str, object]:
        """Its part of check.json."""
        fields = {name: value for name, value in vars(self).items() if name != "objections"}
        return {"checked": self.checked, "problems": self.problems, "faults": self.faults} | fields


@dataclass(frozen=True, eq=False)
class Signs:
    """What the stains show in an excerpt of a sample. NaN where it has too few cells to tell.

    `expected` is the spread of each stain's level as the others predict it: it is small where
    they see no positive cells.
    """

    stained: Cells
    views: Views
    recovery: Array
    expected: Array

    @classmethod
    def of(cls, imputer: Imputer, stained: Cells, views: Views) -> Self:
        if len(stained) < FEWEST_CELLS:
            return cls(stained, views, *np.full((2, len(imputer.panel)), np.nan))
        some = views.take(spaced_rows(len(views), RECOVERED_CELLS))
        order, level = imputer.estimate_stains(some)
        return cls(stained, views, recovery_of(some, order), level.std(axis=0))

    @property
    def checked(self) -> bool:
        return len(self.stained) >= FEWEST_CELLS

    @cached_property
    def traits(self) -> Array:
        return traits(self.stained, self.views)


@dataclass(frozen=True, eq=False)
class Reference:
    """What the pilot's stained markers looked like."""

    recovery: Array
    quantiles: Array
    one_slide: Array
    signature: Signature

    @classmethod
    def fit(cls, imputer: Imputer, pilot: Sequence[Cells], recovery: Array) -> Self:
        """`recovery` comes from samples that the imputer which measured it had not seen."""
        stained = [cells.only(imputer.panel) for cells in pilot]
        quantiles = [log_quantiles(cells.take(spaced_rows(len(cells), CELLS))) for cells in stained]
        return cls(
            recovery,
            column_means(np.array(quantiles)),
            np.array(len(pilot) == 1),
            Signature.fit(imputer, stained),
        )

    def check(self, imputer: Imputer, signs: Signs) -> Check:
        """What can be said of the sample as a whole."""
        stained, recovery = signs.stained, signs.recovery
        scale = imputer.scale_of(imputer.panel)
        problems, signed = [], bool(scale.floor.any())
        if why := other_scale(stained, self.quantiles, signed=signed, than="the pilot"):
            problems.append(Objection(Fault.OTHER_SCALE, f"the intensity scales differ: {why}"))
        if not signs.checked:
            return Check(len(stained), problems)
        both = ~np.isnan(recovery + self.recovery)
        here, there = (scores[both].clip(0) for scores in (recovery, self.recovery))
        if not varies(stained.intensities).any():
            problems.append(Objection(Fault.NO_STAIN, "no stained marker varies between its cells"))
        elif both.sum() > 2 and there.mean() > 0.15 and here.mean() < COLLAPSE * there.mean():
            why = (
                f"its stained markers do not predict one another as in the pilot (Spearman "
                f"{here.mean():.2f} against {there.mean():.2f}), so it may be another tissue"
            )
            problems.append(Objection(Fault.OTHER_TISSUE, why))
        trust = min((here + CHANCE).sum() / (there + CHANCE).sum(), 1) if both.any() else 1
        trust *= ONE_SLIDE_TRUST if self.one_slide else 1

        def by_marker(values: Array) -> dict[str, float | None]:
            rounded = (None if np.isnan(value) else round(float(value), 3) for value in values)
            return dict(zip(imputer.panel, rounded, strict=True))

        gains = (float(f"{gain:.3g}") for gain in np.exp(scale.log_gains(stained.intensities)))
        return Check(
            len(stained),
            problems,
            round(float(trust), 3),
            by_marker(recovery),
            by_marker(self.recovery),
            dict(zip(imputer.panel, gains, strict=True)),
        )


def hide_and_recover(imputer: Imputer, views: Views) -> Array:
    """Hide each stained marker in turn, and score its prediction from the rest."""
    return recovery_of(views, imputer.estimate_stains(views).order)


def recovery_of(views: Views, order: Array) -> Array:
    return spearman(np.where(views.present, views.markers[:, view.RANK], np.nan), order)
