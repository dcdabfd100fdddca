"""A model: an imputer for one panel, with all that is needed to say how far to trust it."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, JsonValue

from leanplex import memory
from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.evaluation.gates import Gates, gates_for_shares
from leanplex.evaluation.splits import Unit
from leanplex.evaluation.workflow import Workflow
from leanplex.imputation.base import Imputer
from leanplex.threads import blocks, for_each
from leanplex.trust.calls import BOUNDS, SHARE_COLUMNS, Caller, Calls, gate_sources, measured_shares
from leanplex.trust.cell_types import TypeCaller, TypeCalls
from leanplex.trust.check import Check, Reference
from leanplex.trust.examination import examine
from leanplex.trust.intervals import Intervals
from leanplex.trust.reliance import Reliance

# More digits would only show the rounding of float32.
DIGITS = 6
# Those that a float holds exactly.
POWERS_OF_TEN = 10.0 ** np.arange(23)
BLOCK = 2**14
# A sound sample's check reaches this trust, and its shares' intervals are then not widened.
USUAL_TRUST = 0.75
# Shares keep their grade only while missing stains leave this much of a marker.
LEAST_KEPT = 0.9
Grade = Literal["good", "fair", "poor"]


class Marker(BaseModel):
    name: str
    role: Literal["stain", "impute", "drop"]
    score: float | None = None
    gate_f1: float | None = None
    grade: Grade | None = None
    share_grade: Grade | None = None


class CellType(BaseModel):
    name: str
    f1: float | None = None
    grade: Grade
    share_grade: Grade


class Description(BaseModel):
    """What the model file says of itself in plain JSON."""

    leanplex: str
    imputer: str
    seed: int
    settings: dict[str, JsonValue]
    markers: list[Marker]
    held_out: Unit
    one_slide: bool | None = None
    pilot_cells: int
    pilot_fingerprints: list[str]
    pilot_patients: list[str] = []
    curve: list[dict[str, float | None]]
    cell_types: list[CellType] = []
    # What gave the pilot's cells their types, and so gives them to any fully stained sample.
    workflow: Workflow | None = None

    @property
    def type_names(self) -> list[str]:
        return [each.name for each in self.cell_types]

    def having(self, *roles: str) -> list[str]:
        return [marker.name for marker in self.markers if marker.role in roles]

    def knows(self, patient: str | None) -> bool:
        return patient is not None and patient_code(patient) in self.pilot_patients


def patient_code(patient: str) -> str:
    """Models are passed between labs, so they do not spell out patients' names."""
    return hashlib.sha256(patient.encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Imputed:
    """One sample's imputed values and 90% intervals, cells x markers.

    A model of format 1 makes no `calls`.
    """

    values: Array
    low: Array
    high: Array
    check: Check
    calls: Calls | None = None


@dataclass(frozen=True, eq=False)
class Model:
    description: Description
    imputer: Imputer
    intervals: Intervals
    reference: Reference
    reliance: Reliance
    caller: Caller | None = None
    types: TypeCaller | None = None

    @property
    def panel(self) -> list[str]:
        return self.description.having("stain")

    @property
    def withheld(self) -> list[str]:
        return self.description.having("impute", "drop")

    def impute(self, cells: Cells, markers: Sequence[str], failed: Collection[str] = ()) -> Imputed:
        """The result depends on this sample's stained markers and the model alone."""
        views, check = examine(self, cells, markers, failed)
        columns = positions_of(markers, self.withheld)
        reliance = self.reliance.of(columns)
        estimate, present = self.imputer.estimate(views, markers), views.present
        del views  # the largest of a slide's arrays
        values = self.imputer.columns(estimate, markers)
        intervals, scale = self.intervals.of(columns), self.imputer.scale_of(markers)
        low, high = memory.zeros(values.shape), memory.zeros(values.shape)

        def finish(rows: slice) -> None:
            values[rows] = rounded(values[rows])
            trust = check.trust * reliance.trust(~present[rows])
            low[rows], high[rows] = intervals.around(values[rows], scale, trust)

        for_each(finish, blocks(len(values), BLOCK))
        if self.caller is None:
            return Imputed(values, low, high, check)

        shares, stains = self.marker_shares(cells, check), self.measured_shares(cells, check)
        types, *type_shares = self.called_types(cells, check)
        imputed = shares["share"].to_numpy()[columns]
        chances = self.caller.calibration.of(columns).probabilities(estimate, imputed)
        stained = present.any(axis=1)
        chances[~stained] = np.nan
        gates = gates_for_shares(values if stained.all() else values[stained], imputed)
        calls = Calls(
            chances,
            dict(zip([*stains["name"], *markers], [*stains.pop("threshold"), *gates], strict=True)),
            pd.concat([stains, shares, *type_shares], ignore_index=True)[SHARE_COLUMNS],
            types,
        )
        return Imputed(values, low, high, check, calls)

    def sound_stains(self, check: Check) -> list[str]:
        return [m for m in self.panel if check.missing_values.get(m, 0) < check.cells]

    def gates(self, markers: Sequence[str]) -> Gates:
        assert self.caller
        return self.caller.gates.of(positions_of(markers, self.imputer.markers))

    def measured_shares(self, cells: Cells, check: Check) -> pd.DataFrame:
        return measured_shares(cells, stains := self.sound_stains(check), self.gates(stains))

    def held_out_shares(self, cells: Cells) -> Array | None:
        """For a sample that trained the model, its shares as imputed by folds that left it out."""
        assert self.caller
        shares = np.hstack([part.pilot_shares for part in (self.caller, self.types) if part])
        known = zip(self.description.pilot_fingerprints, shares, strict=True)
        return dict(known).get(cells.fingerprint(self.panel))

    def imputed_shares(self, cells: Cells, check: Check) -> pd.DataFrame:
        """Each withheld marker's share, then each type's, in a sample that was examined."""
        _, *types = self.called_types(cells, check)
        return pd.concat([self.marker_shares(cells, check), *types], ignore_index=True)

    def marker_shares(self, cells: Cells, check: Check) -> pd.DataFrame:
        assert self.caller
        trust, holds = self.standing(self.reliance, check)
        bounds, sound = np.empty((3, len(trust))), np.isin(self.panel, self.sound_stains(check))
        columns = positions_of(self.withheld, self.imputer.markers)
        for stains, some in self.imputer.by_usable_stains(columns):
            shown = cells.only(list(compress(self.panel, stains & sound)))
            bounds[:, some] = self.caller.positives.estimate(shown, trust)[:, some]
        promised = [m.share_grade for m in self.description.markers if m.role != "stain"]
        holds &= ~np.isin(self.withheld, check.turned_poor)
        return pd.DataFrame(dict(zip(BOUNDS, bounds, strict=True))).assign(
            name=self.withheld,
            kind="marker",
            grade=np.where(holds, np.array(promised), "poor"),
            source="imputed",
            gate=gate_sources(self.gates(self.withheld).given),
        )

    def called_types(
        self, cells: Cells, check: Check
    ) -> tuple[TypeCalls, pd.DataFrame] | tuple[None]:
        """Each cell's type and each type's share, if the model knows types."""
        if self.types is None:
            return (None,)
        described, reliance = self.description, self.types.reliance
        trust, holds = self.standing(reliance, check)
        called = self.types.call(cells.only(self.sound_stains(check)), trust)
        sound = ~reliance.turns_poor[self.missing(check) > 0.5].any(axis=0) & (not check.problems)
        grades = np.where(sound, [each.grade for each in described.cell_types], "poor")
        gated = described.workflow and self.gates(described.workflow.markers).given.all()
        shares = pd.DataFrame(dict(zip(BOUNDS, called.bounds, strict=True))).assign(
            name=described.type_names,
            kind="cell_type",
            grade=np.where(holds & sound, [t.share_grade for t in described.cell_types], "poor"),
            source="imputed",
            gate=None if gated is None else gate_sources(np.array(gated)).item(),
        )
        return replace(called, grades=grades.tolist()), shares

    def missing(self, check: Check) -> Array:
        """The share of the sample's cells that lack each stain."""
        return np.array([check.missing_values.get(m, 0) / max(check.cells, 1) for m in self.panel])

    def standing(self, reliance: Reliance, check: Check) -> tuple[Array, Array]:
        """How far to trust each share in this sample, from 0 to 1, and whether its grade holds."""
        (kept,) = reliance.trust(self.missing(check)[None])
        holds = (kept >= LEAST_KEPT) & check.checked & (not check.problems)
        return kept * min(check.trust / USUAL_TRUST, 1), holds


def rounded(values: Array) -> Array:
    """To `DIGITS` significant digits."""
    size = np.floor(np.log10(np.abs(values), out=np.zeros_like(values), where=values != 0))
    factor = POWERS_OF_TEN.take(DIGITS - 1 - np.nan_to_num(size).astype(int), mode="clip")
    return np.asarray(np.rint(values * factor) / factor + 0.0)
