"""From a cohort's files to its images, their cached tiles and their annotated regions."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from leanplex import names
from leanplex.cells.channels import classify
from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.io.images.planes import Planes
from leanplex.io.images.slide import Slide
from leanplex.io.project.image_project import ImageFile, images_in, open_images
from leanplex.io.sheets.base import Sheet
from leanplex.memory import Scratch
from leanplex.progress import track
from leanplex.signatures.cohort import Cohort, Image
from leanplex.signatures.tiles import Place, Tiled, Tiling, block_places, level, shrunk
from leanplex.threads import in_parallel


def open_cohort(source: Path | str, samples: Sheet | None, markers: Sheet | None) -> Cohort:
    files, inputs = open_images(Path(source), samples, markers)
    return Cohort(str(source), list(map(describe, files)), [source, samples, markers, *inputs])


def describe(file: ImageFile) -> Image:
    with Slide(file.path) as slide:
        channels = slide.markers(file.sheet) or [f"channel_{n + 1}" for n in range(slide.channels)]
    removed, painted = (
        frozenset(file.sheet.flagged(flag) if file.sheet else ()) for flag in ("remove", "imputed")
    )
    kept = [c.name for c in classify(channels) if c.kind in ("antibody", "nuclear")]
    stains = [name for name in kept if name not in removed | painted]
    shape, pixel_size = (slide.height, slide.width), slide.pixel_size
    return Image(file.sample, file.path, channels, stains, shape, pixel_size, file.about, painted)


def planes_of(image: Image, channels: Sequence[str]) -> list[int]:
    found = names.require(channels, image.channels, image.path)
    if painted := [name for name in found if name in image.painted]:
        raise InputError(
            f"{image.path}: {listed(painted)} is on record as imputed, and painted pixels have no "
            "texture to score. Use a stained image, or learn with --ignore."
        )
    return [image.channels.index(name) for name in found]


def read_tiled(images: Sequence[Image], channels: Sequence[str], tiling: Tiling) -> list[Tiled]:
    """The images, each shrunk once into scratch space."""
    planes = {image: planes_of(image, channels) for image in images}
    return [shrink(image, planes[image], tiling) for image in track(images, "Reading images")]


def shrink(image: Image, planes: list[int], tiling: Tiling) -> Tiled:
    height, width = (length // tiling.shrink for length in image.shape)
    levels = Scratch().zeros((height, width, len(planes)), np.float16)
    sums, digest = np.zeros((3, len(planes))), hashlib.sha256()
    with Slide(image.path) as slide:

        def fill(place: Place) -> tuple[Array, list[Array]]:
            means = shrunk(partial(slide.read, channels=planes), place, tiling.shrink)
            block = level(means)
            if not (np.abs(block) < np.finfo(np.float16).max).all():
                raise InputError(
                    f"{image.path} has pixels that are not a number or over 4e9. Mend the image."
                )
            for channel, plane in enumerate(block):
                levels[*place, channel] = plane
            return block, [part.sum(axis=(1, 2), dtype=float) for part in (means, block, block**2)]

        for block, block_sums in in_parallel(fill, block_places(image.shape, tiling.shrink)):
            sums += block_sums
            # Saved models know their training images by this digest, so it must never change.
            digest.update(block.data)
    sums /= height * width
    if (sums[2] - sums[1] ** 2 <= 1e-6 * sums[2]).all():
        raise InputError(f"{image.path} is blank in every channel. Leave it out.")
    corners = tiling.corners(image.shape)
    return Tiled(image, tiling, levels, corners, sums[0], sums[1:], digest.hexdigest()[:16])


def annotated_tiles(
    folder: Path | str | None, images: Sequence[Image], tiling: Tiling
) -> dict[str, Array]:
    """For each sample with a mask, which of its tiles are at least half annotated."""
    if folder is None:
        return {}
    masks = images_in(Path(folder))
    annotated = [image for image in images if image.sample in masks]
    if not annotated:
        raise InputError(
            f"{folder} has no mask for any of {listed(image.sample for image in images)}. Give "
            "--regions a folder of <sample>.tif files, nonzero where annotated."
        )
    return {image.sample: tiles_in(masks[image.sample], image, tiling) for image in annotated}


def tiles_in(path: Path, image: Image, tiling: Tiling) -> Array:
    shares = np.zeros([length // tiling.shrink for length in image.shape], np.float16)
    with Planes(path) as mask:
        if (mask.channels, mask.height, mask.width) != (1, *image.shape):
            raise InputError(
                f"{path} is {mask.channels} x {mask.height} x {mask.width}. Save it as one plane "
                f"the size of {image.path}, {image.shape[0]} x {image.shape[1]}."
            )
        for place in block_places(image.shape, tiling.shrink):
            shares[place] = shrunk(lambda *at: mask.read(*at) > 0, place, tiling.shrink)[0]
    side, corners = tiling.side, tiling.corners(image.shape)
    return np.array(
        [shares[y : y + side, x : x + side].mean(dtype=float) >= 0.5 for y, x in corners]
    )
