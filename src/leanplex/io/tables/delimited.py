"""Delimited text as people save it: any common separator, decimal commas, titles, blank rows."""

import io
import re
from collections import Counter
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
HEAD_LINES, TITLE_LINES = 100, 30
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
        with reading(path), pa.input_stream(path, compression_of(path)) as stream:
            file = io.TextIOWrapper(stream, "utf-8-sig")
            lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), HEAD_LINES))
            if "\0" in "".join(lines[:1]).rstrip("\0"):
                raise UnicodeError
            if "\0" in "".join(lines):
                raise self.cut_short()
            self.separator, self.title_lines = find_header(lines, set(map(key, anchors)))
            header, *rows = split("".join(lines[self.title_lines :]), self.separator)
        if not any(header):
            raise InputError(f"{path} is empty. It needs at least a header row.")
        if len(header) > MOST_COLUMNS:
            raise InputError(f"{path} has over {MOST_COLUMNS:,} columns, which is the limit.")
        self.width = len(header)
        self.used = [
            column for column, name in enumerate(header) if name or any(row[column] for row in rows)
        ]
        self.columns = [header[column] for column in self.used]
        self.first_row = {
            name: text for row in rows[:1] for name, text in zip(header, row, strict=True)
        }
        self.decimal_comma = self.has_decimal_commas([field for row in rows for field in row])

    def cut_short(self) -> InputError:
        return InputError(
            f"{self.path} holds NUL bytes, as when a copy is cut short. Copy it again."
        )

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
        with reading(self.path), pa.input_stream(self.path, compression_of(self.path)) as stream:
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
                if any(b"\0" in characters_of(column) for column in batch.columns):
                    raise self.cut_short()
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
    except (OSError, EOFError, pa.ArrowInvalid) as error:
        cause = str(error).replace("\0", "")[:200]
        raise InputError(f"{path} cannot be read: {cause}. Check that it is whole.") from None


def compression_of(path: Path) -> str | None:
    return "gzip" if path.suffix.lower() == ".gz" else None


def characters_of(texts: pa.Array) -> bytes:
    return texts.buffers()[2].to_pybytes() if len(texts) and texts.buffers()[2] else b""


def split(text: str, separator: str) -> list[list[str]]:
    """The trimmed fields of the first row, and of the others that are as wide."""
    if not text.strip():
        return [[]]
    names = [f"f{n}" for n in range(text.partition("\n")[0].count(separator) + 1)]
    table = arrow_csv.read_csv(
        pa.py_buffer((text + "\n").encode()),
        arrow_csv.ReadOptions(
            autogenerate_column_names=True, use_threads=False, block_size=4 * len(text) + 4
        ),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=lambda _: "skip"
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    rows = zip(*table.to_pydict().values(), strict=True)
    return [[str(field).strip() for field in row] for row in rows]


def find_header(lines: list[str], anchors: set[str]) -> tuple[str, int]:
    """The separator, and the number of lines above the header."""

    def fields(line: str, mark: str) -> list[str]:
        return split(line, mark)[0] if mark in line and line.count('"') % 2 == 0 else [line.strip()]

    anchored = [
        (-len(row), number, order)
        for number, line in enumerate(lines)
        for letters in [re.sub(r"[\W_]", "", line).casefold()]
        if any(anchor in letters for anchor in anchors)
        for order, row in enumerate(fields(line, mark) for mark in SEPARATORS)
        if anchors.intersection(map(key, row))
    ]
    if anchored:
        # A title line may hold an anchor too, but the header is the widest.
        _, number, order = min(anchored)
        return SEPARATORS[order], number
    splits = {mark: [fields(line, mark) for line in lines[:TITLE_LINES]] for mark in SEPARATORS}

    def agreement(mark: str) -> tuple[int, int]:
        """A mark within the values splits the rows, but not the header too."""
        widths = Counter(len(row) for row in splits[mark] if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    mark = max(SEPARATORS, key=agreement)
    filled = [sum(map(bool, row)) for row in splits[mark]]
    return mark, next((n for n, count in enumerate(filled) if count > max(filled) * 2 / 3), 0)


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
    path: Path,
    header: Sequence[str],
    batches: Iterable[Callable[[], list[pa.Array]]],
    separator: str,
) -> None:
    """Write each batch's columns, quoting only what needs it."""
    special = f'[{separator}"\r\n]'

    def quoted(texts: pa.Array) -> pa.Array:
        characters = characters_of(texts)
        if not any(mark in characters for mark in (separator.encode(), b'"', b"\r", b"\n")):
            return texts
        wrapped = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        return pc.if_else(pc.match_substring_regex(texts, special), wrapped, texts)

    def lines(columns: list[pa.Array]) -> pa.Buffer:
        joined = pc.binary_join_element_wise(*map(quoted, columns), separator)
        (text,) = pc.binary_join(pa.ListArray.from_arrays([0, len(joined)], joined), "\n")
        return text.as_buffer()

    with pa.output_stream(path, compression_of(path)) as file:
        file.write(lines([pa.array([name]) for name in header]))
        for text in in_parallel(lambda batch: lines(batch()), batches):
            if text.size:
                file.write(b"\n")
                file.write(text)
        file.write(b"\n")
