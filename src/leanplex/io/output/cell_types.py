"""Join the samples' cell types into one sheet, without holding them all at once."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from leanplex.io.sheets.base import as_text

SAMPLE_TYPES = "cell_types.parquet"
CALLED_COLUMNS = ["sample", "CellID", "cell_type", "probability", "grade"]


def join_cell_types(folder: Path, files: Iterable[str]) -> None:
    """Write cell_types.csv from those of the folder's `files` that hold a sample's types."""
    if not (parts := [name for name in files if name.endswith(f".{SAMPLE_TYPES}")]):
        return
    with (folder / "cell_types.csv").open("wb") as sheet:
        sheet.write(",".join(CALLED_COLUMNS).encode() + b"\n")
        for part in parts:
            with parquet.ParquetFile(folder / part) as rows:
                for batch in rows.iter_batches(columns=CALLED_COLUMNS):
                    safe = pa.record_batch(list(map(as_texts, batch.columns)), CALLED_COLUMNS)
                    csv.write_csv(safe, sheet, csv.WriteOptions(include_header=False))


def as_texts(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    coded = column.dictionary_encode()
    names = pa.array(list(map(as_text, coded.dictionary.to_pylist())), pa.string())
    return names.take(coded.indices)
