"""Open any INPUT, on disk or in memory, as a list of tables with what is known of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.errors import InputError
from leanplex.io.project.layout import (
    FOLDERS,
    Sample,
    find_samples,
    is_core,
    primaries,
    sample_name,
    unmeasured_samples,
)
from leanplex.io.project.measured import measured_table
from leanplex.io.project.records import records_of
from leanplex.io.project.source import Source
from leanplex.io.sheets.base import Sheet
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.sheets.samplesheet import is_samplesheet, read_attributes, read_samplesheet
from leanplex.io.tables.base import FrameTable, Table, TextTable

# A path, a DataFrame or AnnData, or a dict of those two by sample name.
Input = Any


@dataclass(frozen=True)
class Project:
    """`root` is the input folder, if it is one; `inputs` are all the files that it rests on."""

    name: str
    sources: list[Source]
    root: Path | None = None
    inputs: list[Path] = field(default_factory=list)

    @property
    def imputed(self) -> frozenset[str]:
        """The markers on record as imputed in any of the tables."""
        return frozenset().union(*(source.imputed for source in self.sources))

    @property
    def tissues(self) -> list[Source]:
        """One table for each sample: the first of those that describe the same tissue."""
        return [source for source in self.sources if source.primary]


def open_project(
    source: Input,
    *,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    lenient: bool = False,
) -> Project:
    """With `lenient`, a table that cannot be opened is an empty source with a `fault`."""
    sheet = None if markers is None else MarkerSheet.read(markers)
    if isinstance(source, str | Path):
        project = open_files(Path(source), sheet)
        if samples is None and project.root and (project.root / "samples.csv").is_file():
            samples = project.root / "samples.csv"
    else:
        tables = source if isinstance(source, Mapping) else {"sample": source}
        sources = [Source(str(n), in_memory(table, str(n)), sheet) for n, table in tables.items()]
        project = Project("the given tables", sources)
    if not project.sources:
        raise InputError(
            f"{project.name} holds no cell table. Give an MCMICRO project with a quantification "
            "folder, a folder of .csv, .tsv or .h5ad tables, one table, or a samplesheet."
        )
    for each in project.sources:
        if each.fault and not lenient:
            raise each.fault
        each.table.put_on_record(sheet.provenance if sheet else {})
    attributes = {} if samples is None else read_attributes(samples)
    firsts = primaries([source.name for source in project.sources])
    sources = [
        replace(source, primary=primary, annotations=attributes)
        for source, primary in zip(project.sources, firsts, strict=True)
    ]
    sheets = [Path(given) for given in (samples, markers) if isinstance(given, str | Path)]
    return replace(project, sources=sources, inputs=project.inputs + sheets)


def in_memory(table: Any, name: str) -> Table:
    if isinstance(table, pd.DataFrame):
        return FrameTable(table, f"table {name}")
    if not hasattr(table, "obs"):
        raise TypeError(f"Expected a path, a DataFrame or an AnnData, not {type(table).__name__}.")
    from leanplex.io.tables.anndata_table import AnnDataTable

    return AnnDataTable(table, f"AnnData {name}")


def open_table(path: Path) -> Table:
    if path.suffix.lower() != ".h5ad":
        return TextTable(path)
    from leanplex.io.tables.anndata_table import AnnDataTable

    return AnnDataTable.open(path)


def open_files(path: Path, given_sheet: MarkerSheet | None) -> Project:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    unmeasured = False
    if path.is_dir():
        base, samples = path, find_samples(files := list_files(path))
        if unmeasured := not samples:
            samples = unmeasured_samples(files)
    elif is_samplesheet(path):
        base, samples = path.parent, read_samplesheet(path)
    else:
        base, samples = path.parent, [Sample(sample_name(path), Path(path.name))]

    sheets: dict[Path, MarkerSheet] = {}

    def sheet_at(file: Path) -> MarkerSheet:
        if file not in sheets:
            sheets[file] = MarkerSheet.read(file)
        return sheets[file]

    in_project = path.is_dir() and any((path / folder).is_dir() for folder in FOLDERS)
    sources, inputs = [], [] if path.is_dir() else [path]
    for sample in samples:
        table = base / sample.table
        image, mask = (base / file if file else None for file in (sample.image, sample.mask))
        own_sheet = sheet_at(base / sample.markers) if sample.markers else None
        sheet = given_sheet or own_sheet
        fault = None
        try:
            opened = (
                measured_table(image, mask, sheet)
                if unmeasured and image and mask
                else open_table(table)
            )
            opened.put_on_record(*records_of(opened, table, sample.name, sheet_at))
        except InputError as error:
            opened, fault = FrameTable(pd.DataFrame(), str(table)), error
        opened.put_on_record(own_sheet.provenance if own_sheet else {})
        sources.append(
            Source(
                sample.name,
                opened,
                sheet,
                path=table,
                image=image,
                mask=mask,
                attributes=sample.attributes,
                tma="TMA" if in_project and is_core(sample.name, sample.image) else None,
                fault=fault,
            )
        )
        inputs += [file for file in (table, image, mask) if file]
    return Project(str(path), sources, path if path.is_dir() else None, [*inputs, *sheets])


def list_files(root: Path) -> list[Path]:
    """The files that can belong to a project, relative to it, through linked folders too."""
    patterns = ["*", *(f"{folder}{'/*' * depth}" for folder in FOLDERS for depth in (1, 2, 3))]
    found = (file for pattern in patterns for file in root.glob(pattern))
    return [file.relative_to(root) for file in found if not file.is_dir()]
