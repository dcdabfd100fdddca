"""Files that must outlive a kill or a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. Whatever happens, `path` holds its old content or the draft's."""
    draft = path.with_name(f".{path.name}.partial")
    yield draft
    flush(draft)
    draft.replace(path)
    with suppress(OSError):  # Some network file systems cannot flush a folder.
        flush(path.parent)


def flush(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
