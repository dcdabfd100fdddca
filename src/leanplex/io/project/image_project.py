"""Open any INPUT as a list of images. No cell is read, so it may be without tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from leanplex.errors import InputError, listed
from leanplex.io.project.layout import IMAGE, IMAGE_FOLDERS, find_samples, natural, stem
from leanplex.io.project.opening import Project, list_files, open_project
from leanplex.io.sheets.base import Sheet, read_sheet
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.sheets.samplesheet import KNOWN, read_attributes


@dataclass(frozen=True, eq=False)
class ImageFile:
    """`about` holds the sample's patient and further columns."""

    sample: str
    path: Path
    sheet: MarkerSheet | None
    about: Mapping[str, str]


def open_images(
    path: Path, samples: Sheet | None, markers: Sheet | None
) -> tuple[list[ImageFile], list[Path]]:
    """The images, and the files that they rest on."""
    if (rows := rows_without_tables(path)) is None:
        project = open_project(path, samples=samples, markers=markers)
        return images_of(project), project.inputs
    if samples is None and (path / "samples.csv").is_file():
        samples = path / "samples.csv"
    if markers is None and (path / "markers.csv").is_file():
        markers = path / "markers.csv"
    about = {} if samples is None else read_attributes(samples)
    given = None if markers is None else MarkerSheet.read(markers)
    sheet_at = cache(MarkerSheet.read)
    images = [
        ImageFile(
            row["sample"],
            Path(row["image"]),
            given or (sheet_at(path.parent / row["markers"]) if row.get("markers") else None),
            row | about.get(row["sample"], {}),
        )
        for row in rows
    ]
    return images, [image.path for image in images]


def images_of(project: Project) -> list[ImageFile]:
    if lacking := [tissue.name for tissue in project.tissues if not tissue.image]:
        raise InputError(
            f"{project.name} has no image for {listed(lacking)}, and signatures are found in "
            "pixels. Give a project with its images, or a samplesheet with an image column."
        )
    return [
        ImageFile(tissue.name, tissue.image, tissue.sheet, tissue.about(tissue.name))
        for tissue in project.tissues
        if tissue.image
    ]


def rows_without_tables(path: Path) -> list[dict[str, str]] | None:
    """The rows of a samplesheet, given or implied by a folder; None if there are cell tables."""
    if path.is_dir():
        files = sorted((f for f in list_files(path) if not f.name.startswith(".")), key=natural)
        if find_samples(files):
            return None
        by_folder = (
            [file for file in files if file.parent == Path(folder) and IMAGE.search(file.name)]
            for folder in (*IMAGE_FOLDERS, "")
        )
        images = next(filter(None, by_folder), [])
        rows = [{"sample": stem(image), "image": str(path / image)} for image in images]
    elif path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file():
        sheet = read_sheet(path, KNOWN)
        if "table" in sheet or not {"sample", "image"} <= set(sheet):
            return None
        if (sheet[["sample", "image"]] == "").any(axis=None):
            raise InputError(f"{path} needs a sample and an image in each row. Fill them in.")
        sheet["image"] = [str(path.parent / image) for image in sheet["image"]]
        rows = [{str(k): value for k, value in row.items()} for _, row in sheet.iterrows()]
    else:
        return None
    if not rows:
        raise InputError(f"{path} holds no image. Give a project, or a folder of TIFF files.")
    if twice := [name for name, n in Counter(row["sample"] for row in rows).items() if n > 1]:
        raise InputError(f"{path} has two images for {listed(twice)}. Give each its own name.")
    return rows


def images_in(folder: Path) -> dict[str, Path]:
    """A folder's TIFF files, by their names without the extension."""
    return {stem(file): file for file in folder.glob("[!.]*") if IMAGE.search(file.name)}
