"""Examine one sample before it is imputed."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Protocol

import numpy as np

from leanplex.cells.sample import Cells, positions_of
from leanplex.cells.views import Views
from leanplex.errors import listed
from leanplex.imputation.base import Imputer
from leanplex.trust.check import FEWEST_CELLS, Check, Fault, Objection, Reference
from leanplex.trust.reliance import Reliance


class Examiner(Protocol):
    """The parts of a model that judge a sample."""

    @property
    def imputer(self) -> Imputer: ...
    @property
    def reference(self) -> Reference: ...
    @property
    def reliance(self) -> Reliance: ...
    @property
    def panel(self) -> list[str]: ...
    @property
    def withheld(self) -> list[str]: ...


def examine(
    model: Examiner, cells: Cells, markers: Sequence[str], failed: Collection[str]
) -> tuple[Views, Check]:
    """What the imputer may see of the sample, and how far `markers` imputed from that hold."""
    if set(failed) & set(cells.markers):
        cells = cells.only([marker for marker in model.panel if marker not in failed])
    views = model.imputer.view(cells)
    check = model.reference.check(model.imputer, cells, views)
    reliance = model.reliance.of(positions_of(markers, model.withheld))
    counts = (~views.present).sum(axis=0)
    gone = counts > len(cells) / 2
    unexpected = gone & ~np.isin(model.panel, list(failed))
    spoiled = np.array(markers, dtype=object)[reliance.turns_poor[gone].any(axis=0)]
    objections = list(check.objections)
    if gone.all():
        why = "all of its stained markers are missing from most cells"
        objections.append(Objection(Fault.NO_STAIN, why))
    elif len(cells) >= FEWEST_CELLS and reliance.turns_poor[unexpected].any():
        why = (
            f"most cells lack {listed(np.array(model.panel)[unexpected])}, "
            f"without which {listed(spoiled)} would be poor"
        )
        objections.append(Objection(Fault.MISSING_STAIN, why))
    return views, replace(
        check,
        objections=objections,
        missing_values={m: int(n) for m, n in zip(model.panel, counts, strict=True) if n},
        turned_poor=list(spoiled),
        out_of_register=list(map(asdict, cells.shifts)),
    )
