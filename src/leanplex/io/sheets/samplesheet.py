"""Samplesheets: `sample,table`, optionally `image,mask,markers`, and any further columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from leanplex.errors import InputError, listed
from leanplex.io.project.layout import FILES, Sample
from leanplex.io.sheets.base import Sheet, read_sheet, require_columns
from leanplex.io.tables.columns import ANCHORS
from leanplex.io.tables.delimited import Delimited
from leanplex.names import key, match_samples, names_for

KNOWN = {"sample": ("sample_id",), "patient": ("patient_id",)} | dict.fromkeys(FILES, ())


@dataclass(frozen=True)
class Attributes:
    """The further columns of a samples file, by the name that it gives each sample."""

    name: str = ""
    rows: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def of(self, sample: str) -> Mapping[str, str]:
        written = names_for(sample, self.rows)
        rows = [self.rows[name] for name in written]
        if any(row != rows[0] for row in rows):
            raise InputError(
                f"{self.name}: {sample} could be {listed(written)}. Use its exact name."
            )
        return rows[0] if rows else {}

    def require_matching(self, samples: Sequence[str]) -> None:
        """A row that is missed would part a sample from its patient."""
        match_samples(samples, self.rows, self.name)


def slide_in(about: Mapping[str, str]) -> str | None:
    """The slide that a sample's row names."""
    by_key = {key(name): value for name, value in about.items()}
    return next(filter(None, map(by_key.get, ("slide", "slideid", "slidename", "batch"))), None)


def is_samplesheet(path: Path, needed: str = "table") -> bool:
    if path.suffix.lower() in (".h5ad", ".zarr"):
        return False
    header = set(map(key, Delimited(path, [needed, *ANCHORS]).columns))
    return "table" in header or (needed in header and bool(header & {"sample", "sampleid"}))


def read_samplesheet(path: Path, needed: str = "table") -> list[Sample]:
    """The sheet's samples, with paths as written: relative ones start at the sheet's folder.

    A step that reads no cells has `image` as its `needed` column, and it stands in for the table.
    """
    sheet = read_sheet(path, KNOWN)
    needed = "table" if "table" in sheet else needed
    require_columns(sheet, "sample", needed)
    if sheet.empty or (sheet[["sample", needed]] == "").any(axis=None):
        raise InputError(f"{path} needs rows, each with a sample and its {needed}. Fill them in.")
    if (repeated := sheet[needed].duplicated()).any():
        raise InputError(f"{path} lists {listed(sheet[needed][repeated])} twice. List it once.")
    samples = []
    for _, row in sheet.iterrows():
        files = {name: PurePath(row[name]) for name in FILES if row.get(name)}
        files["table"] = files[needed]
        attributes = {str(k): value for k, value in row.items() if k not in ("sample", *FILES)}
        samples.append(Sample(row["sample"], **files, attributes=attributes, named=True))
    return samples


def read_attributes(sheet: Sheet) -> Attributes:
    rows = read_sheet(sheet, KNOWN)
    require_columns(rows, "sample")
    rows = rows.drop(columns=list(FILES), errors="ignore").drop_duplicates()
    if (repeated := rows["sample"].duplicated()).any():
        raise InputError(
            f"{rows.attrs['name']} gives {listed(rows['sample'][repeated])} two different rows. "
            "Keep one."
        )
    by_sample = rows.set_index("sample").iterrows()
    about = {str(name): {str(k): value for k, value in row.items()} for name, row in by_sample}
    return Attributes(rows.attrs["name"], about)
