"""Read any window of a TIFF's planes, decoding only the tiles or strips that it touches."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import tifffile

from leanplex.cells.sample import Array
from leanplex.errors import InputError

# Windows need not line up with tiles, so the tiles decoded last are kept.
KEPT_BYTES = 256 * 2**20
WINDOW = 1024
# Uncompressed planes are read in bands of about this size, however they were written.
BAND_BYTES = 2**20
# Top, left, height and width.
Window = tuple[int, int, int, int]
# All files share tifffile's log, so threads take turns to open them and hear its complaints.
_opening = threading.Lock()


class Planes:
    """The first series of a TIFF at full resolution, as channels of one height and width."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise InputError(f"{self.path} does not exist. Check the path.")
        with _opening, self._refusing_damage() as complaints:
            self.tiff = tifffile.TiffFile(self.path)
            try:
                self._find_planes(complaints)
            except BaseException:
                self.tiff.close()
                raise
        self._kept: OrderedDict[tuple[int, int], Array] = OrderedDict()
        self._kept_bytes = 0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.tiff.close()
        self._kept.clear()

    def read(
        self, top: int, left: int, height: int, width: int, channels: Sequence[int] | None = None
    ) -> Array:
        """The window as (channels, height, width), with zeros outside the image."""
        wanted = range(self.channels) if channels is None else channels
        window = np.zeros((len(wanted), height, width), self.dtype)
        rows = _overlaps(top, height, self.height, self._block[0])
        columns = _overlaps(left, width, self.width, self._block[1])
        for plane, channel in zip(window, wanted, strict=True):
            for (row, into_y, from_y), (column, into_x, from_x) in product(rows, columns):
                plane[into_y, into_x] = self._block_at(channel, row, column)[from_y, from_x]
        return window

    def windows(self) -> list[Window]:
        """Windows of about a million pixels that cover the image and split no tile or strip."""
        rows, columns = self._block
        width = min(columns * max(WINDOW // columns, 1), self.width)
        height = rows * max(WINDOW**2 // width // rows, 1)
        return [
            (top, left, min(height, self.height - top), min(width, self.width - left))
            for top, left in product(range(0, self.height, height), range(0, self.width, width))
        ]

    def incomplete(self) -> InputError:
        return InputError(
            f"{self.path} is incomplete or damaged: some of its pixels cannot be read. "
            "Copy it again, or run the step that wrote it again."
        )

    def _find_planes(self, complaints: list[logging.LogRecord]) -> None:
        len(self.tiff.pages)  # Counting them finds where a file was cut off.
        of_pages = len(complaints)
        series = self.tiff.series[0]
        if self.tiff.is_ome:  # A header may be that of a larger image, which this was cut from.
            del complaints[of_pages:]
        first = series.keyframe
        self._pages: list[Any] = list(series.pages)
        self._decode = first.decode
        self._tables = first.jpegtables
        self._raw = first.is_final
        self._apart, depth, self.height, self.width, self._together = first.shaped
        self.dtype: np.dtype[Any] = np.dtype(series.dtype).newbyteorder("=")
        if sum(size > 1 for size in series.shape) > 3 or depth > 1:
            raise InputError(
                f"{self.path} has the shape {' x '.join(map(str, series.shape))} ({series.axes}). "
                "Save one plane for each channel, with no depth or time."
            )
        if self._raw and self._together > max(self.height, 4) and len(self._pages) == 1:
            # A writer took (channels, rows, columns) for (rows, columns, samples). As in mcquant,
            # the shortest axis holds the channels.
            self._apart, self.height, self.width = self.height, self.width, self._together
            self._together = 1
        if series.is_truncated:  # ImageJ writes one page's tags for a whole large stack
            self._apart = series.size // (self.height * self.width * self._together)
        self.channels = len(self._pages) * self._apart * self._together
        self._row_bytes = self.width * self._together * self.dtype.itemsize
        if self._raw:
            self._block = (max(1, BAND_BYTES // self._row_bytes), self.width)
        elif first.is_tiled:
            self._block = (first.tilelength, first.tilewidth)
        else:
            self._block = (min(first.rowsperstrip, self.height), self.width)
        self._grid = (-(-self.height // self._block[0]), -(-self.width // self._block[1]))
        broken = any(complaint.levelno >= logging.ERROR for complaint in complaints)
        if broken or any(page is None or self._overruns(page) for page in self._pages):
            raise self.incomplete()

    def _overruns(self, page: Any) -> bool:
        if self._raw:
            end = page.dataoffsets[0] + self._apart * self.height * self._row_bytes
        else:
            end = np.add(page.dataoffsets, page.databytecounts).max()
        return bool(end > self.tiff.filehandle.size)

    def _block_at(self, channel: int, row: int, column: int) -> Array:
        plane, sample = divmod(channel, self._together)
        page, plane = divmod(plane, self._apart)
        name = page, (plane * self._grid[0] + row) * self._grid[1] + column
        with self._lock:
            if (block := self._kept.get(name)) is not None:
                self._kept.move_to_end(name)
                return block[..., sample]
        block = self._band(page, plane, row) if self._raw else self._segment(*name)
        with self._lock:
            self._kept_bytes += 0 if name in self._kept else block.nbytes
            self._kept[name] = block
            while self._kept_bytes > KEPT_BYTES and len(self._kept) > 1:
                self._kept_bytes -= self._kept.popitem(last=False)[1].nbytes
        return block[..., sample]

    def _band(self, page: int, plane: int, row: int) -> Array:
        top = row * self._block[0]
        start = self._pages[page].dataoffsets[0] + (plane * self.height + top) * self._row_bytes
        data = self._bytes(start, min(self._block[0], self.height - top) * self._row_bytes)
        stored = self.dtype.newbyteorder(self.tiff.byteorder)
        return np.frombuffer(data, stored).reshape(-1, self.width, self._together)

    def _segment(self, page: int, index: int) -> Array:
        stored = self._pages[page]
        try:
            if not (count := stored.databytecounts[index]):  # sparse files omit empty tiles
                return np.zeros((*self._block, self._together), self.dtype)
            data = self._bytes(stored.dataoffsets[index], count)
            segment: Array = np.asarray(self._decode(data, index, jpegtables=self._tables)[0])[0]
            return segment
        except (ValueError, RuntimeError, IndexError) as error:
            raise self.incomplete() from error

    def _bytes(self, start: int, count: int) -> bytes:
        with self._lock:
            self.tiff.filehandle.seek(start)
            return self.tiff.filehandle.read(count)

    @contextmanager
    def _refusing_damage(self) -> Iterator[list[logging.LogRecord]]:
        """tifffile logs most damage and carries on, so its complaints are collected."""
        complaints: list[logging.LogRecord] = []
        logger, collect = logging.getLogger("tifffile"), complaints.append
        logger.addFilter(collect)  # type: ignore[arg-type]
        try:
            yield complaints
        except InputError:
            raise
        except Exception as error:  # a damaged header fails in many ways
            with self.path.open("rb") as file:
                if file.read(2) in (b"II", b"MM", b""):
                    raise self.incomplete() from error
            raise InputError(f"{self.path} is not a TIFF file. Save it as OME-TIFF.") from error
        finally:
            logger.removeFilter(collect)  # type: ignore[arg-type]


def _overlaps(start: int, size: int, limit: int, step: int) -> list[tuple[int, slice, slice]]:
    """Each block that a span touches, with their overlap in the span and in the block."""
    low, high = max(start, 0), min(start + size, limit)
    overlaps = []
    for block in range(low // step, -(-high // step) if low < high else 0):
        edge = block * step
        begin, end = max(low, edge), min(high, edge + step)
        overlaps.append((block, slice(begin - start, end - start), slice(begin - edge, end - edge)))
    return overlaps
