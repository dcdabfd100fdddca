"""Arrays that are too large for memory, in temporary files."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from leanplex.cells.sample import Array

OPEN_FILES = 128


class Spool:
    """Arrays one after another, in a file that vanishes with the process."""

    def __init__(self, folder: Path | None = None) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def add(self, array: Array) -> int:
        """Store an array, and return the place of its first byte."""
        place = self.file.tell()
        self.file.write(np.ascontiguousarray(array).data)
        self.file.flush()
        return place

    def read(self, places: Iterable[int], shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """The arrays of this shape that start at `places`, stacked."""
        # A memory map would count towards a job's memory limit as it was read.
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        data = b"".join(os.pread(self.file.fileno(), size, place) for place in places)
        return np.frombuffer(data, dtype).reshape(-1, *shape)


class MappedArrays:
    """Arrays in a file each, of which only a few are open at a time."""

    def __init__(self, folder: Path) -> None:
        self.files = (folder / f"{number}.npy" for number in count())
        self.open = lru_cache(OPEN_FILES)(lambda file: np.asarray(np.load(file, mmap_mode="r")))

    def new(self, shape: tuple[int, ...], dtype: DTypeLike) -> tuple[Array, Callable[[], Array]]:
        """An array to fill, and what gives it back afterwards."""
        file = next(self.files)
        return np.lib.format.open_memmap(file, "w+", dtype, shape), partial(self.open, file)


@contextmanager
def mapped_arrays() -> Iterator[MappedArrays]:
    with tempfile.TemporaryDirectory(prefix="leanplex-") as folder:
        arrays = MappedArrays(Path(folder))
        try:
            yield arrays
        finally:
            arrays.open.cache_clear()
