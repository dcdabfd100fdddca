"""Turn the files that Nextflow staged back into an INPUT and a command's arguments.

In the pipeline a task gets a job: its part of the manifest, which names every file by its address,
a path or URL. A module in another pipeline gets only the files.
"""

import csv
import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leanplex.errors import InputError
from leanplex.io.project.layout import FILES, natural, sample_name

Job = dict[str, Any]
Row = Mapping[str, str]
ROOT, SAMPLESHEET, JOB = Path("as-given"), Path("samplesheet.csv"), "leanplex-job.json"


def staged(kind: str) -> list[Path]:
    """The task's tables, images, masks, sheets or model, in the order given."""
    return sorted(Path("staged").glob(f"{kind}*/*"), key=natural)


def local(address: str) -> Path:
    """Where the file with this address stands in the task's folder."""
    path = ROOT / posixpath.normpath(f"/{address}").lstrip("/")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def as_given(message: str) -> str:
    """A message with files under the addresses that the user knows them by."""
    root = f"(?:{re.escape(str(Path.cwd()))}/)?{ROOT}/"
    return re.sub(root, "/", re.sub(root + r"(\w+):/", r"\1://", message))


def restore() -> Job | None:
    """Give files their names, folders and links back: all say how a table is read."""
    if not (jobs := [file for file in staged("sheet") if file.name == JOB]):
        return None
    job: Job = json.loads(jobs[0].read_bytes())
    for kind, addresses in job["files"].items():
        files = [file for file in staged(kind) if file != jobs[0]]
        for address, file in zip(addresses, files, strict=True):
            link(local(address), file.resolve())
    for address in job["files"].get("table", []):
        keep_with_records(local(address))
    for address, target in job.get("targets", {}).items():
        link(local(address), local(target).absolute())
    # A project's files that were not staged still name and pair its samples.
    rows = job.get("rows", [])
    named = [row[kind] for row in rows for kind in FILES if kind in row]
    for address in [*named, *job.get("links", {}).values()]:
        link(local(address), Path("not staged"))
    if rows and not job["as_it_is"]:
        here = [r | {k: str(local(r[k]).absolute()) for k in FILES if k in r} for r in rows]
        write_samplesheet(local(job["input"]), here)
    return job


def own_inputs(job: Job, entries: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """The checksums of a run's inputs, without that of a samplesheet which `restore` wrote."""
    written = None if job["as_it_is"] else local(job["input"]).name
    return [entry for entry in entries if entry["name"] != written]


def link(path: Path, target: Path) -> None:
    if not path.exists(follow_symlinks=False):
        path.symlink_to(target)


def keep_with_records(table: Path) -> None:
    """Records of imputed values are sought beside a link's target, which may be a lone copy."""
    from leanplex.io.project.records import record_files

    target = table.resolve()
    here, there = ({f.name for f in record_files(one) if f.exists()} for one in (table, target))
    if target.parts[-2:] != table.parts[-2:] or here - there:
        table.unlink()
        if target.is_relative_to(Path.cwd()):
            target.rename(table)
        else:
            target.copy(table)


def write_samplesheet(path: Path, rows: Sequence[Row]) -> None:
    path.unlink(missing_ok=True)  # A link to the user's own, if that is the samples file too.
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)


def arguments(job: Job) -> list[str]:
    """The job's INPUT and options, as the step's command takes them."""
    options = job["options"] | {name: local(address) for name, address in job["sheets"].items()}
    # Nextflow keeps only the last of a repeated parameter.
    panels = [f"--panel={panel}" for panel in options.pop("panel", "").split(";") if panel]
    return [str(local(job["input"])), *flags(options), *panels]


def flags(options: Mapping[str, object]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def arguments_alone(name: str) -> list[str]:
    """The same for a module with no job. Options can name its sheets, and two need no option."""
    files = {kind: found for kind in ("table", "image", "mask") if (found := staged(kind))}
    tables = files.get("table", [])
    if not tables or any(len(found) != len(tables) for found in files.values()):
        raise InputError(f"{name} needs tables, and an image and a mask for each or for none.")
    samples = [name] if len(tables) == 1 else map(sample_name, tables)
    write_samplesheet(
        SAMPLESHEET,
        [
            {"sample": sample, **{kind: str(found[row]) for kind, found in files.items()}}
            for row, sample in enumerate(samples)
        ],
    )
    for sheet in staged("sheet"):
        link(Path(sheet.name), sheet)
    usual = {option: f"{option}.csv" for option in ("markers", "samples")}
    return [str(SAMPLESHEET), *flags({k: file for k, file in usual.items() if Path(file).exists()})]
