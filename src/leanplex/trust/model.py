"""A model: an imputer for one panel, with all that is needed to say how far to trust it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, JsonValue

from leanplex import memory
from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.errors import listed
from leanplex.imputation.base import Imputer
from leanplex.threads import blocks, for_each
from leanplex.trust.check import FEWEST_CELLS, Check, Reference
from leanplex.trust.intervals import Intervals

# More digits would only show the rounding of float32.
DIGITS = 6
BLOCK = 2**14


class Marker(BaseModel):
    name: str
    role: Literal["stain", "impute", "drop"]
    score: float | None = None
    gate_f1: float | None = None
    grade: Literal["good", "fair", "poor"] | None = None


class Description(BaseModel):
    """What the model file says of itself in plain JSON."""

    leanplex: str
    imputer: str
    seed: int
    settings: dict[str, JsonValue]
    markers: list[Marker]
    held_out: Literal["patients", "samples", "regions"]
    pilot_cells: int
    pilot_fingerprints: list[str]
    curve: list[dict[str, float | None]]

    def having(self, *roles: str) -> list[str]:
        return [marker.name for marker in self.markers if marker.role in roles]


@dataclass(frozen=True, eq=False)
class Reliance:
    """Stained x withheld markers: what is left without that stain, and whether it is poor.

    `likeness` is the correlation between a marker imputed with and without the stain.
    """

    likeness: Array
    turns_poor: Array

    def of(self, columns: Array) -> Self:
        return type(self)(self.likeness[:, columns], self.turns_poor[:, columns])

    def trust(self, missing: Array) -> Array:
        """From 0 to 1 for each withheld marker: in one row, or in one for each cell."""
        if not missing.any():
            return np.ones((1, self.likeness.shape[1]))
        # Stains that stand in for each other are only missed once several are gone.
        several = (missing.sum(axis=1, keepdims=True) - 1).clip(0) / max(missing.shape[1] - 1, 1)
        return np.asarray(np.exp(missing @ np.log(self.likeness.clip(1e-3, 1))) * (1 - several))


@dataclass(frozen=True, eq=False)
class Imputed:
    """One sample's imputed values and 90% intervals, cells x markers."""

    values: Array
    low: Array
    high: Array
    check: Check


@dataclass(frozen=True, eq=False)
class Model:
    description: Description
    imputer: Imputer
    intervals: Intervals
    reference: Reference
    reliance: Reliance

    @property
    def panel(self) -> list[str]:
        return self.description.having("stain")

    @property
    def withheld(self) -> list[str]:
        return self.description.having("impute", "drop")

    def impute(self, cells: Cells, markers: Sequence[str], failed: Collection[str] = ()) -> Imputed:
        """The result depends on this sample's stained markers and the model alone."""
        if set(failed) & set(cells.markers):
            cells = cells.only([marker for marker in self.panel if marker not in failed])
        views = self.imputer.view(cells)
        columns = positions_of(markers, self.withheld)
        reliance = self.reliance.of(columns)
        check = self.reference.check(self.imputer, cells, views)
        check = self.with_missing(check, ~views.present, markers, reliance, failed)
        values, present = self.imputer.impute(views, markers), views.present
        del views  # the largest of a slide's arrays
        intervals, scale = self.intervals.of(columns), self.imputer.scale_of(markers)
        low, high = memory.zeros(values.shape), memory.zeros(values.shape)

        def finish(rows: slice) -> None:
            values[rows] = rounded(values[rows])
            trust = check.trust * reliance.trust(~present[rows])
            low[rows], high[rows] = intervals.around(values[rows], scale, trust)

        for_each(finish, blocks(len(values), BLOCK))
        return Imputed(values, low, high, check)

    def with_missing(
        self,
        check: Check,
        missing: Array,
        markers: Sequence[str],
        reliance: Reliance,
        failed: Collection[str],
    ) -> Check:
        """Record missing stains, and object where one that nobody named spoils a marker."""
        counts = missing.sum(axis=0)
        gone = counts > len(missing) / 2
        unexpected = gone & ~np.isin(self.panel, list(failed))
        spoiled = np.array(markers, dtype=object)[reliance.turns_poor[gone].any(axis=0)]
        problems = list(check.problems)
        if gone.all():
            problems.append("all of its stained markers are missing from most cells")
        elif len(missing) >= FEWEST_CELLS and reliance.turns_poor[unexpected].any():
            problems.append(
                f"most cells lack {listed(np.array(self.panel)[unexpected])}, "
                f"without which {listed(spoiled)} would be poor"
            )
        return replace(
            check,
            problems=problems,
            missing_values={m: int(n) for m, n in zip(self.panel, counts, strict=True) if n},
            turned_poor=list(spoiled),
        )


def rounded(values: Array) -> Array:
    """To `DIGITS` significant digits."""
    size = np.floor(np.log10(np.abs(values), out=np.zeros_like(values), where=values != 0))
    factor = 10.0 ** (DIGITS - 1 - size).clip(0, 22)
    return np.asarray(np.rint(values * factor) / factor + 0.0)
