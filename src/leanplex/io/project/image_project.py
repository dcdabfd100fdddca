"""Open any INPUT as a list of images. No cell is read, so it may be without tables."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import compress
from pathlib import Path

from leanplex.errors import InputError, listed
from leanplex.io.project.layout import IMAGE, primaries, stem
from leanplex.io.project.opening import discover, samples_file
from leanplex.io.sheets.base import Sheet
from leanplex.io.sheets.marker_sheet import MarkerSheet
from leanplex.io.sheets.samplesheet import Attributes, read_attributes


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
    base, found = discover(path, "image")
    if not found:
        raise InputError(f"{path} holds no image. Give a project, or a folder of TIFF files.")
    copies = Counter(sample.name for sample in found if sample.table == sample.image)
    if twice := [name for name, count in copies.items() if count > 1]:
        raise InputError(f"{path} has two images for {listed(twice)}. Give each its own name.")
    tissues = list(compress(found, primaries([sample.name for sample in found])))
    if lacking := [tissue.name for tissue in tissues if not tissue.image]:
        raise InputError(
            f"{path} has no image for {listed(lacking)}, and signatures are found in "
            "pixels. Give a project with its images, or a samplesheet with an image column."
        )
    samples = samples_file(path) if samples is None else samples
    about = Attributes() if samples is None else read_attributes(samples)
    about.require_matching([tissue.name for tissue in tissues])
    given = None if markers is None else MarkerSheet.read(markers)
    sheet_at = cache(MarkerSheet.read)
    images = [
        ImageFile(
            tissue.name,
            base / tissue.image,
            given or (sheet_at(base / tissue.markers) if tissue.markers else None),
            {**tissue.attributes, **about.of(tissue.name)},
        )
        for tissue in tissues
        if tissue.image
    ]
    return images, [base / file for s in found for file in (s.table, s.image, s.markers) if file]


def images_in(folder: Path) -> dict[str, Path]:
    """A folder's TIFF files, by their names without the extension."""
    return {stem(file): file for file in folder.glob("[!.]*") if IMAGE.search(file.name)}
