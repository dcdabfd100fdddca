"""What run.json says of the files that a run read."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

IMAGES = (".tif", ".tiff", ".btf", ".qptiff", ".tf2", ".tf8")
Entry = dict[str, str]


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def input_checksums(inputs: Iterable[object], *, images: bool = False) -> list[Entry]:
    """Each file's name and SHA-256. Images are large, so they count only if the run read them."""
    paths = [Path(given) for given in inputs if isinstance(given, str | Path)]
    tables = {path for path in paths if path.suffix.lower() not in IMAGES}
    # A project names a table that does not exist where that is measured from the image.
    images = images or any(path.suffix == ".csv" and not path.exists() for path in tables)
    read = set(paths) if images else tables
    return in_order(
        {"name": path.name, "sha256": checksum(path) if path.is_file() else store_checksum(path)}
        for path in read
        if os.access(path, os.R_OK) and (path.is_file() or path.suffix == ".zarr")
    )


def store_checksum(folder: Path) -> str:
    """Of the lines that `sha256sum` prints for a Zarr store's files, in order of name."""
    names = sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    lines = "".join(f"{checksum(folder / name)}  {name}\n" for name in names)
    return hashlib.sha256(lines.encode()).hexdigest()


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    pairs = sorted({(entry["name"], entry["sha256"]) for entry in entries})
    return [{"name": name, "sha256": sha256} for name, sha256 in pairs]
