"""Write a new MCMICRO project around edited tables."""

import json
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.layout import FOLDERS, IMAGE, stem
from leanplex.io.marker_sheet import MarkerSheet
from leanplex.io.output import file_name
from leanplex.io.project import Project, list_files
from leanplex.io.source import Source
from leanplex.io.tables import Edit

WRITES = (*FOLDERS, "qc", "markers.csv", "samples.csv", "report.html")


def table_names(project: Project) -> dict[Source, str]:
    """Each table keeps its name, unless another has the same."""
    own = {
        s: s.path.name if s.path else file_name(s.name) + s.table.extension for s in project.sources
    }
    copies = Counter(name.lower() for name in own.values())
    names = {}
    for number, (source, name) in enumerate(own.items(), 1):
        if copies[name.lower()] > 1:
            turn = "" if source.primary else f"{number}_"
            name = f"{file_name(source.name)}--{turn}{name}"
        names[source] = name
    return names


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


def write_marker_sheet(folder: Path, source: Source, imputed: Sequence[str]) -> None:
    marker_sheet(source, imputed).rows.to_csv(folder / "markers.csv", index=False)


def marker_sheet(source: Source, imputed: Sequence[str]) -> MarkerSheet:
    """The source's sheet, or one made from its columns, with the imputed markers on record."""
    markers = [channel.name for channel in source.channels]
    sheet = source.sheet or MarkerSheet.of(markers, source.table.name)
    if source.sheet and not source.image:
        sheet = sheet.among(markers)
    rows = sheet.with_imputed([*(m for m in markers if m in source.imputed), *imputed])
    return MarkerSheet(sheet.name, rows)


def write_surroundings(folder: Path, project: Project, samples: Mapping[str, Source]) -> None:
    """Links to the images and masks, and what is known of each sample."""
    (folder / "quantification").mkdir(exist_ok=True)
    for name, target in image_links(project).items():
        if (folder / name).exists() or (folder / ome_name(name)).exists():
            continue  # `--images` wrote one in its place
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target.resolve())
    if (folder / "background").is_dir():
        # MCMICRO looks for this sheet when it is told that the background was subtracted.
        shutil.copyfile(folder / "markers.csv", folder / "background" / "markers_bs.csv")
    rows = pd.DataFrame(
        [{"sample": name, **source.about(name)} for name, source in samples.items()]
    )
    if len(rows.columns) > 1:
        rows.to_csv(folder / "samples.csv", index=False)


def ome_name(image: Path) -> Path:
    return image.with_name(f"{stem(image)}.ome.tif")


def image_links(project: Project) -> dict[Path, Path]:
    links = {}
    if project.root:
        for file in list_files(project.root):
            if file.parts[0] in FOLDERS[1:] and IMAGE.search(file.name):
                # Classic MCMICRO looks for images at the top of `registration`.
                link = Path("registration", file.name) if file.parts[0] == "registration" else file
                links[link] = project.root / file
    else:
        for source in reversed(project.sources):
            name = file_name(source.name)
            if source.image:
                links[Path("registration", f"{name}.ome.tif")] = source.image
            if source.mask:
                links[Path("segmentation", f"given-{name}", "cell.ome.tif")] = source.mask
    return links
