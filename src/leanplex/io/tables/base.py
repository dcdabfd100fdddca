"""Cell tables, in text files or in memory, behind one contract."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from leanplex import memory
from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.io.tables.columns import ANCHORS, Columns
from leanplex.io.tables.delimited import Delimited, to_numbers, write_delimited
from leanplex.io.tables.fields import image_names
from leanplex.io.tables.provenance import (
    STAMP,
    Origin,
    Provenance,
    from_text,
    imputed_in,
    merged,
    record_path,
    to_text,
)
from leanplex.limits import MOST_CELLS
from leanplex.names import key
from leanplex.threads import in_parallel

SEPARATORS = {".csv": ",", ".tsv": "\t"}


class Table(ABC):
    """Read columns out of a table, and make an edited copy of it."""

    extension = ".csv"

    # A second table that holds the same cells' positions and shapes.
    geometry: Table | None = None

    def __init__(self, name: str, header: Sequence[str], roles: Mapping[str, str] | None) -> None:
        self.name = name
        self.header = list(header)
        self.columns = Columns.of(self.header, name, roles)
        self.format = self.columns.format.name
        self.provenance: Provenance = {}

    def put_on_record(self, *records: Provenance) -> None:
        """Add what sheets and stamps say of this table's columns, or of their markers."""
        named = self.columns.named
        exact = {column: column for column in self.header} | named
        loose = {key(name): column for name, column in named.items()}
        for record in records:
            columns = {
                name: exact.get(name)
                or exact.get(self.columns.column_for(name))
                or loose.get(key(name))
                for name in record
            }
            own = {column: record[name] for name, column in columns.items() if column}
            self.provenance = merged(self.provenance, own)

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[list[pa.Array]]:
        """The given columns, as text or numbers, a batch of rows at a time."""

    @abstractmethod
    def first_value(self, column: str) -> str: ...

    @abstractmethod
    def save(self, path: Path, edit: Edit, record: Provenance) -> None: ...

    @abstractmethod
    def stamped(self, edit: Edit, record: Provenance) -> Any: ...

    def write(self, path: Path, edit: Edit) -> None:
        """Write the edited table, with its record if a marker sheet cannot say it all."""
        self.save(path, edit, record := self.record_after(edit))
        if record != imputed_in(record):
            record_path(path).parent.mkdir(exist_ok=True)
            record_path(path).write_text(to_text(record))

    def edited(self, edit: Edit) -> Any:
        """The edited table in memory, with its record."""
        return self.stamped(edit, self.record_after(edit))

    def record_after(self, edit: Edit) -> Provenance:
        filled = {n: replace(edit.origins.get(n, Origin()), kind="repaired") for n in edit.replaced}
        added = {name: edit.origins.get(name, Origin()) for name in edit.added}
        record = merged(self.provenance, filled, added)
        repaired = [name for name, origin in record.items() if origin.kind == "repaired"]
        if not repaired or (not edit.replaced and edit.kept is None):
            return record
        ids, images = self.identities()
        kept = np.ones(len(ids), bool) if edit.kept is None else edit.kept
        new_ids = ids if self.columns.id else kept.cumsum()
        for name in repaired:
            new = ~np.isnan(edit.replaced.get(name, np.full(len(ids), np.nan)))
            earlier, cells = self.provenance.get(name, Origin()), {}
            for image, rows in rows_by(images).items():
                chosen = (new[rows] | earlier.fills(ids[rows], image)) & kept[rows]
                cells[image] = new_ids[rows[chosen]].tolist()
            record[name] = replace(record[name], cells=cells)
        return record

    def identities(self) -> tuple[Array, pd.Series]:
        """Each row's CellID and imageid."""
        labels = self.read([])[1]
        return labels["id"].to_numpy(), labels["image"]

    def texts(self, column: str) -> pd.Series | None:
        """A column as text, if there is one of that name."""
        if column not in self.header:
            return None
        texts = [batch.cast(pa.string()) for (batch,) in self.batches([column])]
        return pd.Series(pc.utf8_trim_whitespace(pa.chunked_array(texts, pa.string())).to_pandas())

    def read(self, groups: Sequence[Sequence[str]]) -> tuple[list[Array], pd.DataFrame]:
        """Each group of columns as numbers, NaN where empty, and each row's labels.

        The labels are `id`, `image`, `patient` and `slide`, and are "" where the table has none.
        """
        text = [*filter(None, [self.columns.id]), *self.columns.labels]
        numeric = [name for group in groups for name in group]
        # These grow in place, where joining blocks would need the memory twice.
        grown, texts, rows = [bytearray() for _ in numeric], [], 0

        def parse(batch: list[pa.Array]) -> tuple[list[pa.Array], list[tuple[Array, Array]]]:
            return batch, list(map(to_numbers, batch[: len(numeric)]))

        for batch, parsed in in_parallel(parse, self.batches([*numeric, *text] or self.header[:1])):
            for place, (numbers, bad) in enumerate(parsed):
                if len(bad):
                    raise InputError(
                        f"{self.name}: column {numeric[place]} holds "
                        f"{batch[place][bad[0]].as_py()!r} in row {rows + bad[0] + 1} of the data. "
                        "Put a number there, or leave it empty."
                    )
                grown[place] += numbers.data
            texts.append([column.cast(pa.string()) for column in batch[len(numeric) :]])
            rows += len(batch[0])
            if rows > MOST_CELLS:
                raise InputError(f"{self.name} has over {MOST_CELLS:,} cells, which is the limit.")
        arrays = [memory.zeros((rows, len(group))) for group in groups]
        for column in (column for array in arrays for column in array.T):
            column[:] = np.frombuffer(grown.pop(0))
        read = {
            name: pc.utf8_trim_whitespace(pa.chunked_array([row[n] for row in texts], pa.string()))
            for n, name in enumerate(text)
        }
        return arrays, self.labels(read, rows)

    def labels(self, texts: Mapping[str, pa.ChunkedArray], rows: int) -> pd.DataFrame:
        columns = self.columns
        ids = self.cell_ids(texts[columns.id]) if columns.id else np.arange(1, rows + 1)
        own = pd.DataFrame({name: texts[name].to_pandas() for name in columns.labels}, range(rows))
        # The cores of one image are on one slide.
        slide = columns.slide or (columns.cores and columns.images and columns.images[0])
        return pd.DataFrame(
            {
                "id": ids,
                "image": image_names(own, columns, ids),
                "patient": own[columns.patient] if columns.patient else "",
                "slide": own[slide] if slide else "",
            }
        )

    def cell_ids(self, texts: pa.ChunkedArray) -> Array:
        if (row := pc.index(texts, "").as_py()) >= 0:
            raise InputError(
                f"{self.name}: row {row + 1} of the data has no {self.columns.id}. "
                "Mend or remove it."
            )
        # Finding that a text is no number is slow, and QuPath's identifiers never are.
        if len(texts) and np.isnan(to_numbers(texts[:100].combine_chunks())[0]).all():
            return np.asarray(texts.to_numpy())
        numbers, _ = to_numbers(texts.combine_chunks())
        whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**53)
        if whole.all():
            return numbers.astype(np.int64)
        if whole.mean() > 0.5:
            row = int(whole.argmin())
            raise InputError(
                f"{self.name}: row {row + 1} of the data has {texts[row].as_py()!r} as its "
                "CellID, where the others have whole numbers. Mend or remove it."
            )
        return np.asarray(texts.to_numpy())

    def empty_columns(self, columns: Sequence[str]) -> list[str]:
        """Those of `columns` that have rows and no number in any."""
        empty, rows = list(columns), 0
        for batch in self.batches(columns) if columns else ():
            values, rows = dict(zip(columns, batch, strict=True)), rows + len(batch[0])
            if not (empty := [c for c in empty if np.isnan(to_numbers(values[c])[0]).all()]):
                break
        return empty if rows else []

    def text_columns(self, columns: Sequence[str]) -> list[str]:
        """Those of `columns` that begin with text and no number: labels, not intensities."""
        # A number in the first row settles it, and spares reading the file.
        row, _ = to_numbers(pa.array(list(map(self.first_value, columns)), pa.string()))
        columns = list(compress(columns, np.isnan(row)))
        first = map(to_numbers, next(self.batches(columns), []) if columns else [])
        return [
            name
            for name, (numbers, bad) in zip(columns, first, strict=False)
            if len(bad) and np.isnan(numbers).all()
        ]


@dataclass(frozen=True, eq=False)
class Edit:
    """Changes to a table. What is not named here, or is `replaced` by NaN, stays exactly.

    `added` columns go on record as imputed and `replaced` values as repaired, with the grades in
    `origins`. `emptied` says in which rows a column loses its value.
    """

    header: Sequence[str]
    added: Mapping[str, Array] = field(default_factory=dict)
    replaced: Mapping[str, Array] = field(default_factory=dict)
    kept: Array | None = None
    emptied: Mapping[str, Array] = field(default_factory=dict)
    origins: Provenance = field(default_factory=dict)


def rows_by(labels: pd.Series) -> dict[str, Array]:
    return {str(name): np.asarray(rows) for name, rows in labels.groupby(labels).indices.items()}


def stamp(frame: pd.DataFrame, record: Provenance) -> pd.DataFrame:
    frame.attrs |= {"imputed": sorted(imputed_in(record)), STAMP: to_text(record)}
    return frame


class TextTable(Table):
    """Values pass through as the text they were, so none is rounded."""

    def __init__(self, path: Path, roles: Mapping[str, str] | None = None) -> None:
        self.text = Delimited(path, [*ANCHORS, *(roles or {}).values()])
        super().__init__(str(path), self.text.columns, roles)

    def first_value(self, column: str) -> str:
        return self.text.first_row.get(column, "")

    def batches(self, columns: Sequence[str]) -> Iterator[list[pa.Array]]:
        places = [self.header.index(name) for name in columns]
        return ([batch[place] for place in places] for batch in self.text.rows())

    def save(self, path: Path, edit: Edit, record: Provenance) -> None:
        # MCMICRO's downstream tools read any .csv file with commas.
        marks = [SEPARATORS[end] for end in map(str.lower, path.suffixes) if end in SEPARATORS]
        separator = marks[-1] if marks else self.text.separator
        write_delimited(path, edit.header, self.edited_batches(edit), separator)

    def edited_batches(self, edit: Edit) -> Iterator[Callable[[], list[pa.Array]]]:
        """Each batch as a call that makes its columns, so that any thread can."""

        def edited(batch: list[pa.Array], rows: slice) -> list[pa.Array]:
            columns = dict(zip(self.header, batch, strict=True))
            for name, lost in edit.emptied.items():
                columns[name] = pc.if_else(lost[rows], "", columns[name])
            for name, values in {**edit.added, **edit.replaced}.items():
                texts = pa.array(values[rows], from_pandas=True).cast(pa.string())
                columns[name] = pc.coalesce(texts, columns.get(name, ""))
            ordered = [columns[name] for name in edit.header]
            return ordered if edit.kept is None else [c.filter(edit.kept[rows]) for c in ordered]

        rows = slice(0, 0)
        for batch in self.text.rows():
            yield partial(edited, batch, rows := slice(rows.stop, rows.stop + len(batch[0])))

    def stamped(self, edit: Edit, record: Provenance) -> pd.DataFrame:
        described = self.columns

        def typed(name: str, texts: pa.Array) -> Array:
            """Names stay text, and so does what a number would spoil, such as 007."""
            numbers, bad = to_numbers(texts)
            spoilt = pc.any(pc.match_substring_regex(texts, r"^\s*(0\d+|\d{16,})\s*$")).as_py()
            if len(bad) or spoilt or name in described.labels:
                return np.asarray(texts)
            return numbers.astype(int) if name == described.id else numbers

        batches = zip(*in_parallel(call, self.edited_batches(edit)), strict=True)
        columns = map(typed, edit.header, map(pa.concat_arrays, batches), strict=True)
        return stamp(pd.DataFrame(dict(zip(edit.header, columns, strict=True))), record)


class FrameTable(Table):
    """A DataFrame. `attrs["imputed"]` lists its imputed columns."""

    def __init__(
        self, frame: pd.DataFrame, name: str, roles: Mapping[str, str] | None = None
    ) -> None:
        self.frame = frame.rename(columns=lambda column: str(column).strip())
        self.indexed = ["CellID"] if frame.index.name == "CellID" and "CellID" not in frame else []
        self.frame = self.frame.assign(**dict.fromkeys(self.indexed, frame.index))
        super().__init__(name, list(self.frame.columns), roles)
        self.put_on_record(
            dict.fromkeys(frame.attrs.get("imputed", ()), Origin()),
            from_text(frame.attrs.get(STAMP, "{}"), name),
        )

    def first_value(self, column: str) -> str:
        return "".join(map(str, self.frame[column].iloc[:1]))

    def batches(self, columns: Sequence[str]) -> Iterator[list[pa.Array]]:
        series = (self.frame[name] for name in columns)
        yield [
            pa.array(values.to_numpy(na_value=np.nan) if values.dtype.kind == "f" else values)
            if values.dtype.kind in "iuf"
            else pa.array(values.astype(object).fillna("").astype(str).tolist(), pa.string())
            for values in series
        ]

    def save(self, path: Path, edit: Edit, record: Provenance) -> None:
        self.stamped(edit, record).to_csv(path, index=bool(self.indexed))

    def stamped(self, edit: Edit, record: Provenance) -> Any:
        columns: dict[str, Any] = {name: self.frame[name] for name in self.header}
        for name, lost in edit.emptied.items():
            columns[name] = columns[name].mask(lost)
        for name, values in edit.replaced.items():
            columns[name] = columns[name].mask(~np.isnan(values), values)
        columns |= edit.added
        frame = pd.DataFrame({name: columns[name] for name in edit.header}, self.frame.index)
        frame = frame.drop(columns=self.indexed)
        frame.attrs = self.frame.attrs
        return stamp(frame if edit.kept is None else frame[edit.kept], record)
