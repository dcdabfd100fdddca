"""Read a table's cells, and part them by image."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from leanplex import memory
from leanplex.cells.sample import Array, Cells, as_slice
from leanplex.errors import InputError, listed
from leanplex.io.tables.base import Table, rows_by
from leanplex.io.tables.fields import are_overlaid

TELL_APART = (
    "say which is which in an imageid column, or name that column with --columns sample=NAME"
)


def read_images(table: Table, markers: Sequence[str]) -> list[tuple[Array, Cells]]:
    """Each image's rows and cells, named as the table names it."""
    cells, labels = read_cells(table, markers)
    if table.geometry:
        cells = placed(cells, read_cells(table.geometry, [])[0], table)
    if len(images := rows_by(labels["image"])) < 2:
        image = next(iter(images), "")
        return [(np.arange(len(cells)), described(cells, image, labels, table))]
    if "" in images:
        raise InputError(
            f"{table.name}: row {images[''][0] + 1} of the data has no {table.columns.image}, and "
            "other rows have. Fill it in."
        )
    return [
        (rows, described(cells.take(as_slice(rows)), image, labels.iloc[rows], table))
        for image, rows in images.items()
    ]


def read_cells(table: Table, markers: Sequence[str]) -> tuple[Cells, pd.DataFrame]:
    columns = table.columns
    x, y = columns.positions or ([], [])
    groups = [columns.named[name] for name in markers], x + y, list(columns.shapes.values())
    (numbers, places, sizes), labels = table.read(groups)
    if len(numbers) > memory.MOST_ROWS_IN_MEMORY:
        pa.default_memory_pool().release_unused()  # It would keep all that it read ahead.
    if np.isnan(places).any():
        row = np.isnan(places).any(axis=1).argmax() + 1
        raise InputError(f"{table.name}: row {row} of the data has no position. Mend or remove it.")
    if len(x) > 1:
        places = np.column_stack([side.mean(axis=1) for side in np.split(places, [len(x)], axis=1)])
    shapes = dict(zip(columns.shapes, sizes.T, strict=True))
    ids = labels["id"].to_numpy()
    return Cells("", tuple(markers), numbers, places if x else None, shapes, ids), labels


def placed(cells: Cells, geometry: Cells, table: Table) -> Cells:
    """With the positions and shapes that a second table has for the same CellIDs."""
    assert table.geometry
    known, ids = pd.Index(np.asarray(geometry.ids)), np.asarray(cells.ids)
    if known.has_duplicates or (rows := known.get_indexer(pd.Index(ids))).min(initial=0) < 0:
        odd = known[known.duplicated()] if known.has_duplicates else ids[rows < 0]
        raise InputError(
            f"{table.geometry.name} needs one row for object {listed(odd, 3)} of {table.name}. "
            "Measure both with the same mask."
        )
    geometry = geometry.take(rows)
    return replace(cells, positions=geometry.positions, shapes=geometry.shapes)


def described(cells: Cells, image: str, labels: pd.DataFrame, table: Table) -> Cells:
    where, ids = table.name, pd.Index(np.asarray(cells.ids))
    if ids.has_duplicates:
        raise InputError(
            f"{where} has CellID {ids[ids.duplicated()][0]} more than once. "
            f"If it joins several images, {TELL_APART}."
        )
    patients, slides = (set(labels[role].unique()) - {""} for role in ("patient", "slide"))
    if len(patients) > 1:
        raise InputError(
            f"{where} has several patients in one sample. Of its images, {TELL_APART}."
        )
    # Only a tool's own name for an image is sure to mean one image.
    sure = image and table.columns.format.intensities
    if not sure and cells.positions is not None and are_overlaid(cells.positions):
        raise InputError(
            f"{where} has cells that lie on top of each other, so it joins several images. "
            f"Save them apart, {TELL_APART}."
        )
    return replace(
        cells, sample=image, patient=min(patients, default=None), slide=min(slides, default=None)
    )
