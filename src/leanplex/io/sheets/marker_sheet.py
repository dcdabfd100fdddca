"""MCMICRO's markers.csv: one row per image channel, in image order."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from leanplex.errors import InputError
from leanplex.io.sheets.base import Sheet, read_sheet, require_columns
from leanplex.io.tables.provenance import Origin, Provenance, from_rows, is_true, merged, to_rows
from leanplex.names import match

KNOWN = {
    "marker_name": ("marker", "markers"),
    "cycle_number": ("cycle", "round"),
    "channel_number": (),
    "remove": (),
    "imputed": (),
}


@dataclass(frozen=True, eq=False)
class MarkerSheet:
    name: str
    rows: pd.DataFrame

    @classmethod
    def read(cls, sheet: Sheet) -> Self:
        rows = read_sheet(sheet, KNOWN)
        name = rows.attrs["name"]
        if len(rows.columns) == 1 and "marker_name" not in rows:
            return cls.of([rows.columns[0], *rows.iloc[:, 0]], name)
        require_columns(rows, "marker_name")
        if (rows["marker_name"] == "").any():
            row = (rows["marker_name"] == "").argmax() + 1
            raise InputError(f"{name}: row {row} of the data has no marker_name. Name it.")
        if "channel_number" in rows:
            # nf-core/mcmicro can list a channel once for each exposure time.
            same = [c for c in ("channel_number", "cycle_number", "marker_name") if c in rows]
            repeats = rows.duplicated(same) & (rows["channel_number"] != "")
            rows = rows[~repeats].reset_index(drop=True)
        return cls(name, rows)

    @classmethod
    def of(cls, markers: Sequence[str], name: str) -> Self:
        return cls(name, pd.DataFrame({"marker_name": list(markers)}, dtype=str))

    @cached_property
    def markers(self) -> list[str]:
        """The names as mcquant heads its columns: every copy of a repeated name is numbered."""
        names = self.rows["marker_name"]
        copies, turn = Counter(names), names.groupby(names).cumcount() + 1
        numbered = [f"{n}_{t}" if copies[n] > 1 else n for n, t in zip(names, turn, strict=True)]
        if len(set(numbered)) < len(numbered):
            clash = Counter(numbered).most_common(1)[0][0]
            raise InputError(f"{self.name}: two channels would both be {clash}. Rename one.")
        return numbered

    def among(self, markers: Sequence[str]) -> Self:
        """Only the rows of `markers`."""
        found = match(self.markers, markers, self.name)
        rows = self.rows.assign(marker_name=self.markers)[[m in found for m in self.markers]]
        whole = len(rows) == len(self.rows)
        return self if whole else type(self)(self.name, rows.reset_index(drop=True))

    def column(self, name: str) -> list[str] | None:
        """A column, whatever its letter case; None if it is absent or has gaps."""
        found = [self.rows[other] for other in self.rows if str(other).lower() == name]
        return found[0].tolist() if found and (found[0] != "").all() else None

    def flagged(self, column: str) -> set[str]:
        flags = zip(self.markers, self.rows.get(column, ()), strict=False)
        return {marker for marker, flag in flags if is_true(flag)}

    @cached_property
    def provenance(self) -> Provenance:
        return from_rows(self.rows, self.markers)

    def with_imputed(self, imputed: Provenance | Sequence[str]) -> pd.DataFrame:
        """The sheet to write out. New rows go last, in a cycle of their own: no image has them."""
        record = imputed if isinstance(imputed, Mapping) else dict.fromkeys(imputed, Origin())
        rows, new = self.rows.copy(), [marker for marker in record if marker not in self.markers]
        added = pd.DataFrame({"marker_name": new})
        if "channel_number" not in rows:
            rows.insert(0, "channel_number", [str(row + 1) for row in range(len(rows))])
        for column, step in (("channel_number", 1), ("cycle_number", 0)):
            if column in rows:
                last = (
                    pd.to_numeric(rows[column], errors="coerce").fillna(0).to_numpy().max(initial=0)
                )
                added[column] = [str(int(last) + 1 + step * row) for row in range(len(added))]
        rows = pd.concat([rows, added], ignore_index=True) if len(added) else rows
        rows = to_rows(merged(self.provenance, record), rows, [*self.markers, *new])
        return rows.assign(imputed=rows["imputed"].map({True: "TRUE", False: "FALSE"})).fillna("")
