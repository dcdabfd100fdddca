"""Find the one column of each marker, among its compartments and statistics."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from leanplex.names import key, without_dye

# Best first: the whole cell before its parts, and means before medians.
PARTS = ("(whole|entire)?[ _]?cell", "", "nuc(le(us|i|ar))?", "cyto(plasm(ic)?)?", "mem(brane)?")
STATISTICS = (
    "(mean|avg|average)?",
    "median",
    "sum|total",
    "max|min|std|stdev|sd|var|gini[ _]index",
)
QUALIFIER = "|".join(filter(None, [*PARTS, "mean|avg|average", *STATISTICS[1:], "intensity"]))
QUALIFIED = re.compile(
    rf"(?:(?:{QUALIFIER})[ _.:]+)*(?P<marker>.+?)(?:[ _.:]+(?:{QUALIFIER}|[a-z]+Mask))*",
    re.IGNORECASE,
)
MASK = re.compile(r"_[a-zA-Z]+Mask$")
# Whole names of columns that are no markers, without case or punctuation.
OTHER_SHAPES = re.compile(
    r"orientation|perimeter(crofton)?|eulernumber|feretdiametermax|equivalentdiameter(area)?"
    r"|area(bbox|convex|filled)|(bbox|convex|filled)area|numpixels"
    r"|(bbox|centroid(local|weighted)?|moments(central|hu|normalized)?|inertiatensor(eigvals)?)\d*"
    r"|(unnamed\d+)?|index"
)
EXTRA_INTENSITY = re.compile(
    r".+_(intensity_(median|sum|max|min|mean|std)|(median|max|min|mean)_intensity|gini_index)",
    re.IGNORECASE,
)
# Words that give such a column away. A letter alone must not catch Bcl-X or H2A.X.
PLACES = re.compile(
    r"(^|\b(cell|nucleus|global|local|stage|tile|abs|px|x|y|z) )[xyz]\b|\b[xy](min|max|pos|coord)\b"
    r"|^([cp][xy]|row|column)$|\b(centroid|cent(er|re)|coord(inate)?s?|pos[xy]|position|location)\b"
    r"|^pos [xy]$"
)
NUMBERS = re.compile(
    r"\b(id(?! \d)|idx|index|num|number|object|uuid|tile|image|file(name)?)\b|^cell$"
)
OTHERS = re.compile(
    r"\b(area|size|volume|width|height|length|diameter|radius|perimeter|axis|ratio|pixels"
    r"|circularity|roundness|eccentricity|solidity|distance|dist|density|cluster|clusters|leiden"
    r"|louvain|kmeans|phenograph|phenotype|classification|positive|positivity|call|gate|score"
    r"|probability|confidence|umap|tsne|pca|neighbou?rs?|neighbou?rhood|annotation)\b"
    r"|^(cell ?type|class|type|name|group|condition|age|time)$|^pc [12]$|. pos$"
)


class Intensity(NamedTuple):
    """A column's name in three pieces. Of a marker's columns, the one of lowest rank is used."""

    prefix: str
    marker: str
    suffix: str
    rank: int = 0

    @property
    def column(self) -> str:
        return self.prefix + self.marker + self.suffix

    @classmethod
    def of(cls, found: re.Match[str], rank: int) -> Intensity:
        start, end = found.span("marker")
        return cls(found.string[:start], found["marker"], found.string[end:], rank)


def words(name: str) -> str:
    """`AreaShape_Area` as `area shape area`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()


def is_unexplained(name: str) -> bool:
    """Whether a name speaks of a position or an identifier, which a known layout would explain."""
    return not is_passed_through(name) and any(p.search(words(name)) for p in (PLACES, NUMBERS))


def is_passed_through(name: str) -> bool:
    return bool(OTHER_SHAPES.fullmatch(key(name)) or EXTRA_INTENSITY.fullmatch(name))


def could_be_marker(name: str) -> bool:
    return not any(pattern.search(words(name)) for pattern in (PLACES, NUMBERS, OTHERS))


def by_format(columns: Iterable[str], patterns: Sequence[str]) -> list[Intensity]:
    def read(column: str) -> Intensity | None:
        fits = (re.fullmatch(pattern, column, re.IGNORECASE) for pattern in patterns)
        return next((Intensity.of(fit, rank) for rank, fit in enumerate(fits) if fit), None)

    return list(filter(None, map(read, columns)))


def by_name(columns: Iterable[str]) -> list[Intensity]:
    """A word such as `_nucleus` is part of a name, unless it tells a marker's columns apart."""
    found = [Intensity.of(fit, 0) for fit in map(QUALIFIED.fullmatch, columns) if fit]
    copies = Counter(each.marker for each in found)
    telling = {(each.prefix, each.suffix) for each in found if copies[each.marker] > 1}
    return [
        each._replace(rank=rank_of(each))
        if (each.prefix, each.suffix) in telling
        else Intensity("", MASK.sub("", each.column), "".join(MASK.findall(each.column)))
        for each in found
    ]


def rank_of(intensity: Intensity) -> int:
    said = words(f"{intensity.prefix} {intensity.suffix}")

    def last(patterns: Sequence[str], otherwise: int) -> int:
        fits = (n for n, p in enumerate(patterns) if p and re.search(rf"\b({p})\b", said))
        return max(fits, default=otherwise)

    return 4 * len(PARTS) * last(STATISTICS, 0) + 2 * last(PARTS, 1) + 3 * ("ring" in said)


def best(intensities: Iterable[Intensity]) -> dict[str, Intensity]:
    """By marker. `CD3 (Opal 520)` is CD3, unless the dye is all that tells it from another."""
    groups = defaultdict(list)
    for intensity in intensities:
        groups[intensity.marker].append(intensity)
    copies = Counter(map(without_dye, groups))
    return {
        without_dye(marker)
        if copies[without_dye(marker)] == 1 and group[0].column != marker
        else marker: min(group, key=lambda each: each.rank)
        for marker, group in groups.items()
    }
