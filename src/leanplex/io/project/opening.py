"""Open any INPUT, on disk or in memory, as a list of tables with what is known of each."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.errors import InputError
from leanplex.io.project.layout import (
    FOLDERS,
    STEINBOCK_FOLDERS,
    Sample,
    find_samples,
    is_core,
    primaries,
    sample_name,
    unmeasured_samples,
    unsegmented_samples,
)
from leanplex.io.project.measured import measured_table
from leanplex.io.project.records import records_of
from leanplex.io.project.source import Source
from leanplex.io.sheets.base import Sheet
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.sheets.samplesheet import (
    Attributes,
    is_samplesheet,
    read_attributes,
    read_samplesheet,
)
from leanplex.io.tables.base import FrameTable, Table, TextTable
from leanplex.io.tables.columns import Roles, parse_roles
from leanplex.io.tables.steinbock_table import SteinbockTable, companions_of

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
    columns: Roles = None,
    lenient: bool = False,
) -> Project:
    """With `lenient`, a table that cannot be opened is an empty source with a `fault`."""
    sheet = None if markers is None else MarkerSheet.read(markers)
    roles = parse_roles(columns)
    if isinstance(source, str | Path):
        project = open_files(Path(source), sheet, roles)
    else:
        named = isinstance(source, Mapping)
        tables = {str(name): t for name, t in source.items()} if named else {"sample": source}
        sources = [Source(n, in_memory(t, n, roles), sheet, named=named) for n, t in tables.items()]
        project = Project("the given tables", sources)
    if not project.sources:
        raise InputError(
            f"{project.name} holds no cell table. Give an MCMICRO project with a quantification "
            "folder, a folder of .csv, .tsv, .h5ad or .zarr tables, one table, or a samplesheet."
        )
    for each in project.sources:
        if each.fault and not lenient:
            raise each.fault
        each.table.put_on_record(sheet.provenance if sheet else {})
    samples = samples_file(project.root) if samples is None else samples
    attributes = Attributes() if samples is None else read_attributes(samples)
    firsts = primaries([source.name for source in project.sources])
    sources = [
        replace(each, primary=first, annotations=attributes)
        for each, first in zip(project.sources, firsts, strict=True)
    ]
    sources = named_by_file(sources, shared_images(sources))
    sheets = [Path(given) for given in (samples, markers) if isinstance(given, str | Path)]
    return replace(project, sources=sources, inputs=project.inputs + sheets)


def samples_file(root: Path | None) -> Path | None:
    return root / "samples.csv" if root and (root / "samples.csv").is_file() else None


def shared_images(sources: Iterable[Source]) -> set[str]:
    """An imageid that several tables share cannot name their samples."""
    copies = Counter(first_image(source.table) for source in sources if source.primary)
    return {image for image, count in copies.items() if count > 1}


def named_by_file(sources: Iterable[Source], images: Collection[str]) -> list[Source]:
    return [replace(s, named=s.named or first_image(s.table) in images) for s in sources]


def first_image(table: Table) -> str:
    return "".join(map(table.first_value, table.columns.images[:1]))


def in_memory(table: Any, name: str, roles: Mapping[str, str]) -> Table:
    if isinstance(table, pd.DataFrame):
        return FrameTable(table, f"table {name}", roles)
    if not hasattr(table, "obs"):
        raise TypeError(f"Expected a path, a DataFrame or an AnnData, not {type(table).__name__}.")
    from leanplex.io.tables.anndata_table import AnnDataTable

    return AnnDataTable(table, f"AnnData {name}", roles)


def open_table(path: Path, roles: Mapping[str, str]) -> Table:
    if path.suffix.lower() == ".h5ad":
        from leanplex.io.tables.anndata_table import AnnDataTable

        return AnnDataTable.open(path, roles)
    if path.suffix.lower() == ".zarr":
        from leanplex.io.tables.zarr_table import ZarrTable

        return ZarrTable(path, roles)
    match companions_of(path.resolve()):
        case [regionprops, panel] if regionprops.is_file():
            return SteinbockTable(path, regionprops, panel, roles)
    return TextTable(path, roles)


def is_folder(path: Path) -> bool:
    """A Zarr store is one table."""
    return path.is_dir() and path.suffix.lower() != ".zarr"


def discover(path: Path, needed: str = "table") -> tuple[Path, list[Sample]]:
    """An INPUT's samples, and the folder that their paths start at. Each has the `needed` file."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if is_folder(path):
        without_tables = unmeasured_samples if needed == "table" else unsegmented_samples
        return path, find_samples(files := list_files(path)) or without_tables(files)
    if is_samplesheet(path, needed):
        return path.parent, read_samplesheet(path, needed)
    return path.parent, [Sample(sample_name(path), Path(path.name))]


def open_files(path: Path, given_sheet: MarkerSheet | None, roles: Mapping[str, str]) -> Project:
    base, samples = discover(path)
    root = path if is_folder(path) else None
    sheets: dict[Path, MarkerSheet] = {}

    def sheet_at(file: Path) -> MarkerSheet:
        if file not in sheets:
            sheets[file] = MarkerSheet.read(file)
        return sheets[file]

    in_project = root and any((root / folder).is_dir() for folder in FOLDERS)
    sources, inputs = [], [] if root else [path]
    for sample in samples:
        table = base / sample.table
        image, mask = (base / file if file else None for file in (sample.image, sample.mask))
        own_sheet = sheet_at(base / sample.markers) if sample.markers else None
        sheet = given_sheet or own_sheet
        fault = None
        try:
            opened = (
                measured_table(image, mask, sheet)
                if root and image and mask and not table.exists(follow_symlinks=False)
                else open_table(table, roles)
            )
            opened.put_on_record(*records_of(opened, table, sample.name, sheet_at))
        except InputError as error:
            opened, fault = FrameTable(pd.DataFrame(), str(table)), error
        if root and sample.name.lower().startswith("markers") and "marker_name" in opened.header:
            continue  # a further marker sheet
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
                named=sample.named or image is not None,
                fault=fault,
            )
        )
        inputs += [file for file in (table, image, mask) if file]
    return Project(str(path), sources, root, [*inputs, *sheets])


def list_files(root: Path) -> list[Path]:
    """The files that can belong to a project, relative to it, through linked folders too."""
    folders = (*FOLDERS, *STEINBOCK_FOLDERS)
    patterns = ["*", *(f"{folder}{'/*' * depth}" for folder in folders for depth in (1, 2, 3))]
    found = (file for pattern in patterns for file in root.glob(pattern))
    return [file.relative_to(root) for file in found if not is_folder(file)]
