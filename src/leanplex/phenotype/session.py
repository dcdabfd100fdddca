"""What the labelling page remembers beside labels.csv, across reloads and restarts."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, NonNegativeInt

from leanplex.errors import InputError
from leanplex.io.output.durable import replacing

SESSION = "labelling.json"


class Session(BaseModel):
    # Each type's number, which fixes its key and colour whatever happens to the others.
    types: dict[str, NonNegativeInt] = {}
    # Those that --type has offered, so that one which was renamed or removed does not come back.
    offered: list[str] = []
    # For each corrected cell, its earlier answers with their places in the order, for Undo.
    corrected: dict[str, list[tuple[int, str]]] = {}
    # The sample that questions come from, if not all.
    sample: str | None = None
    # The page's own record of its channels and lists.
    display: dict[str, Any] = {}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValueError:
            raise InputError(f"{path} is damaged. Delete it: your answers are kept.") from None

    def write(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    def with_types(self, names: Iterable[str]) -> Self:
        types = dict(self.types)
        for name in names:
            types.setdefault(name, next(n for n in count() if n not in types.values()))
        return self.changed(types=dict(sorted(types.items(), key=lambda pair: pair[1])))

    def renamed(self, names: dict[str, str]) -> Self:
        return self.changed(
            types={names.get(name, name): number for name, number in self.types.items()},
            corrected={
                cell: [(place, names.get(name, name)) for place, name in earlier]
                for cell, earlier in self.corrected.items()
            },
        )
