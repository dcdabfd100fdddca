"""Annotated regions: a folder of masks, one for each annotated sample."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.io.layout import IMAGE, stem
from leanplex.io.planes import Planes
from leanplex.signatures.cohort import Image
from leanplex.signatures.tiles import Tiling, shrunk


def annotated_tiles(
    folder: Path | str | None, images: Sequence[Image], tiling: Tiling
) -> dict[str, Array]:
    """For each sample with a mask, which of its tiles are at least half annotated."""
    if folder is None:
        return {}
    masks = {stem(f): f for f in Path(folder).glob("[!.]*") if IMAGE.search(f.name)}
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
        for place, means in shrunk(lambda *at: mask.read(*at) > 0, image.shape, tiling.shrink):
            shares[place] = means[0]
    side, corners = tiling.side, tiling.corners(image.shape)
    return np.array(
        [shares[y : y + side, x : x + side].mean(dtype=float) >= 0.5 for y, x in corners]
    )
