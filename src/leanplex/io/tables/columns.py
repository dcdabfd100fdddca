"""What each column of a cell table is."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from leanplex.errors import InputError, listed
from leanplex.io.tables import marker_columns
from leanplex.io.tables.formats import FORMATS
from leanplex.io.tables.formats.base import Format, Patterns
from leanplex.io.tables.formats.plain import MCQUANT, PLAIN
from leanplex.names import describe, key

# One of these marks the header of a table in any known format.
ANCHORS = (
    "CellID",
    "Object",
    "Object ID",
    "ObjectNumber",
    "X_centroid",
    "X_position",
    "Centroid X µm",
    "cell_size",
)
ROLES = ("id", "x", "y", "sample", "patient", "slide", "area", "table")
# What a user says of a table's columns: `id=Cell,x=PosX`, or the same as a dict.
Roles = str | Mapping[str, str] | None


def parse_roles(roles: Roles) -> dict[str, str]:
    if isinstance(roles, str):
        fields = next(csv.reader([roles], skipinitialspace=True), [])
        pairs = [field.partition("=")[::2] for field in fields if field.strip()]
    else:
        pairs = list((roles or {}).items())
    given = {role.strip().lower(): str(column).strip() for role, column in pairs}
    if len(given) < len(pairs) or not all(role in ROLES and given[role] for role in given):
        raise InputError(
            f"--columns {roles} is not understood. Give ROLE=COLUMN once for any of "
            f"{', '.join(ROLES)}, as in id=Cell,x=PosX,y=PosY."
        )
    if ("x" in given) != ("y" in given):
        raise InputError(f"--columns {roles} has only one of x and y. Give both.")
    return given


def as_given(
    known: Format, roles: Mapping[str, str], header: Sequence[str], where: object
) -> Format:
    """The format, overruled by what the user says."""
    given = {role: (re.escape(key(name)),) for role, name in roles.items() if role != "table"}
    if absent := [roles[role] for role in given if key(roles[role]) not in map(key, header)]:
        raise InputError(
            f"{where} has no column {listed(describe(name, header) for name in absent)}, which "
            "--columns names. Check the spelling."
        )
    known = (
        replace(known, images=given["sample"], cores=(), regions=()) if "sample" in given else known
    )
    return replace(
        known,
        id=given.get("id", known.id),
        patient=given.get("patient", known.patient),
        slide=given.get("slide", known.slide),
        positions=((given["x"], given["y"]),) if "x" in given else known.positions,
        shapes={**known.shapes, "Area": given["area"]} if "area" in given else known.shapes,
    )


@dataclass(frozen=True)
class Columns:
    """`named` maps every name that may be a marker to its column; `markers` are those that are.

    `unexplained` columns show that the layout is not known. In a table that is `exact`, the markers
    are its image's channels, so a marker sheet must list them all.
    """

    format: Format
    id: str | None
    images: list[str]
    cores: list[str]
    regions: list[str]
    patient: str | None
    slide: str | None
    positions: tuple[list[str], list[str]] | None
    shapes: dict[str, str]
    named: dict[str, str]
    markers: list[str]
    prefix: str
    suffix: str
    insert_at: int
    unexplained: list[str]
    exact: bool

    @property
    def labels(self) -> list[str]:
        """The columns that say which sample a cell is from."""
        found = [*self.images, *self.cores, self.slide, *self.regions, self.patient]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def image(self) -> str | None:
        """A column by which the table may hold several samples."""
        return next((name for name in self.labels if name != self.patient), None)

    def column_for(self, marker: str) -> str:
        """The name that the table's own tool would give to a further marker's column."""
        return self.prefix + marker + self.suffix

    @classmethod
    def of(
        cls, header: Sequence[str], where: object, roles: Mapping[str, str] | None = None
    ) -> Self:
        if repeated := [name for name, count in Counter(header).items() if count > 1]:
            raise InputError(f"{where} has two columns named {listed(repeated)}. Rename one.")
        keys = "\n".join(map(key, header))

        def found(patterns: Patterns) -> list[str]:
            fits = (fit for p in patterns for fit in re.finditer(f"^({p})$", keys, re.MULTILINE))
            return [header[keys.count("\n", 0, fit.start())] for fit in fits]

        def first(patterns: Patterns) -> str | None:
            return next(iter(found(patterns)), None)

        known = next(each for each in FORMATS if all(found((sign,)) for sign in each.signs))
        layout = as_given(known, roles or {}, header, where)
        pairs = [(found(x)[: len(x)], found(y)[: len(y)]) for x, y in layout.positions]
        positions = next(filter(all, pairs), None)
        shapes = {shape: name for shape, some in layout.shapes.items() if (name := first(some))}
        places = [name for x, y in pairs if x and y for name in x + y]
        labels = layout.images + layout.cores + layout.regions + layout.patient + layout.slide
        taken = {*found(layout.id + labels), *places, *shapes.values()}
        others = [name for name in header if name not in taken]

        named = markers = marker_columns.best(marker_columns.by_format(others, layout.intensities))
        end = 0
        # People rename a tool's columns after their markers.
        if len(markers) < 2:
            named, markers = marker_columns.among(others)
            bounds = found(layout.end) or places or shapes.values()
            end = min(map(header.index, bounds), default=len(header))
            before = {m: each for m, each in markers.items() if header.index(each.column) < end}
            # Most tools write the markers before the positions, and others put them after.
            markers = before if len(before) > 1 or 2 * len(before) >= len(markers) else markers
        last = max((header.index(each.column) for each in markers.values()), default=-1)
        affixes = Counter((each.prefix, each.suffix) for each in markers.values())
        prefix, suffix = max(affixes, key=affixes.__getitem__, default=("", ""))
        # A table in mcquant's layout needs no CellID.
        settled = roles or layout.intensities or (positions and first(layout.id + MCQUANT.signs))
        return cls(
            format=known,
            id=first(layout.id),
            images=found(layout.images),
            cores=found(layout.cores),
            regions=found(layout.regions),
            patient=first(layout.patient),
            slide=first(layout.slide),
            positions=positions,
            shapes=shapes,
            named={marker: each.column for marker, each in named.items()},
            markers=list(markers),
            prefix=prefix,
            suffix=suffix,
            insert_at=max(end, last + 1),
            unexplained=[] if settled else list(filter(marker_columns.is_unexplained, others)),
            exact=not roles and (known is MCQUANT or (known is PLAIN and not positions)),
        )
