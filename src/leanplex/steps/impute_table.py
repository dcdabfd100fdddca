"""Impute one table. The command and the pipeline's tasks both go through here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from leanplex import memory, names
from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.imputation.pixel.painting import Painter
from leanplex.io.images.cropping import Cropper, require_pixels
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output import project_writer as writer
from leanplex.io.project.source import Part, Source
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.tables.base import Edit
from leanplex.io.tables.columns import Columns
from leanplex.steps.painted import Images
from leanplex.trust.check import Check
from leanplex.trust.model import Imputed, Model

Record = dict[str, Any]
LIGHT_BYTES = 2**24


@dataclass(frozen=True)
class Pattern:
    """What a project's tables follow: one table's column order, imputed markers and sheet."""

    table: str
    header: list[str]
    added: list[str]
    sheet: MarkerSheet


@dataclass(frozen=True)
class Job:
    """A model and the options that apply to every sample."""

    model: Model
    model_record: Mapping[str, str]
    all_markers: bool
    force: bool
    failed: Sequence[str]
    suffix: str
    images: bool

    @classmethod
    def of(cls, model: Model | Path | str, *, failed: Sequence[str], **options: Any) -> Self:
        loaded = model if isinstance(model, Model) else load_model(model)
        stains = names.require(failed, loaded.panel, "--failed")
        if set(stains) == set(loaded.panel):
            raise InputError("--failed names the whole panel, which leaves nothing to impute from.")
        return cls(loaded, model_record(model), failed=stains, **options)

    @property
    def settings(self) -> Record:
        options = ("all_markers", "force", "failed", "suffix", "images")
        return {**{name: getattr(self, name) for name in options}, **self.model_record}

    def pattern(self, source: Source) -> Pattern:
        added = list(self.columns_for(source))
        sheet = writer.marker_sheet(source, [marker + self.suffix for marker in added])
        return Pattern(source.table.name, source.table.header, added, sheet)

    def require_imputable(self, source: Source, pattern: Pattern) -> None:
        """What can be refused before any cell is read."""
        # One markers.csv describes the output, so a marker is imputed in every table or in none.
        if differing := sorted(self.columns_for(source).keys() ^ set(pattern.added)):
            raise InputError(
                f"{listed(differing)} is measured in only one of {pattern.table} "
                f"and {source.table.name}. Impute them apart, or give a --suffix."
            )
        if self.model.imputer.needs_pixels:
            require_pixels([source], f"this {self.model.imputer.name} model")
        if self.images and source.primary:
            require_pixels([source], "--images")

    def columns_for(self, source: Source) -> dict[str, str]:
        """The new column of each marker to impute. A column that is already there is kept."""
        markers = (
            self.model.withheld if self.all_markers else self.model.description.having("impute")
        )
        wanted = [marker + self.suffix for marker in markers]
        stains = set(source.find(self.model.panel, self.failed, can_fail=True).values())
        offered = [name for name in source.table.columns.named if name not in stains]
        there = names.match(wanted, offered, source.table.name)
        if again := [name for name in there.values() if name in source.imputed]:
            raise InputError(
                f"{source.table.name} already has {listed(again)} imputed. Impute the original "
                "table, or give the new columns a --suffix."
            )
        if clash := [name for name in wanted if name in source.table.header and name not in there]:
            raise InputError(f"{source.table.name} already has {listed(clash)}. Give a --suffix.")
        return {
            marker: name + source.table.columns.suffix
            for marker, name in zip(markers, wanted, strict=True)
            if name not in there
        }

    def is_light(self, sources: Sequence[Source]) -> bool:
        """Whether several tables can be in hand at once. A large one shares out its own work."""
        if self.images or self.model.imputer.needs_pixels:
            return False
        return all(
            s.path.stat().st_size < LIGHT_BYTES for s in sources if s.path and s.path.exists()
        )

    def run(
        self, source: Source, pattern: Pattern, scratch: Path | None, places: dict[Path, Path]
    ) -> Outcome:
        """Impute one table. `places` says where each image goes, if images are painted."""
        columns = self.columns_for(source)
        stains = [marker for marker in self.model.panel if marker not in self.failed]
        parts = source.read(source.find(stains))
        imputer = self.model.imputer
        samples = Cropper([source], imputer.crop_side, scratch)(part.cells for part in parts)
        each = (self.model.impute(cells, list(columns), self.failed) for cells in samples)
        values, doubts = gathered(parts, each, len(columns))
        doubted = [p.cells.sample for p, d in zip(parts, doubts, strict=True) if d.check.problems]
        refused = doubted if not self.force else []
        header = writer.in_order_of(source.table.header, pattern.header)
        place = Columns.of(header, source.table.name).insert_at
        edit = Edit(
            [*header[:place], *columns.values(), *header[place:]],
            added=dict(zip(columns.values(), values.T, strict=True)),
        )
        checks = [
            self.record(source, part, doubt.check, columns, refused)
            for part, doubt in zip(parts, doubts, strict=True)
        ]
        intervals = [
            intervals_of(part, doubt, [marker + self.suffix for marker in columns])
            for part, doubt in zip(parts, doubts, strict=True)
        ]
        if self.images and source.primary and not refused:
            cells = samples[0]
            paint = Painter(imputer, imputer.view(cells), np.asarray(cells.ids), [*columns], values)
            Images(pattern.sheet, places, self.suffix).write(source, cells, paint)
        return Outcome(None if refused else edit, checks, intervals)

    def record(
        self,
        source: Source,
        part: Part,
        check: Check,
        columns: dict[str, str],
        refused: list[str],
    ) -> Record:
        described = self.model.description
        status = "refused" if refused else "forced" if check.problems else "imputed"
        grades = {
            marker.name: marker.grade for marker in described.markers if marker.name in columns
        }
        measured = names.match(self.model.withheld, source.table.columns.markers, source.table.name)
        return {
            "sample": part.cells.sample,
            "status": status,
            **check.record(),
            "problems": check.problems
            or [f"it shares a table with {listed(refused)}"] * bool(refused),
            "imputed": [] if refused else [marker + self.suffix for marker in columns],
            "grades": grades | dict.fromkeys(check.turned_poor, "poor"),
            "stained": [marker for marker in self.model.panel if marker not in self.failed],
            "failed": list(self.failed),
            "measured_and_kept": list(measured.values()),
            "left_out": [] if self.all_markers else described.having("drop"),
        }


@dataclass(frozen=True)
class Outcome:
    """One table's edit (None if refused), with a check and intervals for each of its samples."""

    edit: Edit | None
    checks: list[Record]
    intervals: list[dict[str, Array]]

    def write(self, folder: Path, source: Source, table_name: str) -> None:
        for check, intervals in zip(self.checks, self.intervals, strict=True):
            where = folder, source, table_name, check["sample"]
            writer.write_json(writer.qc_path(*where, "check.json"), check | {"table": table_name})
            if self.edit:
                writer.write_parquet(writer.qc_path(*where, "intervals.parquet"), intervals)
        if self.edit:
            writer.write_table(folder, source, table_name, self.edit)


class Doubt(NamedTuple):
    """How far to trust one sample's imputed values."""

    check: Check
    low: Array
    high: Array


def gathered(
    parts: Sequence[Part], results: Iterator[Imputed], markers: int
) -> tuple[Array, list[Doubt]]:
    """The values in the table's order, and each sample's doubt. A large table's go to disk."""
    if len(parts) == 1:
        return (only := next(results)).values, [Doubt(only.check, only.low, only.high)]
    cells = sum(len(part.rows) for part in parts)
    values, low, high = (memory.zeros((cells, markers)) for _ in range(3))
    doubts, rows = [], slice(0, 0)
    for part, result in zip(parts, results, strict=True):
        rows = slice(rows.stop, rows.stop + len(part.rows))
        values[part.rows], low[rows], high[rows] = result.values, result.low, result.high
        doubts.append(Doubt(result.check, low[rows], high[rows]))
    return values, doubts


def intervals_of(part: Part, doubt: Doubt, markers: Sequence[str]) -> dict[str, Array]:
    columns = {"CellID": np.asarray(part.cells.ids)}
    for marker, low, high in zip(markers, doubt.low.T, doubt.high.T, strict=True):
        columns |= {f"{marker}_low": low, f"{marker}_high": high}
    return columns
