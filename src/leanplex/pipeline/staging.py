"""Turn the files that Nextflow staged, under numbers, back into an INPUT."""

import csv
import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path

from leanplex.io.samplesheet import FILES

Row = Mapping[str, str]


def local(address: str) -> Path:
    """Where the file with this path or URL stands in the task's folder."""
    path = Path("input", posixpath.normpath(f"/{address}").lstrip("/"))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def restore(addresses: Sequence[str], staged: Sequence[Path]) -> None:
    """Give files their names and folders back: both say how a table is read."""
    for address, file in zip(addresses, staged, strict=True):
        if file.is_symlink():
            local(address).symlink_to(file.resolve())
        else:
            file.rename(local(address))


def write_samplesheet(rows: Sequence[Row], path: Path) -> Path:
    """Images and masks are always named in it, but staged only for steps that read pixels."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        for row in rows:
            writer.writerow({**row, **{name: local(row[name]) for name in FILES if name in row}})
    return path
