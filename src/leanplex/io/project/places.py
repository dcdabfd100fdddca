"""Where files go in an output project, from their names alone."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from leanplex.io.output.folder import file_name
from leanplex.io.project.layout import (
    FOLDERS,
    IMAGE,
    Sample,
    primaries,
)

REPAIRS = "repaired.parquet"


def table_names(samples: Sequence[Sample]) -> list[str]:
    """Each table keeps its name, unless another has the same."""
    copies = Counter(sample.table.name.lower() for sample in samples)
    names = []
    for row, primary in enumerate(primaries([sample.name for sample in samples])):
        name = samples[row].table.name
        if copies[name.lower()] > 1:
            turn = "" if primary else f"{row + 1}_"
            name = f"{file_name(samples[row].name)}--{turn}{name}"
        names.append(name)
    return names


def folder_links(files: Iterable[PurePath]) -> dict[PurePath, PurePath]:
    """The place of the link to each image and mask among a project's files."""
    # Classic MCMICRO looks for images at the top of `registration`.
    return {
        PurePath("registration", file.name) if file.parts[0] == "registration" else file: file
        for file in files
        if (file.parts[0] in (*FOLDERS[1:], "img", "masks") and IMAGE.search(file.name))
        or str(file) == "images.csv"
    }


def sample_links(samples: Sequence[Sample]) -> dict[PurePath, PurePath]:
    """The place of the link to each image and mask that a samplesheet names."""
    links = {}
    for sample in reversed(samples):
        name = file_name(sample.name)
        if sample.image:
            links[PurePath("registration", f"{name}.ome.tif")] = sample.image
        if sample.mask:
            links[PurePath("segmentation", f"given-{name}", "cell.ome.tif")] = sample.mask
    return links


def sheet_copies(links: Iterable[PurePath]) -> list[PurePath]:
    """MCMICRO looks for a second markers.csv when it is told that the background was subtracted."""
    subtracted = any(link.parts[0] == "background" for link in links)
    return [PurePath("background", "markers_bs.csv")] if subtracted else []


def surveyed[T](samples: Sequence[T]) -> list[T]:
    """The first four samples, and four from all over, in case a whole stretch is bad."""
    spread = (len(samples) * quarter // 4 - 1 for quarter in range(1, 5))
    rows = {*range(4), *spread} if len(samples) > 8 else range(8)
    return [sample for row, sample in enumerate(samples) if row in rows]
