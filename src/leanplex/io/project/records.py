"""Find the record of a table's imputed and repaired values in the files that travel with it."""

from collections.abc import Callable, Iterable
from pathlib import Path, PurePath

import pandas as pd

from leanplex.io.output.folder import file_name
from leanplex.io.project.layout import OWN_SHEET, sample_name, stem
from leanplex.io.project.places import REPAIRS
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.tables.base import Table
from leanplex.io.tables.delimited import reading
from leanplex.io.tables.provenance import Origin, Provenance, from_text, in_project, record_path
from leanplex.io.tables.steinbock_table import companions_of


def record_files[P: PurePath](table: P, sample: str = "") -> list[P]:
    """Every file that can say which of a table's values are estimates, or where its cells lie.

    `table` is the real path, past any link. Copy or stage those that exist in the same layout.
    """
    return [
        *sheets_of(table),
        record_path(table),
        *repair_lists(table, [sample]),
        *companions_of(table),
    ]


def sheets_of[P: PurePath](table: P) -> list[P]:
    own = table.with_name(stem(table) + OWN_SHEET)
    return [own, table.parent.parent / "markers.csv"] if in_project(table) else [own]


def repair_lists[P: PurePath](table: P, samples: Iterable[str]) -> list[P]:
    """Where `repair` lists its values for people. Its older outputs have no other record."""
    names = [table.name, *map(file_name, filter(None, samples)), sample_name(table)]
    folder = table.parent.parent / "qc"
    return [folder / f"{name}.{REPAIRS}" for name in dict.fromkeys(names) if in_project(table)]


def records_of(
    table: Table, path: Path, sample: str, sheet_at: Callable[[Path], MarkerSheet]
) -> list[Provenance]:
    path = path.resolve()
    sheets = [sheet_at(file).provenance for file in sheets_of(path) if file.is_file()]
    if not (record := record_path(path)).is_file():
        return [*sheets, listed_repairs(table, path, sample)]
    with reading(record):
        return [*sheets, from_text(record.read_bytes(), record)]


def listed_repairs(table: Table, path: Path, sample: str) -> Provenance:
    joined = table.columns.image and any(path.parent.parent.glob(f"qc/*.{REPAIRS}"))
    cells: dict[str, dict[str, list[int | str]]] = {}
    images: list[str] = sorted(set(table.identities()[1])) if joined else [""]
    for image in images:
        lists = repair_lists(path, [f"{path.name}--{image}", image, sample])
        if file := next(filter(Path.is_file, lists), None):
            with reading(file):
                repairs = pd.read_parquet(file, columns=["CellID", "marker_name"])
            for marker, ids in repairs.groupby("marker_name")["CellID"]:
                cells.setdefault(str(marker), {name: [] for name in images})[image] = ids.tolist()
    return {marker: Origin("repaired", cells=filled) for marker, filled in cells.items()}
