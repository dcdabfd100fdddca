"""What each column of a cell table is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from leanplex.cells.views import SHAPES
from leanplex.errors import InputError, listed
from leanplex.names import key

IDS = ("CellID", "Object", "label")
IMAGES = ("imageid", "sample", "sample_id", "image")
PATIENTS = ("patient", "patient_id")
SLIDES = ("slide", "slide_id", "batch")
# mcquant up to 1.2.2 wrote the row under X_position.
POSITIONS = (
    ("X_centroid", "Y_centroid"),
    ("Y_position", "X_position"),
    ("column_centroid", "row_centroid"),
    ("centroid-1", "centroid-0"),
    ("X", "Y"),
)
OTHER_SHAPES = re.compile(
    r"orientation|perimeter(crofton)?|eulernumber|feretdiametermax|equivalentdiameter(area)?"
    r"|area(bbox|convex|filled)|(bbox|convex|filled)area|axis(major|minor)length|numpixels"
    r"|(bbox|centroid(local|weighted)?|moments(central|hu|normalized)?|inertiatensor(eigvals)?)\d*"
    r"|(unnamed\d+)?|index"
)
EXTRA_INTENSITY = re.compile(
    r".+_(intensity_(median|sum|max|min|mean|std)|(median|max|min|mean)_intensity|gini_index)",
    re.IGNORECASE,
)
MASK_SUFFIX = re.compile(r"_[a-z]+(Ring)?Mask$")


@dataclass(frozen=True)
class Columns:
    """`named` maps every name that may be a marker to its column; `markers` are those that are."""

    id: str | None
    image: str | None
    patient: str | None
    slide: str | None
    positions: tuple[str, str] | None
    shapes: dict[str, str]
    named: dict[str, str]
    markers: list[str]
    suffix: str
    insert_at: int

    @classmethod
    def of(cls, header: Sequence[str], where: object) -> Self:
        if repeated := [name for name, count in Counter(header).items() if count > 1]:
            raise InputError(f"{where} has two columns named {listed(repeated)}. Rename one.")
        by_key = {key(name): name for name in reversed(header)}

        def found(names: Sequence[str]) -> list[str]:
            return [by_key[key(name)] for name in names if key(name) in by_key]

        pairs = [pair for pair in map(found, POSITIONS) if len(pair) == 2]
        shapes = {name: by_key[key(name)] for name in SHAPES if key(name) in by_key}
        places = found([name for pair in POSITIONS for name in pair]) or list(shapes.values())
        insert_at = min(map(header.index, places), default=len(header))
        taken = {*found(IDS + IMAGES + PATIENTS + SLIDES), *places, *shapes.values()}
        others = [
            name
            for name in header
            if name not in taken
            and not OTHER_SHAPES.fullmatch(key(name))
            and not EXTRA_INTENSITY.fullmatch(name)
        ]
        markers = [name for name in others if header.index(name) < insert_at] or others
        ending = MASK_SUFFIX.search(markers[0]) if markers else None
        suffix = ending[0] if ending else ""
        return cls(
            id=next(iter(found(IDS)), None),
            image=next(iter(found(IMAGES)), None),
            patient=next(iter(found(PATIENTS)), None),
            slide=next(iter(found(SLIDES)), None),
            positions=(pairs[0][0], pairs[0][1]) if pairs else None,
            shapes=shapes,
            named={name.removesuffix(suffix): name for name in others},
            markers=[name.removesuffix(suffix) for name in markers if name.endswith(suffix)],
            suffix=suffix,
            insert_at=insert_at,
        )
