"""Delimited text as people save it: any common separator, decimal commas, titles, blank rows."""

import csv
import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.limits import MOST_COLUMNS
from leanplex.names import key
from leanplex.threads import in_parallel

SEPARATORS = ",;\t"
HEAD_LINES = 100
BATCH_BYTES = 2**23
LONGEST_LINE = 2**20
MISSING = ("", "na", "n/a", "nan", "null", "#n/a")
COMMA_NUMBER = r"^([-+]?\d*),(\d+(?:[eE][-+]?\d+)?)$"
POINT_NUMBER = r"^[-+]?[\d.,]*\.[\d,]+(?:[eE][-+]?\d+)?$"
GROUPED_NUMBER = r"^[-+]?[1-9]\d{0,2},\d{3}$"


class Delimited:
    """A file's header, and its rows as text in batches, with decimal commas made points.

    The header is the first line that holds one of `anchors`, else the first full-width line.
    """

    def __init__(self, path: Path, anchors: Iterable[str] = ()) -> None:
        self.path = path
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with reading(path), opener(path, "rt", encoding="utf-8-sig") as file:
            lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEAD_LINES))
            if any("\0" in line for line in lines):
                raise UnicodeError
            splits = {mark: split(lines, mark) for mark in SEPARATORS}
        self.separator, self.title_lines = find_header(splits, set(map(key, anchors)))
        if not any(any(row) for row in splits[self.separator]):
            raise InputError(f"{path} is empty. It needs at least a header row.")
        header, *rows = splits[self.separator][self.title_lines :]
        if len(header) > MOST_COLUMNS:
            raise InputError(f"{path} has over {MOST_COLUMNS:,} columns, which is the limit.")
        self.width = len(header)
        self.used = [
            column
            for column, name in enumerate(header)
            if name or any(row[column : column + 1] not in ([], [""]) for row in rows)
        ]
        self.columns = [header[column] for column in self.used]
        self.decimal_comma = self.has_decimal_commas([field for row in rows for field in row])

    def has_decimal_commas(self, fields: list[str]) -> bool:
        commas = list(filter(re.compile(COMMA_NUMBER).match, fields))
        if not commas or any(map(re.compile(POINT_NUMBER).match, fields)):
            return False
        if self.separator != ";" and all(map(re.compile(GROUPED_NUMBER).match, commas)):
            raise InputError(
                f"{self.path}: the comma in {commas[0]} could mark decimals or thousands. "
                "Save the file with decimal points and no thousands separator."
            )
        return True

    def batches(self) -> Iterator[list[pa.Array]]:
        names = [str(column) for column in range(self.width)]
        with reading(self.path), pa.input_stream(self.path) as stream:
            for batch in arrow_csv.open_csv(
                stream,
                arrow_csv.ReadOptions(
                    column_names=names, skip_rows=self.title_lines, block_size=BATCH_BYTES
                ),
                arrow_csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip(" ,;\t") else "skip",
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            ):
                yield [batch.column(column) for column in self.used]

    def rows(self) -> Iterator[list[pa.Array]]:
        """Columns of text, a batch of rows at a time, without blank rows."""
        for number, columns in enumerate(self.batches()):
            columns = without_blank_rows([column[0 if number else 1 :] for column in columns])
            if self.decimal_comma:
                columns = list(map(self.with_decimal_points, columns))
            yield columns

    def with_decimal_points(self, texts: pa.Array) -> pa.Array:
        texts = pc.utf8_trim_whitespace(texts)
        points = texts.filter(pc.match_substring_regex(texts, POINT_NUMBER))
        if len(points):
            raise InputError(
                f"{self.path} has decimal commas, so the point in {points[0]} is ambiguous. "
                "Save the file with one decimal mark and no thousands separator."
            )
        return pc.replace_substring_regex(texts, COMMA_NUMBER, r"\1.\2")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV (UTF-8).") from None
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowInvalid) as error:
        cause = str(error)[:200]
        raise InputError(f"{path} cannot be read: {cause}. Check that it is whole.") from None


def split(lines: list[str], separator: str) -> list[list[str]]:
    rows = (next(csv.reader([line], delimiter=separator), []) for line in lines)
    return [[field.strip() for field in row] for row in rows]


def find_header(splits: dict[str, list[list[str]]], anchors: set[str]) -> tuple[str, int]:
    """The separator, and the number of lines above the header."""
    anchored = [
        (line, -len(row), order, mark)
        for order, (mark, rows) in enumerate(splits.items())
        for line, row in enumerate(rows)
        if anchors.intersection(map(key, row))
    ]
    if anchored:
        # A title line may hold an anchor too, but the header is the widest.
        line, _, _, mark = min(anchored, key=lambda found: (found[1], found[0], found[2]))
        return mark, line
    filled = {mark: [sum(map(bool, row)) for row in rows] for mark, rows in splits.items()}
    mark = max(filled, key=lambda mark: (np.median(filled[mark] or [0]) > 1, mark != ","))
    mark = mark if max(filled[mark], default=0) > 1 else ","
    widest = max(filled[mark], default=0)
    return mark, next((n for n, count in enumerate(filled[mark]) if count > widest * 2 / 3), 0)


def without_blank_rows(columns: list[pa.Array]) -> list[pa.Array]:
    def filled(texts: pa.Array) -> pa.Array:
        return pc.not_equal(pc.utf8_trim_whitespace(texts), "")

    if pc.all(filled(columns[0])).as_py():
        return columns
    keep = reduce(pc.or_, map(filled, columns))
    return [column.filter(keep) for column in columns]


def to_numbers(texts: pa.Array) -> tuple[Array, Array]:
    """The numbers (NaN where empty), and the rows that hold something else."""
    try:
        numbers = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return numbers, np.flatnonzero(np.isinf(numbers))
    except pa.ArrowInvalid:
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
    numeric = pc.match_substring_regex(texts, r"^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$")
    numbers = pc.if_else(numeric, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    missing = pc.is_in(texts, pa.array(MISSING)).to_numpy(zero_copy_only=False)
    return numbers, np.flatnonzero(~np.isfinite(numbers) & ~missing)


def write_delimited(
    path: Path, header: Sequence[str], batches: Iterable[Callable[[], list[pa.Array]]]
) -> None:
    """Write each batch's columns, quoting only what needs it. The name decides tabs and gzip."""
    separator = "\t" if ".tsv" in map(str.lower, path.suffixes) else ","
    special = f'[{separator}"\r\n]'

    def quoted(texts: pa.Array) -> pa.Array:
        characters = texts.buffers()[2].to_pybytes() if len(texts) and texts.buffers()[2] else b""
        if not any(mark in characters for mark in (separator.encode(), b'"', b"\r", b"\n")):
            return texts
        wrapped = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        return pc.if_else(pc.match_substring_regex(texts, special), wrapped, texts)

    def lines(columns: list[pa.Array]) -> pa.Buffer:
        joined = pc.binary_join_element_wise(*map(quoted, columns), separator)
        (text,) = pc.binary_join(pa.ListArray.from_arrays([0, len(joined)], joined), "\n")
        return text.as_buffer()

    with pa.output_stream(path) as file:
        file.write(lines([pa.array([name]) for name in header]))
        for text in in_parallel(lambda batch: lines(batch()), batches):
            if text.size:
                file.write(b"\n")
                file.write(text)
        file.write(b"\n")
