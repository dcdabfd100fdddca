"""Find and pair a project's tables, images and masks, from their names alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from leanplex.errors import InputError, listed
from leanplex.names import TABLE_ENDING

# Of the many kinds of .txt file, inForm's and QuPath's cell tables are known by their names.
TABLE = re.compile(
    r"(\.(csv|tsv)|(cell_seg_data|consolidated_data|detections|measurements)\.txt)(\.gz)?$"
    r"|(\.h5ad|(?<!\.ome)\.zarr)$",
    re.IGNORECASE,
)
IMAGE = re.compile(r"(\.ome)?\.(tiff?|btf|qptiff)$", re.IGNORECASE)
IMAGE_FOLDERS = ("dearray", "tma_dearray", "background", "backsub", "registration")
FOLDERS = ("quantification", "segmentation", *IMAGE_FOLDERS)
STEINBOCK_FOLDERS = ("intensities", "regionprops", "img", "masks")
STEINBOCK_SHEETS = ("panel.csv", "images.csv")
SIDE_SHEETS = re.compile(
    r"markers([ _.(-]+(bs|backsub|old|new|copy|v?\d+)\)?)*|.*\.markers|samples(heet)?|panel|images"
    r"|(manual_)?gates|cell_types|phenotype_workflow|weights|.*summary_results",
    re.IGNORECASE,
)
# A table outside a project keeps its record of imputed columns in a sheet with this ending.
OWN_SHEET = ".markers.csv"
FILES = ("table", "image", "mask", "markers")
COMPARTMENT = re.compile(r"_(cell|nuclei|nucleus|cyto)(Ring)?(Mask)?$")


@dataclass(frozen=True)
class Sample:
    """One table and the files that go with it. Tables of one tissue share a `name`."""

    name: str
    table: PurePath
    image: PurePath | None = None
    mask: PurePath | None = None
    markers: PurePath | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    # Whether a samplesheet gave the name.
    named: bool = False


def stem(path: PurePath) -> str:
    return IMAGE.sub("", TABLE_ENDING.sub("", path.name))


def sample_name(table: PurePath) -> str:
    """The name of a sample that has no image."""
    return stem(table).split("--")[0]


def primaries(names: Sequence[str]) -> list[bool]:
    """Whether each table is the first of its sample, given the tables' sample names."""
    first = {name: row for row, name in reversed(list(enumerate(names)))}
    return [first[name] == row for row, name in enumerate(names)]


def natural(name: object) -> list[str | int]:
    """A sort key that puts core 2 before core 10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(name))]


def visible(names: Iterable[PurePath]) -> list[PurePath]:
    """In natural order, without hidden files, and with each Zarr store as one file."""

    def whole(name: PurePath) -> PurePath:
        return next((store for store in name.parents if store.suffix.lower() == ".zarr"), name)

    files = {whole(name) for name in names}
    return sorted((f for f in sorted(files) if not f.name.startswith((".", "~$"))), key=natural)


def by_folder(files: Iterable[PurePath]) -> Mapping[str, list[PurePath]]:
    in_folder = defaultdict(list)
    for file in files:
        in_folder[file.parts[0] if len(file.parts) > 1 else ""].append(file)
    return in_folder


def find_samples(names: Iterable[PurePath]) -> list[Sample]:
    """The samples among the files of a project or a folder of tables, given by relative path.

    They come in natural order, and a tissue's whole-cell table comes before its others.
    """
    files = visible(names)
    in_folder = by_folder(files)
    folder = in_folder["quantification"] or in_folder["intensities"] or in_folder[""]
    candidates = [file for file in folder if not SIDE_SHEETS.fullmatch(stem(file))]
    tables = [file for file in candidates if TABLE.search(file.name)]
    images, masks = images_and_masks(files)
    if not tables and not any(IMAGE.search(file.name) for file in files):
        tables = [file for file in candidates if file.suffix.lower() == ".txt"]
    pairs = expected_tables(images, masks)
    samples = []
    for table in tables:
        name, image, mask = pair(table, pairs, images)
        samples.append(Sample(name, table, image, mask, marker_sheet(name, image, in_folder)))
    return sorted(merge_compartments(samples), key=precedence)


def unmeasured_samples(files: Sequence[PurePath]) -> list[Sample]:
    """For a project with no table: the samples as if its cell masks had been quantified."""
    images, masks = images_and_masks(sorted(files, key=natural))
    masks = [mask for mask in masks if not mask.name.startswith("spots")]
    masks = [mask for mask in masks if not mask.name.startswith(("nucle", "cyto"))] or masks
    tables = [
        PurePath("quantification", mask.parent.name.rpartition("_")[2], f"{name}.csv")
        for mask in masks
        for name in list(expected_tables(images, [mask]))[:1]
    ]
    return find_samples([*files, *tables])


def unsegmented_samples(files: Sequence[PurePath]) -> list[Sample]:
    """For a step that reads only pixels: each image is a sample, and stands in for its table."""
    in_folder = by_folder(visible(files))
    kinds = (
        [file for file in in_folder[folder] if IMAGE.search(file.name) and len(file.parts) < 3]
        for folder in (*IMAGE_FOLDERS, "")
    )
    return [
        Sample(stem(image), image, image, None, marker_sheet(stem(image), image, in_folder))
        for image in next(filter(None, kinds), [])
    ]


def images_and_masks(files: list[PurePath]) -> tuple[list[PurePath], list[PurePath]]:
    pictures = [file for file in files if IMAGE.search(file.name) and file.name[0] != "."]
    images = [
        file
        for folder in (*IMAGE_FOLDERS, "img")
        for file in pictures
        if file.parts[0] == folder and "masks" not in file.parts
    ]
    return images, [file for file in pictures if file.parts[0] in ("segmentation", "masks")]


Pairing = tuple[str, PurePath | None, PurePath | None]


def expected_tables(images: list[PurePath], masks: list[PurePath]) -> dict[str, list[Pairing]]:
    """Every table name that some version of MCMICRO would give each image and mask."""
    by_name = {stem(image): image for image in reversed(images)}
    pairs: dict[str, list[Pairing]] = defaultdict(list)
    for mask in masks:
        folder, part = mask.parent.name, mask.name.split(".")[0]
        method, _, name = folder.partition("-")
        if name in by_name:
            tables = [f"{name}--{method}_{part}", f"{folder}_{part}"]
            tables += [folder, name] * part.startswith("cell")
        elif folder == "masks":
            name, tables = stem(mask), [stem(mask)] * (stem(mask) in by_name)
        elif folder in by_name:
            name, tables = folder, [folder] * part.startswith("cell")
        else:
            run = re.sub(r"^mask_|(_mask|(\.ome)?_cp_masks)$", "", stem(mask))
            options = (f"{run}_backsub", run, run.rpartition("_")[2])
            name = next((option for option in options if option in by_name), "")
            tables = [run, f"{name}_{part}"] if name else []
        for table in dict.fromkeys(tables):
            pairs[table].append((name, by_name[name], mask))
    return pairs


def pair(table: PurePath, pairs: dict[str, list[Pairing]], images: list[PurePath]) -> Pairing:
    found = pairs.get(stem(table), [])
    # nf-core names a table's folder after its segmenter, whose folder may have a prefix.
    by_segmenter = [
        pairing
        for pairing in found
        if pairing[2] and pairing[2].parent.name.rpartition("_")[2] == table.parent.name
    ]
    found = by_segmenter or found
    if len({name for name, _, _ in found}) > 1:
        raise InputError(
            f"{table} fits more than one image: {listed(image for _, image, _ in found)}. "
            "Pair them in a samplesheet."
        )
    if found:
        name, image, mask = found[0]
        return name, image, mask if len(found) == 1 else None
    name = sample_name(table)
    older = COMPARTMENT.sub("", name).partition("-")[2] if "--" not in table.name else name
    for option in (name, older):
        for image in images:
            if stem(image) == option:
                return option, image, None
    return name, None, None


def is_core(name: str, image: PurePath | None) -> bool:
    """MCMICRO cuts a TMA into cores, and names them by number."""
    return name.isdecimal() or (image is not None and image.parts[0].endswith("dearray"))


def marker_sheet(
    name: str, image: PurePath | None, in_folder: Mapping[str, list[PurePath]]
) -> PurePath | None:
    """Background subtraction drops channels, so what it made has a sheet of its own."""
    subtracted = [
        file
        for file in in_folder["background"] + in_folder["backsub"]
        if file.suffix == ".csv" and (is_core(name, image) or name.endswith("_backsub"))
    ]
    own = [file for file in subtracted if file.stem == name]
    plain = [file for file in in_folder[""] if file.name.lower() == "markers.csv"]
    return next(iter(own + subtracted + plain), None)


def merge_compartments(samples: list[Sample]) -> list[Sample]:
    """Give one name to tables that differ only by mask or by background subtraction."""
    tissues = defaultdict(list)
    for sample in samples:
        tissues[COMPARTMENT.sub("", sample.name).removesuffix("_backsub")].append(sample)
    return [
        replace(sample, name=tissue) if len({other.name for other in group}) > 1 else sample
        for tissue, group in tissues.items()
        for sample in group
    ]


def precedence(sample: Sample) -> tuple[object, ...]:
    name = stem(sample.table)
    return natural(sample.name), "_backsub" not in name, not name.endswith("_cell"), natural(name)
