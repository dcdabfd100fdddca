"""Arrays that are too large for memory, in a file that vanishes with the process."""

import os
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from leanplex.cells.sample import Array


class Spool:
    def __init__(self, folder: Path | None = None) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def add(self, array: Array) -> int:
        """Store an array, and return the place of its first byte."""
        place = self.file.tell()
        self.file.write(array.tobytes())
        self.file.flush()
        return place

    def read(self, places: Iterable[int], shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """The arrays of this shape that start at `places`, stacked."""
        # A memory map would count towards a job's memory limit as it was read.
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        data = b"".join(os.pread(self.file.fileno(), size, place) for place in places)
        return np.frombuffer(data, dtype).reshape(-1, *shape)
