"""What --cell-types takes: a list of cells, a phenotype workflow, or the name of a column."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.errors import InputError
from leanplex.evaluation.grades import FEWEST_POSITIVES
from leanplex.evaluation.workflow import LIKELY, UNKNOWN, Workflow
from leanplex.io.output.cell_types import CALLED_COLUMNS
from leanplex.io.project.opening import Project
from leanplex.io.project.source import Source
from leanplex.io.sheets.annotations import with_cell_types
from leanplex.io.sheets.base import Sheet
from leanplex.io.sheets.workflow import read_workflow
from leanplex.io.tables.delimited import Delimited
from leanplex.limits import MOST_CELL_TYPES

TypeSource = Workflow | Sheet


def type_column(given: Sheet | None) -> str | None:
    """A value that names no file is taken for a column."""
    if given is None or isinstance(given, pd.DataFrame) or Path(given).is_file():
        return None
    return str(given)


def type_source(given: Sheet, project: Project, markers: Sequence[str]) -> TypeSource:
    """A workflow over these `markers`, or a list of cells."""
    if (column := type_column(given)) is None:
        require_observed(given)
        return read_workflow(given, markers) or given
    found = [rows for source in project.tissues if (rows := listed_in(source, column)) is not None]
    if not found:
        raise InputError(
            f"--cell-types {column} is neither a file nor a column of "
            f"{project.tissues[0].table.name}. Check the path or the spelling."
        )
    rows = pd.concat(found, ignore_index=True)
    rows.attrs["name"] = f"The column {column} of {project.name}"
    return rows


def require_observed(sheet: Sheet) -> None:
    given = isinstance(sheet, pd.DataFrame)
    header = sheet.columns if isinstance(sheet, pd.DataFrame) else Delimited(Path(sheet)).columns
    if list(header) == CALLED_COLUMNS:
        raise InputError(
            f"{'The given sheet' if given else sheet} holds the types that `impute` called, which "
            "cannot stand in for true ones. Give --cell-types the types found from all markers."
        )


def listed_in(source: Source, column: str) -> pd.DataFrame | None:
    if (labels := source.table.texts(column)) is None:
        return None
    parts = [
        pd.DataFrame({"sample": c.sample, "CellID": c.ids, "cell_type": labels.to_numpy()[rows]})
        for _, rows, c in source.samples([])
    ]
    return pd.concat(parts)


def with_types(
    samples: Sequence[Cells],
    source: TypeSource,
    known: Sequence[str] = (),
    fewest: int = FEWEST_POSITIVES,
) -> tuple[list[Cells], list[str]]:
    """The samples with their types as codes, and the names: the `known` ones, then the others.

    A cell that scimap calls Unknown is of none of the other types, so that is a type too: without
    it, all other shares would be too high. But `fewest` cells must be Unknown, or likely a type,
    before that counts as a type that a panel could lose.
    """
    if isinstance(source, Workflow):
        typed, names = [replace(c, types=source.types_of(c)) for c in samples], source.names
    else:
        typed, names = with_cell_types(samples, source, kept=[UNKNOWN])
    counts = np.sum([np.bincount(np.asarray(c.types) + 1, None, len(names) + 1) for c in typed], 0)
    present = [
        name
        for name, count in zip(names, counts[1:], strict=True)
        if count >= (fewest if name == UNKNOWN or name.startswith(LIKELY) else 1)
    ]
    found = list(dict.fromkeys([*known, *present]))
    if len(found) > MOST_CELL_TYPES:
        raise InputError(
            f"--cell-types gives {len(found)} types, and the limit is {MOST_CELL_TYPES}. Join some."
        )
    if len(found) < 2:
        raise InputError(
            "--cell-types gives all cells the same type. If it is a workflow, check that --gates "
            "holds natural logs on the tables' scale."
        )
    codes = np.append(pd.Index(found).get_indexer(pd.Index(names)), -1)
    return [replace(cells, types=codes[cells.types]) for cells in typed], found
