"""Output folders that appear whole, cost the user no file, and keep no stale result."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from leanplex.errors import InputError
from leanplex.io.output.earlier import RECORD, Earlier, parsed
from leanplex.io.output.inputs import Entry, checksum, input_checksums

MODEL = "model.leanplex"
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
    images: bool = False,
) -> Iterator[Path | None]:
    """Yield a scratch folder, and move its files to `out` only if the block succeeds.

    `writes` names the files and folders that may appear. `run.json` lists what did, so that a
    rerun replaces those files and no others. It lists the `inputs` too, with the `images`
    among them if the run reads those. With no `out` there is no folder.
    """
    if out is None:
        yield None
        return
    from leanplex.memory import spilling_to  # It loads NumPy, which a task's first step spares.

    out, inputs = real_folder(out), list(inputs)
    require_room(out, command, writes, inputs, overwrite)
    scratch = out / ".partial" if out.exists() else out.with_name(f".{out.name}.partial")
    with borrowed(scratch, out), ThreadPoolExecutor(1) as beside:
        read = beside.submit(input_checksums, inputs, images=images)
        with spilling_to(scratch):
            yield scratch
        files = sorted(map(str, files_under(scratch)))
        sums = checksums(scratch, files)
        record = run_record(command, main_input(inputs), read.result(), settings, sums, files)
        write_record(scratch, record)
        if not out.exists():
            scratch.rename(out)
            return
        # The user may have changed the folder while the work went on.
        earlier = require_room(out, command, writes, inputs, overwrite)
        if not overwrite:
            earlier.require_no_loss(record)
        # In this order run.json covers every file that is there, wherever the run is killed.
        for name in earlier.replaced(writes):
            (out / name).unlink()
            with suppress(OSError):
                os.removedirs((out / name).parent)
        for name in [RECORD, *files]:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).replace(out / name)


def real_folder(out: Path | str) -> Path:
    try:
        real = Path(os.path.realpath(out, strict=os.path.ALLOW_MISSING))
    except OSError as error:
        raise InputError(f"{out} cannot be a folder: {error.strerror}. Choose another.") from None
    if real.exists() and not real.is_dir():
        raise InputError(f"{out} is a file. Give a folder to -o.")
    return real


def require_room(
    out: Path, command: str, writes: Sequence[str], inputs: Iterable[object], overwrite: bool
) -> Earlier:
    """Look at what `out` holds, and refuse it if this run would do harm there."""
    out = real_folder(out)
    ours = [name for name in recorded(out) if not (out / name).is_dir()]
    others = [str(Path(top, name)) for top in writes for name in files_under(out / top)]
    names = [*ours, *others, *(top for top in writes if not is_folder(out / top)), RECORD]
    times = {name: (out / name).lstat().st_mtime for name in names if os.path.lexists(out / name)}
    text = (out / RECORD).read_text(errors="replace") if RECORD in times else None
    earlier = Earlier(str(out), text, times, {} if overwrite else checksums(out, ours))
    paths = [Path(given) for given in inputs if isinstance(given, str | Path)]
    real = [
        place for path in paths for place in (path.resolve(), path.parent.resolve() / path.name)
    ]
    earlier.require_room(command, writes, real, overwrite)
    return earlier


def recorded(out: Path) -> list[str]:
    """The files that the last run into `out` wrote."""
    record = (out / RECORD).is_file() and parsed((out / RECORD).read_text(errors="replace"))
    return list(record["files"]) if record else []


def main_input(inputs: Sequence[object]) -> str | None:
    """What the results are of: the folder among the inputs, or else the first that is no model."""
    given = [Path(one) if isinstance(one, str) else one for one in inputs if one is not None]
    data = [one for one in given if not (isinstance(one, Path) and one.suffix == ".leanplex")]
    folders = [one for one in data if isinstance(one, Path) and one.is_dir()]
    first = next(iter(folders + data), None)
    return str(first.parent.resolve() / first.name) if isinstance(first, Path) else None


def run_record(
    command: str,
    source: str | None,
    read: Sequence[Entry],
    settings: Mapping[str, object],
    sums: Mapping[str, str],
    links: Iterable[str] = (),
) -> dict[str, Any]:
    return {
        "command": command,
        "input": source,
        "inputs": list(read),
        "settings": {**settings, **({"model_sha256": sums[MODEL]} if MODEL in sums else {})},
        "versions": versions(),
        "files": sorted({*sums, *links}),
        "checksums": dict(sorted(sums.items())),
    }


def write_record(folder: Path, record: Mapping[str, object]) -> None:
    (folder / RECORD).write_text(json.dumps(record, indent=1, default=str) + "\n")


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Of those that are files, and not links."""
    files = [name for name in names if (folder / name).is_file(follow_symlinks=False)]
    with ThreadPoolExecutor() as pool:
        return dict(zip(files, pool.map(checksum, (folder / name for name in files)), strict=True))


def versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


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
                shutil.rmtree(entry) if is_folder(entry) else entry.unlink()
            yield
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def is_folder(path: Path) -> bool:
    return path.is_dir(follow_symlinks=False)


def files_under(folder: Path) -> set[Path]:
    """Relative paths of files and links, without following links."""
    found = (path for path in folder.rglob("*") if not is_folder(path))
    # NFS shows a nameless working file as .nfs... for as long as it is open.
    return {path.relative_to(folder) for path in found if not path.name.startswith(".nfs")}


def file_name(text: str) -> str:
    """Any text as one file name, different for different texts."""
    return "".join(quote(c, safe="") if c in "/\\%" or c < " " else c for c in text)
