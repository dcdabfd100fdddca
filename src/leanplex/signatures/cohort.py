"""A cohort's images, with their channels, patients and groups."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from leanplex import names
from leanplex.errors import InputError, listed
from leanplex.io.tables.delimited import MISSING

NORMAL, UNCERTAIN, DISEASE, UNLABELLED = "normal", "uncertain", "disease", "unlabelled"
LABELLED = NORMAL, UNCERTAIN, DISEASE


@dataclass(frozen=True, eq=False)
class Image:
    """`channels` names every plane. `stains` leaves out blanks, repeats and those `painted`."""

    sample: str
    path: Path
    channels: list[str]
    stains: list[str]
    shape: tuple[int, int]
    pixel_size: float | None
    about: Mapping[str, str]
    painted: frozenset[str] = frozenset()
    group: str = UNLABELLED

    @property
    def patient(self) -> str:
        return self.about.get("patient") or f"sample {self.sample}"


@dataclass(frozen=True)
class Cohort:
    name: str
    images: list[Image]
    inputs: list[object]


def with_groups(
    cohort: Cohort, label: str, normal: str, uncertain: str | None
) -> tuple[list[Image], list[str]]:
    """Give each image its group, and say which labels went where."""
    columns = list(dict.fromkeys(column for image in cohort.images for column in image.about))
    if not (column := names.match([label], columns, cohort.name).get(label)):
        raise InputError(
            f"{cohort.name}: its samples have no column {label}; they have "
            f"{listed(columns) or 'none'}. Add it to samples.csv, or give --samples."
        )
    labels = [image.about.get(column, "") for image in cohort.images]
    groups = dict.fromkeys(MISSING, UNLABELLED)
    held = listed(sorted(set(labels) - {""})) or "nothing"
    for value, group in ((uncertain, UNCERTAIN), (normal, NORMAL)):
        if value is None:
            continue
        folded = plain(str(value))
        if folded not in map(plain, labels) or groups.get(folded) == UNCERTAIN:
            raise InputError(
                f"{cohort.name}: {column} holds {held}, and --{group} is {value}. "
                "Give it one of these, and one of its own."
            )
        groups[folded] = group
    images = [
        replace(image, group=groups.get(plain(text), DISEASE))
        for image, text in zip(cohort.images, labels, strict=True)
    ]
    notes = []
    for group in LABELLED:
        if counts := Counter(t for t, i in zip(labels, images, strict=True) if i.group == group):
            notes.append(f"Taken as {group}: {listed(f'{t} ({n})' for t, n in counts.items())}.")
    if unlabelled := [image.sample for image in images if image.group == UNLABELLED]:
        notes.append(
            f"Scored, but not learned from or counted, with no label: {listed(unlabelled)}."
        )
    return images, notes


def plain(label: str) -> str:
    """Without case or a full stop. Other marks stay, since ER+ is not ER-."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(". ")
