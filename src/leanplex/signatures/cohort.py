"""The images of any INPUT, with their channels, patients and groups."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leanplex import names
from leanplex.cells.channels import classify
from leanplex.errors import InputError, listed
from leanplex.io.delimited import MISSING
from leanplex.io.images import Slide, check_channels
from leanplex.io.layout import IMAGE, IMAGE_FOLDERS, find_samples, natural, stem
from leanplex.io.marker_sheet import MarkerSheet
from leanplex.io.project import list_files, open_project
from leanplex.io.samplesheet import KNOWN, read_attributes
from leanplex.io.sheets import Sheet, read_sheet

NORMAL, UNCERTAIN, DISEASE, UNLABELLED = "normal", "uncertain", "disease", "unlabelled"
LABELLED = NORMAL, UNCERTAIN, DISEASE


@dataclass(frozen=True, eq=False)
class Image:
    """`channels` names every plane, and `stains` those that are neither blank nor a repeat."""

    sample: str
    path: Path
    channels: list[str]
    stains: list[str]
    shape: tuple[int, int]
    pixel_size: float | None
    about: Mapping[str, str]
    group: str = UNLABELLED

    @property
    def patient(self) -> str:
        return self.about.get("patient") or f"sample {self.sample}"


@dataclass(frozen=True)
class Cohort:
    name: str
    images: list[Image]
    inputs: list[object]


def open_cohort(source: Path | str, samples: Sheet | None, markers: Sheet | None) -> Cohort:
    """A project or a samplesheet. No cell is read, so both may be without tables."""
    path, inputs = Path(source), [source, samples, markers]
    if (found := images_without_tables(path)) is None:
        project = open_project(path, samples=samples, markers=markers)
        if lacking := [tissue.name for tissue in project.tissues if not tissue.image]:
            raise InputError(
                f"{path} has no image for {listed(lacking)}, and signatures are found in pixels. "
                "Give a project with its images, or a samplesheet with an image column."
            )
        images = [
            describe(tissue.name, tissue.image, tissue.sheet, tissue.about(tissue.name))
            for tissue in project.tissues
            if tissue.image
        ]
        return Cohort(str(path), images, [*inputs, *project.inputs])
    if samples is None and (path / "samples.csv").is_file():
        samples = path / "samples.csv"
    if markers is None and (path / "markers.csv").is_file():
        markers = path / "markers.csv"
    about = {} if samples is None else read_attributes(samples)
    images = []
    for row in found:
        own = path.parent / row["markers"] if row.get("markers") else None
        given = own if markers is None else markers
        sheet = None if given is None else MarkerSheet.read(given)
        attributes = row | about.get(row["sample"], {})
        images.append(describe(row["sample"], Path(row["image"]), sheet, attributes))
    return Cohort(str(path), images, [*inputs, *(image.path for image in images)])


def images_without_tables(path: Path) -> list[dict[str, str]] | None:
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


def describe(sample: str, path: Path, sheet: MarkerSheet | None, about: Mapping[str, str]) -> Image:
    with Slide(path) as slide:
        shape, count = (slide.height, slide.width), slide.channels
    removed: set[str] = set()
    if sheet:
        stained = [name for name in sheet.markers if name not in sheet.flagged("imputed")]
        check_channels(path, stained, sheet.markers, sheet.name)
        channels = stained if len(stained) == count else sheet.markers
        removed = sheet.flagged("remove") | sheet.flagged("imputed")
    elif len(slide.names) == count and all(slide.names):
        channels = MarkerSheet.of(slide.names, str(path)).markers
    else:
        channels = [f"channel_{number + 1}" for number in range(count)]
    kept = [c.name for c in classify(channels) if c.kind in ("antibody", "nuclear")]
    stains = [name for name in kept if name not in removed]
    return Image(sample, path, channels, stains, shape, slide.pixel_size, about)


def with_groups(
    cohort: Cohort, label: str, normal: str, uncertain: str | None
) -> tuple[list[Image], list[str]]:
    """Give each image its group, and say which labels went where."""
    columns = list(dict.fromkeys(column for image in cohort.images for column in image.about))
    if not (column := names.match([label], columns, cohort.name).get(label)):
        raise InputError(
            f"{cohort.name}: its samples have no column {label}; they have "
            f"{listed(columns) or 'none'}. Add it to samples.csv, or give --samples."
        )
    labels = [image.about.get(column, "") for image in cohort.images]
    groups = dict.fromkeys(MISSING, UNLABELLED)
    held = listed(sorted(set(labels) - {""})) or "nothing"
    for value, group in ((uncertain, UNCERTAIN), (normal, NORMAL)):
        if value is None:
            continue
        if (folded := plain(str(value))) not in map(plain, labels) or groups.get(
            folded
        ) == UNCERTAIN:
            raise InputError(
                f"{cohort.name}: {column} holds {held}, and --{group} is {value}. "
                "Give it one of these, and one of its own."
            )
        groups[folded] = group
    images = [
        replace(image, group=groups.get(plain(text), DISEASE))
        for image, text in zip(cohort.images, labels, strict=True)
    ]
    notes = []
    for group in LABELLED:
        if counts := Counter(t for t, i in zip(labels, images, strict=True) if i.group == group):
            notes.append(f"Taken as {group}: {listed(f'{t} ({n})' for t, n in counts.items())}.")
    if unlabelled := [image.sample for image in images if image.group == UNLABELLED]:
        notes.append(
            f"Scored, but not learned from or counted, with no label: {listed(unlabelled)}."
        )
    return images, notes


def plain(label: str) -> str:
    """Without case or a full stop. Other marks stay, since ER+ is not ER-."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(". ")


def planes_of(image: Image, channels: Sequence[str]) -> list[int]:
    return [image.channels.index(n) for n in names.require(channels, image.channels, image.path)]
