"""Room for a whole slide's arrays: on disk, when a step lends a folder and the slide is large."""

import mmap
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

MOST_ROWS_IN_MEMORY = 2_000_000
RELEASE_SECONDS = 0.05


class Disk:
    """Arrays mapped from nameless files, which vanish with the array or the process."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.maps, self.lock = folder, WeakSet[mmap.mmap](), threading.Lock()

    def map(self, size: int) -> mmap.mmap:
        with tempfile.TemporaryFile(dir=self.folder) as file, self.lock:
            file.truncate(size)
            # A full disk must be an error here, not a crash later. macOS has no such call.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            self.maps.add(mapped := mmap.mmap(file.fileno(), size))
        return mapped

    def release(self) -> None:
        """Leave the pages to the file cache. Schedulers kill a task for those that it maps."""
        with self.lock:
            for mapped in self.maps:
                mapped.madvise(mmap.MADV_DONTNEED)


disk: ContextVar[Disk | None] = ContextVar("disk", default=None)


def zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An array with a row for each cell, stored a column at a time."""
    lent = disk.get()
    if lent is None or shape[0] <= MOST_ROWS_IN_MEMORY or not prod(shape):
        return np.zeros(shape, dtype, "F")
    return np.ndarray(shape, dtype, lent.map(prod(shape) * np.dtype(dtype).itemsize), order="F")


def copy_of(values: NDArray[Any]) -> NDArray[Any]:
    copy = zeros(values.shape, values.dtype)
    copy[:] = values
    return copy


@contextmanager
def spilling_to(folder: Path) -> Iterator[None]:
    lent, done = Disk(folder), threading.Event()

    def keep_releasing() -> None:
        while not done.wait(RELEASE_SECONDS):
            lent.release()

    threading.Thread(target=keep_releasing, daemon=True).start()
    token = disk.set(lent)
    try:
        yield
    finally:
        disk.reset(token)
        done.set()
