"""What `repair` gives: its result, the edited tables, the files in qc/ and the report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import listed
from leanplex.filling import Filled
from leanplex.io.output import project_writer as writer
from leanplex.io.project.opening import Project
from leanplex.io.project.places import REPAIRS
from leanplex.io.project.source import Part, Source
from leanplex.io.tables.base import Edit, Table
from leanplex.io.tables.provenance import Origin
from leanplex.report.repair import DamageMap, repair_page
from leanplex.trust.model import rounded

WORST_FIRST = ("poor", "fair", "good")


@dataclass(frozen=True, eq=False)
class Repair:
    """By sample: `repairs` as in qc/, the CellIDs `left_out`, and, with no folder, the `tables`."""

    summary: pd.DataFrame
    notes: list[str]
    repairs: dict[str, pd.DataFrame]
    left_out: dict[str, Array]
    tables: dict[str, Any]

    @property
    def headline(self) -> str:
        total = self.summary.drop(columns="sample").sum()
        text = (
            f"Filled {total['values_filled']:,} values in {total['cells_repaired']:,} of "
            f"{total['cells']:,} cells. Left out {total['cells_left_out']:,} cells"
        )
        empty = total["values_left_empty"]
        return text + (f", and left {empty:,} values empty." if empty else ".")


@dataclass(frozen=True, eq=False)
class Repaired:
    """One sample. `gaps` marks its lost values, and `unwritten` holds the poor fills."""

    source: Source
    part: Part
    gaps: Array
    fills: list[Filled]
    unwritten: list[Filled]
    left_out: Array

    @cached_property
    def emptied(self) -> Array:
        """Cells x markers: the lost values that stay in the table with no estimate."""
        emptied: Array = self.gaps & ~self.left_out[:, None]
        for filled in self.fills:
            emptied[filled.rows, self.part.cells.markers.index(filled.marker)] = False
        return emptied


def edit_of(samples: Sequence[Repaired], project: Project) -> Edit:
    """The changes to the table that `samples` share."""
    source, markers = samples[0].source, samples[0].part.cells.markers
    columns = {m: source.table.columns.named[name] for m, name in source.find(markers).items()}
    kept = np.ones(sum(len(sample.part.rows) for sample in samples), bool)
    replaced: dict[str, Array] = defaultdict(lambda: np.full(len(kept), np.nan))
    emptied: dict[str, Array] = defaultdict(lambda: np.zeros(len(kept), bool))
    grades = defaultdict(list)
    for sample in samples:
        kept[sample.part.rows[sample.left_out]] = False
        for filled in sample.fills:
            replaced[columns[filled.marker]][sample.part.rows[filled.rows]] = rounded(filled.value)
            grades[columns[filled.marker]].append(filled.grade)
        for marker, empty in zip(markers, sample.emptied.T, strict=True):
            if empty.any():
                emptied[columns[marker]][sample.part.rows[empty]] = True
    return Edit(
        writer.in_order_of(source.table.header, project.sources[0].table.header),
        replaced=dict(replaced),
        kept=kept,
        emptied=dict(emptied),
        origins={name: Origin(grade=min(g, key=WORST_FIRST.index)) for name, g in grades.items()},
    )


def repairs_of(sample: Repaired) -> pd.DataFrame:
    part, spelling = sample.part, sample.source.find(sample.part.cells.markers)

    def frame(filled: Filled) -> pd.DataFrame:
        value = rounded(filled.value)
        return pd.DataFrame(
            {
                "CellID": np.asarray(part.cells.ids)[filled.rows],
                "marker_name": pd.array([spelling[filled.marker]] * len(value), "string"),
                "original": part.measured[filled.rows, part.cells.markers.index(filled.marker)],
                "value": value,
                "low": np.minimum(filled.low, value),
                "high": np.maximum(filled.high, value),
                "grade": pd.array([filled.grade] * len(value), "string"),
            }
        )

    none = np.empty(0)
    nothing = Filled(0, part.cells.markers[0], "", np.empty(0, int), none, none, none)
    return pd.concat(map(frame, sample.fills or [nothing]), ignore_index=True)


def summary_of(sample: Repaired) -> dict[str, str | int]:
    return {
        "sample": sample.part.cells.sample,
        "cells": len(sample.part.cells),
        "cells_repaired": len(set().union(*(filled.rows for filled in sample.fills))),
        "values_filled": sum(len(filled.rows) for filled in sample.fills),
        "cells_left_out": int(sample.left_out.sum()),
        "values_left_empty": int(sample.emptied.sum()),
    }


def channel_notes(samples: Sequence[Repaired]) -> list[str]:
    return [
        f"{sample.part.cells.sample}: {listed(whole)} {outcome}"
        for sample in samples
        for fills, outcome in (
            (sample.fills, "was filled on the other samples' scale."),
            (sample.unwritten, "was left empty, as its fill is poor. --all-markers writes it."),
        )
        if (whole := [filled.marker for filled in fills if filled.whole_channel])
    ]


def write_table(folder: Path, name: str, samples: Sequence[Repaired], edit: Edit) -> None:
    """One table, and the files in qc/ of each of its samples."""
    source = samples[0].source
    writer.write_table(folder, source, name, edit)
    rows = original_rows(source.table, np.concatenate([s.part.rows[s.left_out] for s in samples]))
    for sample in samples:
        where = folder, source, name, sample.part.cells.sample
        repairs_of(sample).to_parquet(writer.qc_path(*where, REPAIRS), index=False)
        left_out = rows.loc[sample.part.rows[sample.left_out]]
        left_out.to_csv(writer.qc_path(*where, "left_out.csv"), index=False)


def original_rows(table: Table, rows: Array) -> pd.DataFrame:
    """Some rows as the table has them, by their numbers."""
    found, start = [], 0
    for batch in table.batches(table.header) if len(rows) else ():
        here = rows[(rows >= start) & (rows < start + len(batch[0]))]
        columns = (column.take(here - start).to_numpy(zero_copy_only=False) for column in batch)
        found.append(pd.DataFrame(dict(zip(table.header, columns, strict=True)), here))
        start += len(batch[0])
    return pd.concat(found) if found else pd.DataFrame(columns=table.header)


def write_page(folder: Path, data: str, result: Repair, samples: Sequence[Repaired]) -> None:
    estimates = pd.DataFrame(
        [
            (filled.marker, filled.grade, written, len(filled.rows))
            for sample in samples
            for written, fills in ((True, sample.fills), (False, sample.unwritten))
            for filled in fills
        ],
        columns=["marker_name", "grade", "written", "values"],
    )
    maps = [
        DamageMap(
            s.part.cells,
            {
                s.source.sheet_round(turn): lost
                for turn, lost in s.part.losses.items()
                if lost.any()
            },
            s.left_out,
            s.emptied.any(axis=1),
        )
        for s in samples
    ]
    repair_page(folder, data, result.headline, result.summary, result.notes, estimates, maps)
