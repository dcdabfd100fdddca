"""The grid of samples by markers, with a share in each square."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from leanplex.report.templating import is_blank, percent


@dataclass(frozen=True)
class Square:
    """`kind` is the class that colours it."""

    kind: str
    text: str
    details: tuple[str, ...] = ()

    @classmethod
    def of_share(cls, kind: str, share: float, low: float, high: float, *more: str) -> Square:
        ends = [] if is_blank(low) else [f"{percent(low).removesuffix('%')} to {percent(high)}"]
        return cls(kind, percent(share), (*ends, *more))


@dataclass(frozen=True)
class Grid:
    """`columns` gives a line to put under each name, and `rows` each sample's squares by name."""

    columns: Mapping[str, str]
    rows: Mapping[str, Mapping[str, Square]]

    def troubled_first(self, *kinds: str) -> Grid:
        """So that they are seen among hundreds. The first of `kinds` counts most."""

        def trouble(sample: str) -> list[int]:
            own = [square.kind for square in self.rows[sample].values()]
            return [-own.count(kind) for kind in kinds]

        return Grid(
            self.columns, {name: self.rows[name] for name in sorted(self.rows, key=trouble)}
        )

    def count(self, name: str, kinds: Iterable[str]) -> int:
        return sum(name in row and row[name].kind in kinds for row in self.rows.values())
