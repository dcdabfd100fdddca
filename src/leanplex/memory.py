"""Scratch space on disk for data that is too large for memory."""

import mmap
import os
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from math import prod
from pathlib import Path
from typing import IO, Any, Literal
from weakref import WeakSet, finalize

import numpy as np
from numpy.typing import DTypeLike, NDArray

MOST_ROWS_IN_MEMORY = 2_000_000
RELEASE_SECONDS = 0.05


class Scratch:
    """Arrays in nameless files, which vanish with their last user or with the process."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self.maps, self.lock = folder, WeakSet[mmap.mmap](), threading.Lock()

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115
        finalize(self, file.close)
        return file

    def add(self, array: NDArray[Any]) -> int:
        """Store an array after the last one, and return the offset of its first byte."""
        offset = self.file.tell()
        self.file.write(np.ascontiguousarray(array).data)
        self.file.flush()
        return offset

    def read(
        self, offsets: Collection[int], shape: tuple[int, ...], dtype: DTypeLike
    ) -> NDArray[Any]:
        """The stored arrays of this shape that start at `offsets`, stacked."""
        arrays = np.empty((len(offsets), *shape), dtype)
        for array, offset in zip(arrays, offsets, strict=True):
            os.preadv(self.file.fileno(), [array.data], offset)
        return arrays

    def zeros(
        self, shape: tuple[int, ...], dtype: DTypeLike, order: Literal["C", "F"] = "C"
    ) -> NDArray[Any]:
        """An array that is mapped from a file of its own, which it does not keep open."""
        size = prod(shape) * np.dtype(dtype).itemsize
        with tempfile.TemporaryFile(dir=self.folder) as file, self.lock:
            file.truncate(size)
            # A full disk must be an error here, not a crash later. macOS has no such call.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            self.maps.add(mapped := mmap.mmap(file.fileno(), size, trackfd=False))
        return np.ndarray(shape, dtype, mapped, order=order)

    def release(self) -> None:
        """Leave the pages to the file cache. Schedulers kill a task for those that it maps."""
        with self.lock:
            for mapped in self.maps:
                mapped.madvise(mmap.MADV_DONTNEED)


current: ContextVar[Scratch | None] = ContextVar("scratch", default=None)


def zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An array with a row for each cell, stored a column at a time."""
    scratch = current.get()
    if scratch is None or shape[0] <= MOST_ROWS_IN_MEMORY or not prod(shape):
        return np.zeros(shape, dtype, "F")
    return scratch.zeros(shape, dtype, "F")


def copy_of(values: NDArray[Any]) -> NDArray[Any]:
    copy = zeros(values.shape, values.dtype)
    copy[:] = values
    return copy


@contextmanager
def spilling_to(folder: Path) -> Iterator[None]:
    """Within the block, `zeros` keeps its large arrays in `folder`."""
    scratch, done = Scratch(folder), threading.Event()

    def keep_releasing() -> None:
        while not done.wait(RELEASE_SECONDS):
            scratch.release()

    threading.Thread(target=keep_releasing, daemon=True).start()
    token = current.set(scratch)
    try:
        yield
    finally:
        current.reset(token)
        done.set()
