"""Find the one column of each marker, among its compartments and statistics."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from leanplex.names import PARTS, QUALIFIED, STATISTICS, key, without_dye

MASK = re.compile(r"_[a-zA-Z]+Mask$")
# Whole names of columns that are no markers, without case or punctuation.
OTHER_SHAPES = re.compile(
    r"orientation|perimeter(crofton)?|eulernumber|feretdiametermax|equivalentdiameter(area)?"
    r"|area(bbox|convex|filled)|(bbox|convex|filled)area|numpixels"
    r"|(bbox|centroid(local|weighted)?|moments(central|hu|normalized)?|inertiatensor(eigvals)?)\d*"
    r"|(intensity(max|min|std|median|sum)|(max|min)intensity)\d*|(unnamed\d+)?|index"
)
EXTRA_INTENSITY = re.compile(
    r".+_(intensity_(median|sum|max|min|mean|std)|(median|max|min|mean)_intensity|gini_index)",
    re.IGNORECASE,
)
# Words that give such a column away. A letter alone must not catch Bcl-X or H2A.X.
PLACES = re.compile(
    r"(^|\b(cell|nuc|nuclei|nucleus|dapi|global|local|stage|tile|abs|px|x|y|z) )[xyz]\b"
    r"|\b[xy](min|max|pos|coord)\b"
    r"|^([cp][xy]|row|column)$|\b(centroid|cent(er|re)|coord(inate)?s?|pos[xy]|position|location)\b"
    r"|^pos [xy]$"
)
NUMBERS = re.compile(
    r"\b(id(?! \d)|idx|index|num|number|object|uuid|uniqid|tile|image|file(name)?)\b|^cell$"
)
OTHERS = re.compile(
    r"\b(area|size|volume|width|height|length|diameter|radius|perimeter|axis|ratio|pixels"
    r"|circularity|roundness|eccentricity|solidity|distance|dist|density|cluster|clusters|leiden"
    r"|louvain|kmeans|phenograph|phenotype|classification|positive|positivity|call|gate|score"
    r"|probability|confidence|umap|tsne|pca|neighbou?rs?|neighbou?rhood|annotation"
    r"|compactness|completeness|quality|qc|present|replicate)\b"
    r"|^(cell ?type|class|type|name|parent|group|condition|age|sex|stage|grade|time(point)?)$"
    r"|^pc [12]$|. pos$"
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


def among(columns: Sequence[str]) -> tuple[dict[str, Intensity], dict[str, Intensity]]:
    """The columns that a sheet may list as markers, and those that their names make markers."""
    kept = [name for name in columns if not OTHER_SHAPES.fullmatch(key(name))]
    plain = [name for name in kept if not EXTRA_INTENSITY.fullmatch(name)]
    named = best(by_name(plain if any(map(could_be_marker, plain)) else kept))
    copies = derived(list(named))
    return named, {m: each for m, each in named.items() if could_be_marker(m) and m not in copies}


def derived(markers: Sequence[str]) -> set[str]:
    """Columns made from others, known by an ending that most markers have a copy with."""
    stems, copies = set(markers), defaultdict(set)
    for name in markers:
        for gap in re.finditer(r"[ _.:-]+(?=.*[A-Za-z])", name):
            if name[: gap.start()] in stems:
                copies[name[gap.start() :]].add(name)
    originals = stems.difference(*copies.values())
    return set().union(
        *(some for some in copies.values() if len(some) > max(1, len(originals) / 2))
    )


def rank_of(intensity: Intensity) -> int:
    said = words(f"{intensity.prefix} {intensity.suffix}")

    def last(patterns: Sequence[str], otherwise: int) -> int:
        fits = (n for n, p in enumerate(patterns) if p and re.search(rf"\b({p})\b", said))
        return max(fits, default=otherwise)

    return 4 * len(PARTS) * last(STATISTICS, 0) + 2 * last(PARTS, 1) + 3 * ("ring mask" in said)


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
