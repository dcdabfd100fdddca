"""Write a new MCMICRO project around edited tables."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.output.folder import file_name
from leanplex.io.project import places
from leanplex.io.project.layout import FOLDERS, STEINBOCK_FOLDERS, STEINBOCK_SHEETS, Sample, stem
from leanplex.io.project.opening import Project, list_files
from leanplex.io.project.source import Source
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.tables.base import Edit

WRITES = (
    *FOLDERS,
    *STEINBOCK_FOLDERS,
    *STEINBOCK_SHEETS,
    "qc",
    "markers.csv",
    "samples.csv",
    "report.html",
)


def samples_of(project: Project) -> list[Sample]:
    """A table in memory goes by its sample's name."""
    return [
        Sample(s.name, s.path or PurePath(file_name(s.name) + s.table.extension), s.image, s.mask)
        for s in project.sources
    ]


def table_names(project: Project) -> dict[Source, str]:
    return dict(zip(project.sources, places.table_names(samples_of(project)), strict=True))


def qc_path(folder: Path, source: Source, table_name: str, sample: str, ending: str) -> Path:
    (folder / "qc").mkdir(exist_ok=True)
    path = folder / "qc" / f"{source.qc_name(table_name, sample)}.{ending}"
    if path.exists():
        raise InputError(f"{source.table.name}: another table has a sample {sample}. Rename one.")
    return path


def write_table(folder: Path, source: Source, table_name: str, edit: Edit) -> None:
    (folder / "quantification").mkdir(exist_ok=True)
    source.table.write(folder / "quantification" / table_name, edit)


def in_order_of(header: Sequence[str], first: Sequence[str]) -> list[str]:
    """scimap names every table's columns after the first's, so equal sets must share an order."""
    return list(first if set(header) == set(first) else header)


def write_parquet(path: Path, columns: Mapping[str, Array]) -> None:
    parquet.write_table(pa.table(dict(columns)), path, use_dictionary=False, compression="lz4")


def write_json(path: Path, content: Mapping[str, object]) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")


def write_marker_sheet(folder: Path, sheet: MarkerSheet) -> None:
    sheet.rows.to_csv(folder / "markers.csv", index=False)


def write_surroundings(folder: Path, project: Project, samples: Mapping[str, Source]) -> None:
    """Links to the images and masks, and what is known of each sample."""
    write_links(folder, image_links(project))
    write_samples(folder, {name: source.about(name) for name, source in samples.items()})


def write_links(folder: Path, links: Mapping[PurePath, Path]) -> None:
    (folder / "quantification").mkdir(exist_ok=True)
    for name, target in links.items():
        if (folder / name).exists() or ome_name(folder / name).exists():
            continue  # `--images` wrote one in its place
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target.resolve())
    for name in places.sheet_copies(links):
        shutil.copyfile(folder / "markers.csv", folder / name)


def write_samples(folder: Path, about: Mapping[str, Mapping[str, str]]) -> None:
    rows = pd.DataFrame([{"sample": name, **columns} for name, columns in about.items()])
    if len(rows.columns) > 1:
        rows.to_csv(folder / "samples.csv", index=False)


def ome_name(image: Path) -> Path:
    return image.with_name(f"{stem(image)}.ome.tif")


def image_links(project: Project) -> dict[PurePath, Path]:
    if project.root:
        links = places.folder_links(list_files(project.root))
    else:
        links = places.sample_links(samples_of(project))
    return {name: Path(project.root or "", target) for name, target in links.items()}
