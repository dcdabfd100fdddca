"""`phenotype analyte`: the share of a cell type that is positive for a marker."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.errors import InputError, listed
from leanplex.io.output.folder import output_folder
from leanplex.io.project.opening import Input, Project, open_project
from leanplex.io.project.source import Source
from leanplex.io.sheets.base import Sheet
from leanplex.io.tables.columns import Roles
from leanplex.phenotype import pixels
from leanplex.phenotype.answers import known_classes
from leanplex.phenotype.classifier import UNKNOWN
from leanplex.phenotype.cohort import Cohort
from leanplex.phenotype.pages import write_analyte
from leanplex.phenotype.results import Analyte
from leanplex.phenotype.thresholding import choose_threshold
from leanplex.progress import track
from leanplex.threads import in_parallel

FILES = ("analyte.csv", "quartiles.csv", "cells.csv", "report.html")
FEW_CELLS = 10


def analyte(
    stained: Input,
    out: Path | str | None = None,
    *,
    cell_types: Sheet,
    cell_type: str,
    marker: str,
    threshold: float | None = None,
    background: bool = True,
    by: str = "patient",
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    columns: Roles = None,
    port: int = 0,
    announce: Callable[[str], object] = print,
    overwrite: bool = False,
) -> Analyte:
    """Count the cells of a type whose `marker`, less the sample's background, tops `threshold`.

    With no `threshold`, a page is served on which to set it, and `announce` gets its address.
    """
    if threshold is not None and not np.isfinite(threshold):
        raise InputError(f"--threshold is {threshold}. Give a number.")
    project = open_project(stained, samples=samples, markers=markers, columns=columns)
    settings = {"type": cell_type, "marker": marker, "background": background, "by": by}
    inputs = [stained, *project.inputs, project.root, cell_types]
    with output_folder(
        out,
        "phenotype analyte",
        writes=FILES,
        inputs=inputs,
        settings=settings,
        overwrite=overwrite,
    ) as folder:
        cohort = read_marker(project, marker)
        known = known_classes(cohort, cell_types, [cell_type])
        table = describe_samples(cohort, by)
        values, table["background"] = corrected(cohort, background)
        sample_of = np.repeat(table.index, list(map(len, cohort.samples)))
        members = np.flatnonzero((known == cell_type) & ~np.isnan(values))
        if not len(members):
            raise InputError(f"{project.name}: no {cell_type} cell has a value for {marker}.")
        if threshold is None:
            title = f"{marker} in {cell_type}"
            threshold = choose_threshold(cohort, members, values[members], title, port, announce)
        settings["threshold"] = threshold

        def count(chosen: np.ndarray) -> np.ndarray:
            return np.bincount(sample_of[chosen], minlength=len(table))

        positive = values[members] > threshold
        table["threshold"], table["cells"] = threshold, count(members)
        table["positive"] = count(members[positive])
        table["positive_share"] = table["positive"] / table["cells"]
        table["type_share"] = pd.Series(count(known == cell_type)) / count(known != UNKNOWN)
        ids = np.concatenate([np.asarray(cells.ids) for cells in cohort.samples])
        cells = pd.DataFrame(
            {
                "sample": table["sample"].to_numpy()[sample_of[members]],
                "CellID": ids[members],
                "value": values[members],
                "positive": positive,
            }
        )
        unmeasured = int((known == cell_type).sum()) - len(members)
        result = Analyte(table, quartiles(table, by), cells, threshold, remarks(table, unmeasured))
        if folder:
            write_analyte(folder, project.name, result, marker, cell_type)
    return result


def read_marker(project: Project, marker: str) -> Cohort:
    """The marker, and beside it the nuclear stain to find one's way by on the page."""
    first = project.tissues[0]
    marker = first.find([marker])[marker]
    nuclear = [c.name for c in first.channels if c.kind == "nuclear" and c.name != marker]
    wanted = [marker, *nuclear]

    def read(source: Source) -> list[tuple[Source, Cells]]:
        parts = source.read(source.find(wanted, optional=nuclear), every_round=False)
        return [(source, part.cells.only(wanted)) for part in parts]

    parts = [*chain(*in_parallel(read, track(project.tissues, "Reading tables")))]
    return Cohort([source for source, _ in parts], [cells for _, cells in parts], wanted)


def describe_samples(cohort: Cohort, by: str) -> pd.DataFrame:
    pairs = list(zip(cohort.sources, cohort.samples, strict=True))
    table = pd.DataFrame({"sample": [cells.sample for _, cells in pairs]})
    groups = [
        (source.about(cells.sample) | {"patient": cells.patient or ""}).get(by, "")
        for source, cells in pairs
    ]
    if any(groups):
        table["group"] = groups
    elif by != "patient":
        raise InputError(f"No sample has a value for --by {by}. Add that column with --samples.")
    return table


def corrected(cohort: Cohort, subtract: bool) -> tuple[np.ndarray, list[float]]:
    """Every cell's value, and each sample's background: NaN where none was subtracted."""
    marker = cohort.markers[0]
    channels = [pixels.channel_numbers(s, [marker]) if subtract else {} for s in cohort.sources]
    if not any(channels):
        values = [cells.intensities[:, 0] for cells in cohort.samples]
        return np.concatenate(values), [np.nan] * len(values)
    values, backgrounds = [], []
    for source, cells, channel in zip(cohort.sources, cohort.samples, channels, strict=True):
        measured = pixels.measure(source, cells, channel, surround=False) if channel else None
        if measured is None or np.isnan(measured.background[0]):
            raise InputError(
                f"{source.table.name} has no image of {marker} with pixels outside its cells, so "
                "one threshold cannot serve all samples. Add the image, or use --no-background."
            )
        lost = np.isnan(cells.intensities[:, 0])
        values.append(np.where(lost, np.nan, measured.mean[:, 0] - measured.background[0]))
        backgrounds.append(float(measured.background[0]))
    return np.concatenate(values), backgrounds


def quartiles(table: pd.DataFrame, by: str) -> pd.DataFrame:
    """Over all samples, then over each group's. A sample with no cell of the type has no share."""
    groups = [("all samples", table)]
    if "group" in table:
        grouped = table[table["group"] != ""].groupby("group", sort=False)
        groups += [(f"{by} {name}", rows) for name, rows in grouped]
    return pd.DataFrame(
        [
            (
                name,
                rows["positive_share"].count(),
                *rows["positive_share"].quantile([0.25, 0.5, 0.75]),
            )
            for name, rows in groups
        ],
        columns=["group", "samples", "lower_quartile", "median", "upper_quartile"],
    )


def remarks(table: pd.DataFrame, unmeasured: int) -> list[str]:
    notes = []
    if table["background"].isna().all():
        notes.append("No background was subtracted: the values are the table's own.")
    if len(few := table["sample"][table["cells"] < FEW_CELLS]):
        notes.append(f"Under {FEW_CELLS} cells of the type, so a share says little: {listed(few)}.")
    if unmeasured:
        notes.append(f"Left out: {unmeasured:,} cells of the type whose value is empty or lost.")
    return notes
