"""The record of which values in a table are estimates. A column that it lacks was measured."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Literal

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import InputError

RECORD = ".provenance.json"
# The record's name in a DataFrame's `attrs` and an AnnData's `uns`.
STAMP = "leanplex_provenance"
GRADES = ("grade", "share_grade")


@dataclass(frozen=True)
class Origin:
    """How a column was made. A repaired one lists its filled CellIDs, by the table's imageid."""

    kind: Literal["imputed", "repaired"] = "imputed"
    grade: str = ""
    share_grade: str = ""
    cells: Mapping[str, list[int | str]] = field(default_factory=dict)

    def fills(self, ids: Array, image: str) -> Array:
        """Which of one image's cells were filled. A renamed image may be any of them."""
        found = [self.cells[image]] if image in self.cells else self.cells.values()
        return np.asarray(pd.Index(ids).isin([cell for some in found for cell in some]))


Provenance = Mapping[str, Origin]


def merged(*records: Provenance) -> dict[str, Origin]:
    """Later records add to earlier ones, and nothing takes an estimate off the record."""
    record: dict[str, Origin] = {}
    for column, new in (entry for later in records for entry in later.items()):
        old = record.get(column, new)
        grades = {name: getattr(new, name) or getattr(old, name) for name in GRADES}
        record[column] = replace(old if old.kind == "imputed" else new, **grades)
    return record


def imputed_in(record: Provenance) -> dict[str, Origin]:
    return {column: origin for column, origin in record.items() if origin.kind == "imputed"}


def to_text(record: Provenance) -> str:
    return json.dumps({column: vars(origin) for column, origin in record.items()})


def from_text(text: str | bytes, where: object) -> Provenance:
    try:
        return {column: Origin(**origin) for column, origin in json.loads(text).items()}
    except ValueError, TypeError, AttributeError:
        raise InputError(
            f"{where}: the record of imputed and repaired values is damaged. Make the table again."
        ) from None


def from_rows(rows: pd.DataFrame, names: Iterable[str]) -> Provenance:
    """From a marker sheet or an AnnData's `var`, which has a row for each of `names`."""
    texts = rows.reindex(columns=["imputed", *GRADES]).astype(object).fillna("").astype(str)
    return {
        name: Origin("imputed", grade, share_grade)
        for name, (flag, grade, share_grade) in zip(names, texts.to_numpy(), strict=True)
        if is_true(flag)
    }


def to_rows(record: Provenance, rows: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """`rows` with `imputed` and each grade that is known. A user's own grades stay."""
    origins = list(map(imputed_in(record).get, names))
    columns: dict[str, Any] = {"imputed": [origin is not None for origin in origins]}
    for name in GRADES:
        if any(grades := [getattr(origin, name, "") for origin in origins]):
            own = rows.reindex(columns=[name])[name].astype(object).fillna("").astype(str)
            columns[name] = [grade or other for grade, other in zip(grades, own, strict=True)]
    return rows.assign(**columns)


def is_true(flag: str) -> bool:
    return flag.lower() in ("true", "t", "1", "1.0", "yes")


def in_project(table: PurePath) -> bool:
    return table.parent.name == "quantification"


def record_path[P: PurePath](table: P) -> P:
    """The file that holds the record of a table with repaired values."""
    folder = table.parent.parent / "qc" if in_project(table) else table.parent
    return folder / (table.name + RECORD)
