"""How a format is described."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Patterns = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Format:
    """Patterns for a tool's columns, best first.

    `intensities` match a column's name as it is written. All others match it in lower case,
    without spaces or punctuation.
    """

    name: str
    # A table has this format if it has a column for each of these.
    signs: Patterns
    id: Patterns = ()
    # The first of these that a table has names its samples. All of them tell images apart.
    images: Patterns = ()
    # Parts of an image that are samples of their own, on one slide.
    cores: Patterns = ()
    # These tell images apart in some tables, and annotate the cells of one image in others.
    regions: Patterns = ()
    patient: Patterns = ("patient(id)?",)
    slide: Patterns = ("slide(id|name)?", "batch")
    # X and Y. A cell lies in the middle of several, such as a box's two edges.
    positions: tuple[tuple[Patterns, Patterns], ...] = ()
    shapes: Mapping[str, Patterns] = field(default_factory=dict)
    # Each has a group `marker`. With none, the markers' columns carry the markers' own names.
    intensities: Patterns = ()
    # The markers end before this column.
    end: Patterns = ()
