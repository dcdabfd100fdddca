"""What a run may do to a folder that is in use. Nothing here opens a file, so that the rules also
serve for a folder that only Nextflow can see.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

from leanplex.errors import InputError, listed

RECORD = "run.json"
# What file managers and spreadsheets leave behind.
LITTER = (".", "~$", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Earlier:
    """An output folder before a run: its run.json, its files' checksums and times, and its links.

    Links have no checksum, since they hold no result.
    """

    out: str
    text: str | None
    times: Mapping[str, float]
    checksums: Mapping[str, str]

    @cached_property
    def record(self) -> dict[str, Any]:
        if self.text is None:
            return {"files": []}
        if not (record := parsed(self.text)):
            raise InputError(f"{self.out}/{RECORD} would be overwritten. Choose another -o.")
        return record

    def replaced(self, writes: Sequence[str]) -> list[str]:
        """The earlier run's files that make way for a run with these `writes`."""
        return [name for name in within(self.record["files"], writes) if name in self.times]

    def require_room(
        self, command: str, writes: Sequence[str], inputs: Iterable[PurePath], overwrite: bool
    ) -> None:
        """What can be refused before any work. `inputs` must be free of links."""
        out = PurePath(self.out)
        for path in inputs:
            written = any(path.is_relative_to(out / name) for name in writes)
            if written or path == out or out.is_relative_to(path / "quantification"):
                raise InputError(
                    f"Writing to {self.out} would overwrite or mix with the input {path}. "
                    "Choose another -o."
                )
        if self.record.get("command", command) != command and not overwrite:
            raise self.loss(f"holds the results of `leanplex {self.record['command']}`")
        for name in sorted({*within(self.times, writes)} - {*self.record["files"], RECORD}):
            if not any(part.startswith(LITTER) for part in PurePath(name).parts):
                raise InputError(
                    f"{self.out}/{name} was not written by Leanplex, and is in the way. "
                    "Move it, or choose another -o."
                )
        if "checksums" in self.record and not overwrite:
            self.require_unedited(self.checksums.keys() & self.record["files"])

    def require_unedited(self, names: Collection[str]) -> None:
        if written := self.record.get("checksums"):
            edited = [name for name in names if self.checksums[name] != written.get(name)]
        else:  # Version 0.1 kept no checksums, but wrote its record last.
            edited = [name for name in names if self.times[name] > self.times[RECORD]]
        if edited:
            raise self.loss(f"has {listed(sorted(edited), 3)} changed since Leanplex wrote it")

    def require_no_loss(self, new: Mapping[str, Any]) -> None:
        """A rerun on the same input may replace its results, but no result may vanish."""
        results = [name for name in self.record["files"] if name in self.checksums]
        differing = [name for name in results if self.checksums[name] != new["checksums"].get(name)]
        self.require_unedited(differing)
        # A sample's files in qc/ go with its table, and a project's other files sum up its tables.
        gone = [name for name in differing if name not in new["checksums"]]
        if gone := sorted({*gone} - {*within(gone, ["qc"])}):
            raise self.loss(f"has {listed(gone, 3)}, which this run does not write")
        if within(results, ["quantification"]):
            differing = within(differing, ["quantification"])
        elif "input" not in self.record:
            return
        if differing and not (new["input"] and new["input"] == self.record.get("input")):
            source = self.record.get("input") or "an input that is not on record"
            raise self.loss(f"has {listed(differing, 3)} from {source}")

    def loss(self, what: str) -> InputError:
        return InputError(
            f"{self.out} {what}. That would be lost, so nothing was written. "
            "Choose another -o, or give --overwrite."
        )


def parsed(text: str) -> dict[str, Any] | None:
    """A run's record, or None if the text is something else."""
    try:
        record = json.loads(text)
        paths = map(PurePath, record["files"])
        inside = not any(path.is_absolute() or ".." in path.parts for path in paths)
        return record if record["command"] and inside else None
    except ValueError, KeyError, TypeError:
        return None


def within(names: Iterable[str], tops: Sequence[str]) -> list[str]:
    return [name for name in names if "." in tops or name.partition("/")[0] in tops]
