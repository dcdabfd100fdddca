"""Turn the files that Nextflow staged, under numbers, back into an INPUT."""

import csv
import posixpath
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from leanplex.io.project.layout import FILES
from leanplex.io.project.places import in_project, sheet_records

Row = Mapping[str, str]
# The real address of each table that the user gave as a link.
Targets = Mapping[str, str]
ROOT, SAMPLESHEET = Path("input"), Path("samplesheet.csv")


def local(address: str) -> Path:
    """Where the file with this path or URL stands in the task's folder."""
    path = ROOT / posixpath.normpath(f"/{address}").lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def restore(
    addresses: Sequence[str], staged: Sequence[Path], rows: Sequence[Row], targets: Targets
) -> None:
    """Give files their names, folders and links back: all say how a table is read."""
    real = [targets.get(address, address) for address in addresses]
    for address, file in dict(zip(real, staged, strict=True)).items():
        if file.is_symlink():
            local(address).symlink_to(file.resolve())
        else:
            file.rename(local(address))
    for table in (local(targets.get(row["table"], row["table"])) for row in rows):
        if table.exists() and is_parted_from_records(table):
            original = table.resolve()
            table.unlink()
            shutil.copyfile(original, table)
    for address in targets.keys() & addresses:
        local(address).symlink_to(local(targets[address]).absolute())


def is_parted_from_records(table: Path) -> bool:
    """Records of imputed values are sought beside a link's target, which may be a lone copy."""
    target = table.resolve()
    if (target.name, in_project(target)) != (table.name, in_project(table)):
        return True
    pairs = zip(sheet_records(table), sheet_records(target), strict=True)
    return any(Path(staged).exists() and not Path(sought).exists() for staged, sought in pairs)


def write_samplesheet(rows: Sequence[Row]) -> None:
    """Images and masks are always named in it, but staged only for steps that read pixels."""
    with SAMPLESHEET.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        for row in rows:
            writer.writerow({**row, **{name: local(row[name]) for name in FILES if name in row}})
