"""Small sheets that people write and open in spreadsheets."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.io.tables.delimited import Delimited, reading, to_numbers
from leanplex.limits import MOST_SHEET_BYTES
from leanplex.names import key

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
Sheet = Path | str | pd.DataFrame


def read_sheet(sheet: Sheet, known: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A sheet as trimmed text. `known` gives each column that matters its other spellings.

    `attrs["name"]` names the sheet for messages.
    """
    spellings = {key(other): name for name, others in known.items() for other in (name, *others)}
    if isinstance(sheet, pd.DataFrame):
        frame = sheet.astype(str).mask(sheet.isna(), "")
        name = sheet.attrs.get("name", "the given sheet")
    else:
        frame, name = read_text(Path(sheet), list(spellings)), str(sheet)
    frame.columns = pd.Index(spellings.get(key(str(name)), str(name)) for name in frame.columns)
    if frame.columns.has_duplicates:
        repeated = listed(frame.columns[frame.columns.duplicated()])
        raise InputError(f"{name} has more than one column for {repeated}. Keep one.")
    frame.attrs["name"] = name
    return frame


def read_text(path: Path, anchors: Sequence[str]) -> pd.DataFrame:
    if path.is_file() and path.stat().st_size > MOST_SHEET_BYTES:
        raise InputError(f"{path} is over {MOST_SHEET_BYTES >> 30} GB, the limit for a sheet.")
    text = Delimited(path, anchors)
    with reading(path):
        try:
            rows = pd.read_csv(
                path,
                sep=text.separator,
                skiprows=text.title_lines,
                header=None,
                dtype=str,
                na_filter=False,
                encoding="utf-8-sig",
            )
        except pd.errors.ParserError as error:
            cause = str(error).strip()
            raise InputError(f"{path} has a row wider than its header: {cause}. Mend it.") from None
    rows = rows.iloc[1:, text.used].apply(as_written)
    sheet = rows[(rows != "").any(axis=1)].set_axis(text.columns, axis=1).reset_index(drop=True)
    sheet.attrs["decimal"] = "," if text.decimal_comma else "."
    return sheet


def as_written(column: pd.Series[str]) -> pd.Series[str]:
    """Trimmed, and without the apostrophe that `write_summary` puts before a formula."""
    texts = pc.utf8_trim_whitespace(pa.array(column, pa.string()))
    # It looks like a space, and would make two patients or cell types of one.
    texts = pc.replace_substring(texts, "\N{NO-BREAK SPACE}", " ")
    texts = pc.replace_substring_regex(texts, f"^'([{re.escape(''.join(FORMULA_STARTS))}])", r"\1")
    return pd.Series(texts.to_pandas().array, column.index)


def require_columns(sheet: pd.DataFrame, *columns: str) -> None:
    if missing := [column for column in columns if column not in sheet]:
        raise InputError(
            f"{sheet.attrs['name']} has no column {listed(missing)}; "
            f"its header is {listed(sheet.columns)}. Add or rename it."
        )


def numbers_in(sheet: pd.DataFrame, column: str) -> Array:
    """A column as numbers, NaN where empty."""
    texts = sheet[column].str.replace(sheet.attrs.get("decimal", "."), ".")
    numbers, bad = to_numbers(pa.array(texts.tolist(), pa.string()))
    if len(bad):
        found = sheet[column].iloc[bad[0]]
        raise InputError(f"{sheet.attrs['name']}: {column} holds {found!r}. Use a number.")
    return numbers


def as_text(value: object) -> object:
    """With an apostrophe before text that would run as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def write_summary(frame: pd.DataFrame, path: Path) -> None:
    """Write a sheet for people."""
    safe = frame.astype(object).map(as_text).infer_objects()
    safe.rename(columns=as_text).to_csv(path, index=False, float_format="%.6g")
