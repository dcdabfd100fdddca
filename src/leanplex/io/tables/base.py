"""Cell tables, in text files or in memory, behind one contract."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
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
from leanplex.io.tables.columns import IDS, POSITIONS, Columns
from leanplex.io.tables.delimited import Delimited, to_numbers, write_delimited
from leanplex.limits import MOST_CELLS
from leanplex.threads import in_parallel


class Table(ABC):
    """Read columns out of a table, and make an edited copy of it."""

    imputed: frozenset[str] = frozenset()
    extension = ".csv"

    def __init__(self, name: str, header: Sequence[str]) -> None:
        self.name = name
        self.header = list(header)
        self.columns = Columns.of(self.header, name)

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[list[pa.Array]]:
        """The given columns, as text or numbers, a batch of rows at a time."""

    @abstractmethod
    def write(self, path: Path, edit: Edit) -> None: ...

    @abstractmethod
    def edited(self, edit: Edit) -> Any:
        """The edited table in memory."""

    def read(
        self, groups: Sequence[Sequence[str]], text: Sequence[str]
    ) -> tuple[list[Array], list[Any]]:
        """Each group of columns as an array of numbers, NaN where empty, and the `text` columns."""
        numeric = [name for group in groups for name in group]
        # These grow in place, where joining blocks would need the memory twice.
        grown, texts, rows = [bytearray() for _ in numeric], [], 0

        def parse(batch: list[pa.Array]) -> tuple[list[pa.Array], list[tuple[Array, Array]]]:
            return batch, list(map(to_numbers, batch[: len(numeric)]))

        for batch, parsed in in_parallel(parse, self.batches([*numeric, *text])):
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
        joined = (
            pa.chunked_array([row[n] for row in texts], pa.string()) for n in range(len(text))
        )
        return arrays, list(map(pc.utf8_trim_whitespace, joined))

    def text_columns(self, columns: Sequence[str]) -> list[str]:
        """Those of `columns` that begin with text and no number: labels, not intensities."""
        first = map(to_numbers, next(self.batches(columns), []))
        return [
            name
            for name, (numbers, bad) in zip(columns, first, strict=False)
            if len(bad) and np.isnan(numbers).all()
        ]


@dataclass(frozen=True, eq=False)
class Edit:
    """Changes to a table. What is not named here, or is `replaced` by NaN, stays exactly."""

    header: Sequence[str]
    added: Mapping[str, Array] = field(default_factory=dict)
    replaced: Mapping[str, Array] = field(default_factory=dict)
    kept: Array | None = None


class TextTable(Table):
    """Values pass through as the text they were, so none is rounded."""

    def __init__(self, path: Path) -> None:
        self.text = Delimited(path, [IDS[0], *POSITIONS[0], *POSITIONS[1]])
        super().__init__(str(path), self.text.columns)

    def batches(self, columns: Sequence[str]) -> Iterator[list[pa.Array]]:
        places = [self.header.index(name) for name in columns]
        return ([batch[place] for place in places] for batch in self.text.rows())

    def write(self, path: Path, edit: Edit) -> None:
        write_delimited(path, edit.header, self.edited_batches(edit))

    def edited_batches(self, edit: Edit) -> Iterator[Callable[[], list[pa.Array]]]:
        """Each batch as a call that makes its columns, so that any thread can."""

        def edited(batch: list[pa.Array], rows: slice) -> list[pa.Array]:
            columns = dict(zip(self.header, batch, strict=True))
            for name, values in {**edit.added, **edit.replaced}.items():
                texts = pa.array(values[rows], from_pandas=True).cast(pa.string())
                columns[name] = pc.coalesce(texts, columns[name]) if name in columns else texts
            ordered = [columns[name] for name in edit.header]
            return ordered if edit.kept is None else [c.filter(edit.kept[rows]) for c in ordered]

        rows = slice(0, 0)
        for batch in self.text.rows():
            yield partial(edited, batch, rows := slice(rows.stop, rows.stop + len(batch[0])))

    def edited(self, edit: Edit) -> pd.DataFrame:
        def typed(texts: pa.Array) -> Array:
            numbers, bad = to_numbers(texts)
            return np.asarray(texts) if len(bad) else numbers

        columns = map(
            pa.concat_arrays, zip(*in_parallel(call, self.edited_batches(edit)), strict=True)
        )
        frame = pd.DataFrame(dict(zip(edit.header, map(typed, columns), strict=True)))
        if self.columns.id and frame[self.columns.id].dtype.kind == "f":
            frame = frame.astype({self.columns.id: int})
        frame.attrs["imputed"] = sorted(edit.added)
        return frame


class FrameTable(Table):
    """A DataFrame. `attrs["imputed"]` lists its imputed columns."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self.frame = frame.rename(columns=lambda column: str(column).strip())
        self.indexed = [IDS[0]] if frame.index.name == IDS[0] and IDS[0] not in frame else []
        self.frame = self.frame.assign(**dict.fromkeys(self.indexed, frame.index))
        self.imputed = frozenset(frame.attrs.get("imputed", ()))
        super().__init__(name, list(self.frame.columns))

    def batches(self, columns: Sequence[str]) -> Iterator[list[pa.Array]]:
        series = (self.frame[name] for name in columns)
        yield [
            pa.array(values.to_numpy(na_value=np.nan) if values.dtype.kind == "f" else values)
            if values.dtype.kind in "iuf"
            else pa.array(values.astype(object).fillna("").astype(str).tolist(), pa.string())
            for values in series
        ]

    def write(self, path: Path, edit: Edit) -> None:
        self.edited(edit).to_csv(path, index=bool(self.indexed))

    def edited(self, edit: Edit) -> Any:
        replaced = {
            name: self.frame[name].mask(~np.isnan(values), values)
            for name, values in edit.replaced.items()
        }
        columns = {**{name: self.frame[name] for name in self.header}, **replaced, **edit.added}
        frame = pd.DataFrame({name: columns[name] for name in edit.header}, self.frame.index)
        frame = frame.drop(columns=self.indexed)
        frame.attrs = {**self.frame.attrs, "imputed": sorted(self.imputed | set(edit.added))}
        return frame if edit.kept is None else frame[edit.kept]
