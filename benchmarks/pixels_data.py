"""The two public sets with images, split as in datasets.py, as cells with crops."""

from functools import cache

import numpy as np
from datasets import folder, splits

from leanplex.evaluation.scores import within_samples
from leanplex.imputation import IMPUTERS
from leanplex.io.images.cropping import Cropper
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot

DATA = ("codex-lymphoid", "mibi-breast-tma")
SIZES = (9, 18)
SIDE = IMPUTERS["mae"]().crop_side


@cache
def cropper(data, side):
    return Cropper(open_project(folder(data)).sources, side, None)


@cache
def cropped(data, crop_side=SIDE):
    """The split, its pilot and its new samples. Each side is stretched and framed on its own."""
    (split,) = splits(data)
    samples = {cells.sample: cells for cells in read_pilot(open_project(folder(data))).samples}

    def side(tables):
        return cropper(data, crop_side)(
            samples[name if name in samples else "core"].take(table.index.to_numpy())
            for name, table in tables.items()
        )

    return split, side(split.pilot), side(split.new)


def withheld_spearman(truths, imputed):
    """Within each sample, averaged over samples and then over markers."""
    return float(np.nanmean(within_samples(truths, imputed)))
