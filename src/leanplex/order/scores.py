"""Any INPUT as one score for each sample and marker."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.errors import InputError, listed
from leanplex.io.project.opening import Input, open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.io.sheets.base import Sheet, numbers_in, read_sheet
from leanplex.io.sheets.samplesheet import KNOWN, is_samplesheet, read_attributes
from leanplex.io.tables.columns import ANCHORS, Columns, Roles
from leanplex.io.tables.delimited import Delimited

IDENTIFIERS = ("", "sample", "patient", "id", "core", "case")
SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average", "median")


@dataclass(frozen=True, eq=False)
class Scores:
    """`table` is samples by markers. `columns` also has those left out, in the input's order."""

    name: str
    table: pd.DataFrame
    columns: list[str]
    patients: pd.Series
    notes: list[str]
    inputs: list[object] = field(default_factory=list)


def read_scores(
    source: Input,
    named: Sequence[str],
    samples: Sheet | None,
    markers: Sheet | None,
    columns: Roles,
) -> Scores:
    """`named` columns are markers whatever they look like."""
    if not columns and is_score_table(source):
        return read_score_table(source, named, samples)
    project = open_project(source, samples=samples, markers=markers, columns=columns)
    channels = [channel.name for channel in project.tissues[0].channels]
    pilot = read_pilot(project, named=names.require(named, channels, project.name))
    table = pd.DataFrame(
        [pd.DataFrame(cells.intensities).mean().to_numpy() for cells in pilot.samples],
        index=[cells.sample for cells in pilot.samples],
        columns=[channel.name for channel in pilot.markers],
    )
    notes = ["A score is a marker's mean intensity over the cells of a sample."]
    for decision, rows in pilot.decisions.groupby("decision"):
        if not str(decision).startswith("marker"):
            notes.append(f"{listed(rows['marker_name'])}: {decision}.")
    patients = pd.Series([cells.patient or "" for cells in pilot.samples], table.index)
    return Scores(project.name, table, channels, patients, notes, [*project.inputs, project.root])


def is_score_table(source: Input) -> bool:
    """One table that has neither the identifiers nor the positions of cells."""
    if isinstance(source, pd.DataFrame):
        header, where = list(map(str, source.columns)), "the given table"
    elif isinstance(source, str | Path) and Path(source).is_file():
        if Path(source).suffix.lower() == ".h5ad" or is_samplesheet(Path(source)):
            return False
        header, where = Delimited(Path(source), ANCHORS).columns, str(source)
    else:
        return False
    columns = Columns.of(header, where)
    return columns.id is None and columns.positions is None


def read_score_table(source: Sheet, named: Sequence[str], samples: Sheet | None) -> Scores:
    rows = read_sheet(source, {name: KNOWN[name] for name in ("sample", "patient")})
    where = rows.attrs["name"]
    if rows.empty:
        raise InputError(f"{where} has no scores. Give one row a sample and one column a marker.")
    first, notes = "sample" if "sample" in rows else rows.columns[0], []
    if names.key(first) in IDENTIFIERS or is_text(rows[first]):
        rows.index = pd.Index(rows[first])
        columns = list(rows.columns.drop(first))
    elif isinstance(source, pd.DataFrame):
        rows.index, columns = rows.index.astype(str), list(rows.columns)
    else:
        raise InputError(
            f"{where}: the first column, {first}, holds numbers, which could be scores or names. "
            "Put the samples' names first, in a column headed sample."
        )
    if rows.index.has_duplicates:
        twice = listed(rows.index[rows.index.duplicated()].unique())
        raise InputError(f"{where} lists {twice} twice. Give each row a sample name of its own.")
    if summaries := [name for name in rows.index if names.key(name) in SUMMARIES]:
        raise InputError(f"{where}: the row {summaries[0]} would count as a sample. Remove it.")
    wanted = names.require(named, columns, where)
    labels = [c for c in columns if c not in wanted and (c in KNOWN or is_text(rows[c]))]
    if labels:
        notes.append(f"{listed(labels)}: left out: names or text, not scores.")
    table = pd.DataFrame({c: numbers_in(rows, c) for c in columns if c not in labels}, rows.index)
    patients = rows["patient"] if "patient" in rows else pd.Series("", rows.index)
    if samples is not None:
        about = read_attributes(samples)
        about.require_matching(list(map(str, rows.index)))
        given = [about.of(str(name)).get("patient", own) for name, own in patients.items()]
        patients = pd.Series(given, rows.index)
    return Scores(where, table, columns, patients, notes, [source, samples])


def is_text(column: pd.Series) -> bool:
    """Words and no number. A column of scores with a slip in it is not text."""
    numeric = column.str.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
    return not numeric.any()


def complete_rows(
    scores: Scores, markers: list[str], *, per: str, drop_incomplete: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The scores of `markers` for each core or patient, and notes on what was left out."""
    table, notes = scores.table[markers], []
    if (incomplete := table.isna().any(axis=1)).any():
        gaps = (
            f"{listed(table.index[incomplete])} ({incomplete.sum()} of {len(table)} samples) "
            f"for lack of a score for {listed(table.columns[table.isna().any()])}"
        )
        if not drop_incomplete:
            raise InputError(
                f"{scores.name}: scores are missing, so it cannot use {gaps}. Fill them in, leave "
                "out the marker with --ignore, or leave out the samples with --drop-incomplete."
            )
        table = table[~incomplete]
        notes.append(f"Left out {gaps}.")
    patients = scores.patients[table.index]
    if per == "patient":
        if (patients == "").any():
            raise InputError(
                f"{scores.name} gives no patient for {listed(table.index[patients == ''])}. "
                "Add a patient column with --samples, or use --per core."
            )
        table = table.groupby(patients.to_numpy(), sort=False).mean()
        notes.append("A patient's score is the mean over the patient's cores.")
    elif shared := np.count_nonzero(patients[patients != ""].duplicated()):
        notes.append(
            f"{shared} cores repeat a patient. The controls and the bootstrap take cores as "
            "independent, and so overstate the evidence: use --per patient."
        )
    return table, notes
