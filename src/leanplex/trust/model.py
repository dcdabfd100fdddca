"""A model: an imputer for one panel, with all that is needed to say how far to trust it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, JsonValue

from leanplex import memory
from leanplex.cells.sample import Array, Cells, positions_of
from leanplex.imputation.base import Imputer
from leanplex.threads import blocks, for_each
from leanplex.trust.check import Check, Reference
from leanplex.trust.examination import examine
from leanplex.trust.intervals import Intervals
from leanplex.trust.reliance import Reliance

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
        views, check = examine(self, cells, markers, failed)
        columns = positions_of(markers, self.withheld)
        reliance = self.reliance.of(columns)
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


def rounded(values: Array) -> Array:
    """To `DIGITS` significant digits."""
    size = np.floor(np.log10(np.abs(values), out=np.zeros_like(values), where=values != 0))
    factor = 10.0 ** (DIGITS - 1 - size).clip(0, 22)
    return np.asarray(np.rint(values * factor) / factor + 0.0)
