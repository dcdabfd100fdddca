"""The state of long trainings, kept so that a killed run can go on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from leanplex.cells.sample import Array
from leanplex.io.output.durable import replacing
from leanplex.io.output.folder import real_folder


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.used: set[Path] = set()

    def path(self, name: str) -> Path:
        self.used.add(path := self.folder / f"{name}.npz")
        return path

    def load(self, name: str) -> list[Array] | None:
        """None if there is none, or it is damaged: training then starts again."""
        try:
            with self.path(name).open("rb") as file, np.load(file, allow_pickle=False) as state:
                return list(state.values())
        except OSError, ValueError, EOFError, BadZipFile:
            return None

    def save(self, name: str, state: Sequence[Array]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.path(name)) as draft, draft.open("wb") as file:
            np.savez(file, *state)


@contextmanager
def checkpoints_for(
    out: Path | str | None, given: Path | str | None
) -> Iterator[Checkpoints | None]:
    """A `given` folder is kept. Otherwise one beside `out` lasts until the run succeeds."""
    if given is not None or out is None:
        yield None if given is None else Checkpoints(Path(given))
        return
    out = real_folder(out)
    own = Checkpoints(
        out / ".checkpoints" if out.is_dir() else out.with_name(f".{out.name}.checkpoints")
    )
    yield own
    for path in own.used:
        path.unlink(missing_ok=True)
    with suppress(OSError):
        own.folder.rmdir()
