"""Tell apart the images that one table joins."""

import re

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from leanplex.cells.sample import Array
from leanplex.io.tables.columns import Columns
from leanplex.names import IMAGE_ENDING

WINDOW = 2000


def image_names(labels: pd.DataFrame, columns: Columns, ids: Array) -> pd.Series:
    """The name of each row's image, or "" where the table says nothing."""
    own = columns.images[:1]
    telling = own + columns.cores
    for name in filter(None, [*columns.images, columns.slide, *columns.regions]):
        if name not in telling and labels[name].nunique() > 1:
            is_region = name in columns.regions
            telling += (
                [] if is_region and annotates(labels, telling, name, ids, columns) else [name]
            )
    if not telling:
        return pd.Series("", labels.index)
    codes = labels.groupby(telling, sort=False).ngroup().to_numpy()
    images = labels[telling].iloc[np.unique(codes, return_index=True)[1]]
    if own and columns.format.intensities:
        short = images[own[0]].map(short_name)
        images[own[0]] = short if short.nunique() == images[own[0]].nunique() else images[own[0]]
    # A core or field is known by its own name, unless other tables are likely to have it too.
    shared = own and (columns.cores or (len(images) > 1 and images[own[0]].nunique() == 1))
    alone = [] if shared else [name for name in telling if images[name].is_unique]
    names = ["_".join(filter(None, parts)) for parts in images[alone[:1] or telling].to_numpy()]
    return pd.Series(pd.array(names, "str").take(codes), labels.index)


def short_name(file: str) -> str:
    """An image's file name, without its folder and extension."""
    return IMAGE_ENDING.sub("", re.split(r"[\\/]", file)[-1])


def annotates(
    labels: pd.DataFrame, images: list[str], region: str, ids: Array, columns: Columns
) -> bool:
    """Whether `region` says tumour or stroma within the `images`, and tells no images apart.

    Joined images repeat CellIDs, or else follow one another. A tool that names its own images
    lists each annotation's cells together too.
    """
    if labels[images].assign(**{"": ids}).duplicated().any():
        return False
    fields = labels.groupby([*images, region], sort=False).ngroup().to_numpy()
    return bool(columns.format.intensities or (np.diff(fields) < 0).any())


def are_overlaid(positions: Array) -> bool:
    """Whether these are the cells of several images, each with coordinates of its own.

    Cells cannot lie on each other, so those that seem to are from different images, and far apart
    in the table. In one image, the closest cells are as near in the table as any others.
    """
    if len(positions) > WINDOW:
        middle = np.median(positions[:: len(positions) // WINDOW], axis=0)
        nearest = np.argpartition(np.abs(positions - middle).max(axis=1), WINDOW)[:WINDOW]
        positions = positions[np.sort(nearest)]
    if len(positions) < 100:
        return False
    tree = KDTree(positions)
    spacing = tree.query(positions, 2)[0][:, 1]
    touching = 0.65 * np.median(spacing)
    if (
        np.mean(spacing <= touching) < 0.12
        or len(np.unique(positions, axis=0)) < len(positions) / 9
    ):
        return False
    around = np.abs(tree.query(positions, 60)[1][:, 1:] - np.arange(len(positions))[:, None])
    for reach in (touching, 3 * touching):
        close = np.ptp(tree.query_pairs(reach, output_type="ndarray"), axis=1)
        for rows in len(positions) // np.array([4, 10, 30, 100, 300]):
            expected = len(close) * np.mean(around <= rows)
            if np.sum(close <= rows) < 0.25 * (expected - 9):
                return True
    return False
