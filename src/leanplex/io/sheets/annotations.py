"""Files that say more about markers and cells: gates, weights and cell types."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leanplex import names
from leanplex.cells.sample import Array, Cells
from leanplex.errors import InputError, listed
from leanplex.io.sheets.base import Sheet, numbers_in, read_sheet, require_columns

MARKER_COLUMN = {"marker_name": ("marker", "markers")}
FOR_ALL_SAMPLES = ("gate", "gates", "global")
UNLABELLED = ("", "unlabelled", "unlabeled", "unknown", "na", "nan")
LARGEST_LOG = 30


def read_weights(sheet: Sheet, markers: Sequence[str], channels: Sequence[str]) -> Array:
    """A weight for each of `markers`, with mean 1. A marker that is not listed weighs 1."""
    rows = read_sheet(sheet, MARKER_COLUMN | {"weight": ("weights",)})
    require_columns(rows, "marker_name", "weight")
    where, weights = rows.attrs["name"], numbers_in(rows, "weight")
    named = known_markers(rows["marker_name"].tolist(), channels, where)
    given = dict(zip(named, weights, strict=True))
    weights = np.array([given.get(marker, 1.0) for marker in markers])
    if not (weights >= 0).all() or not weights.any():
        raise InputError(f"{where}: every weight must be 0 or more, and at least one above 0.")
    return np.asarray(weights / weights.mean())


def known_markers(written: Sequence[str], channels: Sequence[str], where: str) -> list[str]:
    if len(set(written)) < len(written):
        raise InputError(f"{where} lists {max(written, key=written.count)} twice. List it once.")
    return names.require(written, channels, where)


def with_gates(samples: Sequence[Cells], sheet: Sheet, channels: Sequence[str]) -> list[Cells]:
    """Give samples their gates, from markers by samples (scimap) or samples by markers."""
    rows = read_sheet(sheet, MARKER_COLUMN | {"sample": ("slideName", "imageid")})
    where = rows.attrs["name"]
    first = next((name for name in ("marker_name", "sample") if name in rows), rows.columns[0])
    # pandas saves its row numbers in a column with no name.
    others = [name for name in rows.columns if name not in (first, "")]
    logs = pd.DataFrame({name: numbers_in(rows, name) for name in others}, index=rows[first])
    by_sample = first == "sample" or (
        first != "marker_name" and names.match(others, channels, where)
    )
    logs = logs.T if by_sample else logs
    if (logs > LARGEST_LOG).any(axis=None):
        raise InputError(f"{where} holds gates above {LARGEST_LOG}. Give them as natural logs.")
    logs.index = pd.Index(known_markers(list(logs.index), channels, where))
    # scimap gates log1p values; the sheet by samples holds plain logs.
    gates = logs.apply(np.exp if by_sample else np.expm1)
    shared = next((name for name in gates if names.key(str(name)) in FOR_ALL_SAMPLES), None)
    written = [str(name) for name in gates if name != shared]
    columns = names.match_samples([cells.sample for cells in samples], written, where)
    found = [columns.get(cells.sample, shared) for cells in samples]
    if all(column is None for column in found):
        raise InputError(
            f"{where} has gates for {listed(gates)}, but the samples are "
            f"{listed(cells.sample for cells in samples)}. Use their names, or `gates` for all."
        )
    return [
        cells if column is None else replace(cells, gates=dict(gates[column].dropna()))
        for cells, column in zip(samples, found, strict=True)
    ]


def read_cell_types(sheet: Sheet, kept: Collection[str] = ()) -> pd.DataFrame:
    """`sample` (if given), `CellID` and `cell_type`, as text, for the cells that have a type.

    `kept` are types whose names would otherwise say that a cell has none.
    """
    known: Mapping[str, Sequence[str]] = {
        "cell_type": ("phenotype",),
        "CellID": (),
        "sample": ("imageid",),
    }
    rows = read_sheet(sheet, known)
    require_columns(rows, "CellID", "cell_type")
    ids = pc.replace_substring_regex(pa.array(rows["CellID"], pa.string()), r"^(\d+)\.0*$", r"\1")
    rows["CellID"] = ids.to_pandas().array
    if (repeated := rows.duplicated([c for c in ("sample", "CellID") if c in rows])).any():
        raise InputError(
            f"{rows.attrs['name']} lists cell {rows['CellID'][repeated].iloc[0]} twice. "
            "List each cell once, with its sample."
        )
    unlabelled = [name for name in rows["cell_type"].unique() if name.lower() in UNLABELLED]
    return rows[~rows["cell_type"].isin(set(unlabelled) - set(kept))]


def with_cell_types(
    samples: Sequence[Cells], sheet: Sheet, kept: Collection[str] = ()
) -> tuple[list[Cells], list[str]]:
    """Give cells their types as codes (-1 for none), and return the names behind the codes."""
    rows = read_cell_types(sheet, kept)
    where = rows.attrs["name"]
    if "sample" not in rows:
        if len(samples) > 1:
            require_columns(rows, "sample")
        rows = rows.assign(sample=samples[0].sample)
    codes, types = pd.factorize(rows["cell_type"], sort=True)
    groups = rows.groupby("sample").indices
    written = names.match_samples(
        [cells.sample for cells in samples], list(map(str, groups)), where
    )
    typed = []
    for cells in samples:
        members = np.asarray(groups.get(written.get(cells.sample), []), dtype=int)
        found = pd.Index(rows["CellID"].iloc[members]).get_indexer(
            pd.Index(np.asarray(cells.ids)).astype(str)
        )
        typed.append(replace(cells, types=np.append(codes[members], -1)[found]))
    if len(set(np.concatenate([np.unique(np.asarray(cells.types)) for cells in typed])) - {-1}) < 2:
        raise InputError(
            f"{where} gives fewer than two cell types to the cells of "
            f"{listed(cells.sample for cells in samples)}. Check its sample and CellID columns."
        )
    return typed, list(types)
