"""The first part of `impute`: settle what all of a project's tables have in common."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.errors import InputError, listed
from leanplex.io.images.cropping import require_pixels
from leanplex.io.model_file import load_model, model_record
from leanplex.io.output.project_writer import in_order_of
from leanplex.io.project.places import surveyed
from leanplex.io.project.source import Source
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.tables.provenance import GRADES, Origin
from leanplex.trust.model import Model

WORST_FIRST = ("poor", "", "fair", "good")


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
    def settings(self) -> dict[str, Any]:
        options = ("all_markers", "force", "failed", "suffix", "images")
        return {**{name: getattr(self, name) for name in options}, **self.model_record}

    @property
    def reads_images(self) -> bool:
        return self.images or self.model.imputer.needs_pixels

    @property
    def stains(self) -> list[str]:
        return [marker for marker in self.model.panel if marker not in self.failed]

    @cached_property
    def spoiled(self) -> list[str]:
        """The markers that turn poor without the failed stains."""
        turns_poor = self.model.reliance.turns_poor[np.isin(self.model.panel, self.failed)]
        return [m for m, poor in zip(self.model.withheld, turns_poor.any(0), strict=True) if poor]

    @cached_property
    def markers(self) -> list[str]:
        """The withheld markers that are fit to write."""
        if self.all_markers:
            return self.model.withheld
        return [m for m in self.model.description.having("impute") if m not in self.spoiled]

    def grades(self, marker: str) -> dict[str, str]:
        (described,) = (m for m in self.model.description.markers if m.name == marker)
        grades = {name: getattr(described, name, None) or "" for name in GRADES}
        return {n: "poor" if g and marker in self.spoiled else g for n, g in grades.items()}

    def find(self, source: Source, wanted: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """The table's name for those of `wanted` that it has, and which of these are empty."""
        panel, withheld, named = self.model.panel, self.model.withheld, source.table.columns.named
        # Seeking all at once keeps `CD4 Cy7` from standing in for a `CD4` that the model also has.
        own = source.find([*panel, *withheld], [*self.failed, *withheld], can_fail=True)
        taken = {name for marker, name in own.items() if marker in panel or marker not in wanted}
        found = names.match(wanted, [n for n in named if n not in taken], source.table.name)
        empty = source.empty(list(found.values()))
        labels = source.table.text_columns([named[name] for name in empty]) if empty else []
        return found, [name for name in empty if named[name] not in labels]

    def columns_for(self, source: Source, markers: Sequence[str]) -> dict[str, str]:
        """The column of each marker to impute. A measured one is kept, and an empty one filled."""
        if source.fault:
            raise source.fault
        table, wanted = source.table, {marker + self.suffix: marker for marker in markers}
        found, empty = self.find(source, list(wanted))
        if again := [name for name in found.values() if name in source.imputed]:
            raise InputError(
                f"{table.name} already has {listed(again)} imputed. Impute the original "
                "table, or give the new columns a --suffix."
            )
        if clash := [name for name in wanted if name in table.header and name not in found]:
            raise InputError(f"{table.name} already has {listed(clash)}. Give a --suffix.")
        return {
            marker: table.columns.named[found[name]]
            if name in found
            else table.columns.column_for(name)
            for name, marker in wanted.items()
            if name not in found or found[name] in empty
        }


@dataclass(frozen=True)
class Plan:
    """What every output table follows: one table's column order, imputed markers and sheet.

    `markers` are those that some model would write, and `added` those of them that the table lacks.
    `grades` holds each withheld marker's two grades: the worst among the models that write it.
    """

    table: str
    header: list[str]
    markers: list[str]
    added: list[str]
    grades: dict[str, dict[str, str]]
    sheet_columns: dict[str, list[str]]

    @property
    def sheet(self) -> MarkerSheet:
        return MarkerSheet("the output's markers.csv", pd.DataFrame(self.sheet_columns, dtype=str))

    def columns_for(self, job: Job, source: Source) -> dict[str, str]:
        columns = job.columns_for(source, self.markers)
        if job.model.imputer.needs_pixels:
            require_pixels([source], f"this {job.model.imputer.name} model")
        if job.images and source.primary:
            require_pixels([source], "--images")
        # One markers.csv describes the output, so a marker is imputed in every table or in none.
        if differing := sorted(columns.keys() ^ set(self.added)):
            raise InputError(
                f"{listed(differing)} is measured in only one of {self.table} "
                f"and {source.table.name}. Impute them apart, or give a --suffix."
            )
        return columns

    def header_for(self, source: Source, columns: Mapping[str, str]) -> list[str]:
        return in_order_of(header_with(source, columns), self.header)


def plan(jobs: Sequence[Job], sources: Sequence[Source]) -> Plan:
    """Follow the first table that lacks the same markers as most do, so an odd one fails alone.

    There is a job for each model in use. Their tables all get the same columns.
    """
    first, written = jobs[0], {marker for job in jobs for marker in job.markers}
    markers = [marker for marker in first.model.withheld if marker in written]

    def worst_grades(marker: str) -> dict[str, str]:
        writers = [job for job in jobs if marker in job.markers] or jobs
        each = [job.grades(marker) for job in writers]
        return {name: min((g[name] for g in each), key=WORST_FIRST.index) for name in GRADES}

    grades = {marker: worst_grades(marker) for marker in first.model.withheld}

    def following(source: Source) -> Plan:
        columns = first.columns_for(source, markers)
        sheet = source.sheet_with({m + first.suffix: origin(grades[m]) for m in columns})
        rows = {str(name): values.tolist() for name, values in sheet.rows.items()}
        header = header_with(source, columns)
        return Plan(source.table.name, header, markers, list(columns), grades, rows)

    plans: list[Plan] = []
    faults: list[InputError] = []
    for candidates in (surveyed(sources), sources):
        for source in candidates:
            try:
                plans.append(following(source))
            except InputError as fault:
                faults.append(fault)
        if plans:
            votes = Counter(tuple(each.added) for each in plans)
            return max(plans, key=lambda each: votes[tuple(each.added)])
    raise faults[0]


def origin(grades: Mapping[str, str]) -> Origin:
    return Origin(grade=grades["grade"], share_grade=grades["share_grade"])


def header_with(source: Source, columns: Mapping[str, str]) -> list[str]:
    header, place = source.table.header, source.table.columns.insert_at
    return [*header[:place], *(c for c in columns.values() if c not in header), *header[place:]]
