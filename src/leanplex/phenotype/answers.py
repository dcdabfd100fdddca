"""Answers in files: labels.csv, which has them in the order given, and known cell types."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.io.output.durable import replacing
from leanplex.io.output.folder import lock
from leanplex.io.sheets.annotations import UNLABELLED, with_cell_types
from leanplex.io.sheets.base import (
    FORMULA_STARTS,
    Sheet,
    numbers_in,
    read_sheet,
    require_columns,
    write_summary,
)
from leanplex.phenotype.classifier import REST, UNKNOWN
from leanplex.phenotype.cohort import Cohort
from leanplex.phenotype.learner import Answers

LABELS = "labels.csv"
COLUMNS = ("sample", "CellID", "cell_type")
PLACE = ("X_centroid", "Y_centroid")


def rest_name(types: Sequence[str]) -> str:
    """The class of all cells that are none of `types`."""
    return REST + " or ".join(types)


def excluded_by(rest: str) -> list[list[str]]:
    """The types that a rest class may stand against: "or" can also be part of one name."""
    excluded = rest.removeprefix(REST)
    return [[excluded], excluded.split(" or ")]


def require_exclusive(classes: Collection[str], where: object) -> None:
    """A cell answered "not T" may well be a B cell, so the two cannot be taught together."""
    for rest in (name for name in classes if name.startswith(REST)):
        if not any({*classes} <= {*types, rest} for types in excluded_by(rest)):
            raise InputError(
                f"{where}: `{rest}` overlaps with another of {listed(classes)}. To teach other "
                "types, choose another -o and name them all in --type."
            )


def require_class_name(name: str) -> None:
    """Other tools must read the name back from a sheet as it was written."""
    if name.lower() in UNLABELLED or name.startswith(FORMULA_STARTS) or not name.isprintable():
        raise InputError(
            f"{name!r} cannot name a cell type: it reads as no type, or as a formula in a "
            "spreadsheet. Choose another name."
        )


def labels_table(answers: Answers, cohort: Cohort) -> pd.DataFrame:
    rows = []
    for cell, name in answers:
        sample, row = cohort.locate(cell)
        cells = cohort.samples[sample]
        place = (np.nan, np.nan) if cells.positions is None else cells.positions[row]
        rows.append((cells.sample, np.asarray(cells.ids)[row], name, *place))
    return pd.DataFrame(rows, columns=[*COLUMNS, *PLACE])


def write_labels(answers: Answers, cohort: Cohort, path: Path) -> None:
    with replacing(path) as draft:
        write_summary(labels_table(answers, cohort), draft)


def read_labels(sheet: Sheet, cohort: Cohort) -> Answers:
    """Every row must be a cell of the cohort: saving would drop a row that was passed over."""
    rows = read_sheet(sheet, dict.fromkeys((*COLUMNS, *PLACE), ()))
    require_columns(rows, *COLUMNS)
    where = rows.attrs["name"]
    mend = "Give the INPUT that these answers were made on, or choose another -o."
    numbers = np.full(len(rows), -1)
    for cells, start in zip(cohort.samples, cohort.starts, strict=False):
        own = np.flatnonzero(rows["sample"].isin([cells.sample, f"'{cells.sample}"]))
        if not len(own):
            continue
        ids = pd.Index(np.asarray(cells.ids))
        written = rows["CellID"].iloc[own]
        asked = numbers_in(rows, "CellID")[own] if ids.dtype.kind == "i" else written
        found = ids.get_indexer(pd.Index(asked))
        numbers[own] = np.where(found < 0, -1, found + start)
        if cells.positions is not None and all(column in rows for column in PLACE):
            places = np.column_stack([numbers_in(rows, column)[own] for column in PLACE])
            same = np.isclose(places, cells.positions[found], atol=1) | np.isnan(places)
            moved = ~same.all(axis=1) & (found >= 0)
            if moved.any():
                raise InputError(
                    f"{where}: cell {written.iloc[moved.argmax()]} of {cells.sample} was elsewhere "
                    f"when it was labelled, as after a new segmentation. {mend}"
                )
    for faulty, cause in (
        (numbers < 0, f"is not in the input. {mend}"),
        (pd.Index(numbers).duplicated(), "is listed twice. Keep one row."),
    ):
        if faulty.any():
            row = rows.iloc[faulty.argmax()]
            raise InputError(f"{where}: cell {row['CellID']} of {row['sample']} {cause}")
    types = rows["cell_type"].mask(rows["cell_type"].str.lower().isin(UNLABELLED), UNKNOWN)
    require_exclusive(sorted(set(types) - {UNKNOWN}), where)
    return tuple(zip(numbers.tolist(), types.tolist(), strict=True))


def sole_use(folder: Path) -> AbstractContextManager[None]:
    """Two pages on one folder would write over each other's answers."""
    return lock(
        folder, f"A labelling page is open on {folder}. Finish there, or choose another -o."
    )


def known_classes(cohort: Cohort, answers: Sheet, types: Sequence[str]) -> Array:
    """The class of every cell: one of `types` or the rest, or with no `types` its own."""
    typed, names = with_cell_types(cohort.samples, answers)
    codes = np.concatenate([np.asarray(cells.types) for cells in typed])
    present = [names[code] for code in np.unique(codes[codes >= 0])]
    if absent := [name for name in types if name not in present]:
        where = answers if isinstance(answers, str | Path) else "the given sheet"
        raise InputError(
            f"{where} calls no cell of the input {listed(absent)}; its types are "
            f"{listed(present, 30)}. Check --type."
        )
    classes = [name if name in types or not types else rest_name(types) for name in names]
    return np.asarray(np.array([*classes, UNKNOWN], dtype=object)[codes])
