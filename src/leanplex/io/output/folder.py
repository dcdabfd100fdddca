"""Output folders that appear whole, never overwrite an input, and keep no stale result."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from leanplex.errors import InputError

RECORD, MODEL = "run.json", "model.leanplex"
LIBRARIES = (
    "leanplex",
    "numpy",
    "scipy",
    "pandas",
    "pyarrow",
    "scikit-learn",
    "keras",
    "tensorflow",
)


@contextmanager
def output_folder(
    out: Path | str | None,
    command: str,
    *,
    writes: Sequence[str],
    inputs: Iterable[object],
    settings: Mapping[str, object],
    overwrite: bool = False,
) -> Iterator[Path | None]:
    """Yield a scratch folder, and move its files to `out` only if the block succeeds.

    `writes` names the files and folders that may appear. `run.json` lists what did, so that a
    rerun replaces those files and no others. With no `out` there is no folder.
    """
    if out is None:
        yield None
        return
    from leanplex.memory import spilling_to  # It loads NumPy, which a task's first step spares.

    out = Path(out).resolve()
    earlier = earlier_files(out, command)
    refuse_overwriting(out, writes, earlier, [Path(p) for p in inputs if isinstance(p, str | Path)])
    scratch = out / ".partial" if out.exists() else out.with_name(f".{out.name}.partial")
    with borrowed(scratch, out):
        with spilling_to(scratch):
            yield scratch
        files = files_under(scratch)
        if Path(MODEL) in files:
            settings = {**settings, "model_sha256": checksum(scratch / MODEL)}
        record = {"command": command, "settings": settings, "versions": versions()}

        def write_record(names: Iterable[Path]) -> None:
            text = json.dumps({**record, "files": sorted(map(str, names))}, indent=1, default=str)
            (scratch / RECORD).write_text(text + "\n")

        if not out.exists():
            write_record(files)
            scratch.rename(out)
            return
        # The record covers old and new files at every moment, in case the run is killed.
        write_record({*files, *earlier})
        (scratch / RECORD).replace(out / RECORD)
        for name in earlier:
            (out / name).unlink()
            with suppress(OSError):
                os.removedirs((out / name).parent)
        for name in files:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(out / name)
        write_record(files)
        (scratch / RECORD).replace(out / RECORD)


def recorded(out: Path) -> set[str]:
    """The files that the last run into `out` wrote."""
    try:
        return set(json.loads((out / RECORD).read_text())["files"])
    except OSError, ValueError, KeyError, TypeError:
        return set()


def require_room(
    out: Path, command: str, writes: Sequence[str], inputs: Iterable[object], overwrite: bool
) -> None:
    paths = [Path(given) for given in inputs if isinstance(given, str | Path)]
    refuse_overwriting(out.resolve(), writes, earlier_files(out.resolve(), command), paths)


def versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def lock(folder: Path, if_taken: str) -> Iterator[None]:
    """Hold a folder against other runs, or refuse with this message."""
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(if_taken) from None
        except OSError:
            pass  # Some cluster file systems have no locks.
        yield
    finally:
        os.close(handle)


@contextmanager
def borrowed(scratch: Path, out: Path) -> Iterator[None]:
    """Hold `scratch`, cleared of what a killed run left, and then remove it."""
    with lock(scratch, f"Another run is writing to {out}. Wait, or choose another -o."):
        try:
            for entry in scratch.iterdir():
                is_folder = entry.is_dir() and not entry.is_symlink()
                shutil.rmtree(entry) if is_folder else entry.unlink()
            yield
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def files_under(folder: Path) -> set[Path]:
    """Relative paths of files and links, without following links."""
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    # NFS shows a nameless working file as .nfs... for as long as it is open.
    return {path.relative_to(folder) for path in found if not path.name.startswith(".nfs")}


def earlier_files(out: Path, command: str) -> set[Path]:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder to -o.")
    if not (out / RECORD).exists():
        return set()
    try:
        record = json.loads((out / RECORD).read_text())
        earlier, names = record["command"], set(map(Path, record["files"]))
    except ValueError, KeyError, TypeError:
        raise InputError(f"{out / RECORD} would be overwritten. Choose another -o.") from None
    if earlier != command:
        raise InputError(
            f"{out} holds the results of `leanplex {earlier}`, which this run would overwrite. "
            "Choose another -o."
        )
    return names & files_under(out)


def refuse_overwriting(
    out: Path, writes: Sequence[str], earlier: set[Path], inputs: Sequence[Path]
) -> None:
    for given in inputs:
        for path in {given.resolve(), given.parent.resolve() / given.name}:
            written = any(path.is_relative_to(out / name) for name in writes)
            if written or path == out or out.is_relative_to(path / "quantification"):
                raise InputError(
                    f"Writing to {out} would overwrite or mix with the input {given}. "
                    "Choose another -o."
                )
    for name in writes:
        entry = out / name
        is_folder = entry.is_dir() and not entry.is_symlink()
        held = {name / file for file in files_under(entry)} if is_folder else {Path(name)}
        if os.path.lexists(entry) and (foreign := held - earlier - {Path(RECORD)}):
            raise InputError(
                f"{out / min(foreign)} was not written by Leanplex, and is in the way. "
                "Move it, or choose another -o."
            )


def file_name(text: str) -> str:
    """Any text as one file name, different for different texts."""
    return "".join(quote(c, safe="") if c in "/\\%" or c < " " else c for c in text)
