"""Samplesheets: `sample,table`, optionally `image,mask,markers`, and any further columns."""

from pathlib import Path, PurePath

from leanplex.errors import InputError, listed
from leanplex.io.project.layout import FILES, Sample
from leanplex.io.sheets.base import Sheet, read_sheet, require_columns
from leanplex.io.tables.columns import IDS, POSITIONS
from leanplex.io.tables.delimited import Delimited
from leanplex.names import key

KNOWN = {"sample": ("sample_id",), "patient": ("patient_id",)} | dict.fromkeys(FILES, ())


def is_samplesheet(path: Path) -> bool:
    if path.suffix.lower() == ".h5ad":
        return False
    anchors = ["table", IDS[0], *POSITIONS[0]]
    return "table" in map(key, Delimited(path, anchors).columns)


def read_samplesheet(path: Path) -> list[Sample]:
    """The sheet's samples, with paths as written: relative ones start at the sheet's folder."""
    sheet = read_sheet(path, KNOWN)
    require_columns(sheet, "sample", "table")
    if sheet.empty or (sheet[["sample", "table"]] == "").any(axis=None):
        raise InputError(f"{path} needs rows, each with a sample and a table. Fill them in.")
    if (repeated := sheet["table"].duplicated()).any():
        raise InputError(f"{path} lists {listed(sheet['table'][repeated])} twice. List it once.")
    samples = []
    for _, row in sheet.iterrows():
        files = {name: PurePath(row[name]) for name in FILES if row.get(name)}
        attributes = {str(k): value for k, value in row.items() if k not in ("sample", *FILES)}
        samples.append(Sample(row["sample"], **files, attributes=attributes))
    return samples


def read_attributes(sheet: Sheet) -> dict[str, dict[str, str]]:
    """The further columns of a samples file, by sample."""
    rows = read_sheet(sheet, KNOWN)
    require_columns(rows, "sample")
    rows = rows.drop(columns=list(FILES), errors="ignore").drop_duplicates()
    if (repeated := rows["sample"].duplicated()).any():
        raise InputError(
            f"{rows.attrs['name']} gives {listed(rows['sample'][repeated])} two different rows. "
            "Keep one."
        )
    return {
        row["sample"]: {str(name): value for name, value in row.drop("sample").items()}
        for _, row in rows.iterrows()
    }
