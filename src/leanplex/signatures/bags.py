"""Split a cohort by patient, put its slides in bags, and pick the tiles to learn from."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leanplex.cells.sample import Array
from leanplex.signatures.cohort import DISEASE, NORMAL, UNCERTAIN
from leanplex.signatures.tiles import Tiled

# The most of a bag's top tiles that one of its slides may supply, where it has several.
SLIDE_SHARE = 0.5
Logits = Mapping[Tiled, Array]


@dataclass(frozen=True)
class Bag:
    slides: list[Tiled]
    positive: bool


def in_group(slides: Sequence[Tiled], *groups: str) -> list[Tiled]:
    return [slide for slide in slides if slide.image.group in groups]


def by_patient(slides: Sequence[Tiled]) -> list[list[Tiled]]:
    patients = defaultdict(list)
    for slide in slides:
        patients[slide.image.patient].append(slide)
    return list(patients.values())


def mix_and_match(slides: Sequence[Tiled], rng: np.random.Generator) -> list[Bag]:
    """Each disease slide with an even random share of the uncertain ones; normal slides alone."""
    disease, uncertain = (
        [group[number] for number in rng.permutation(len(group))]
        for group in (in_group(slides, DISEASE), in_group(slides, UNCERTAIN))
    )
    mixed = [Bag([slide, *uncertain[n :: len(disease)]], True) for n, slide in enumerate(disease)]
    return mixed + slide_bags(in_group(slides, NORMAL), rng)


def slide_bags(slides: Sequence[Tiled], _: np.random.Generator) -> list[Bag]:
    return [Bag([slide], slide.image.group != NORMAL) for slide in slides]


def subject_bags(slides: Sequence[Tiled], _: np.random.Generator) -> list[Bag]:
    return [Bag(own, bool(in_group(own, DISEASE, UNCERTAIN))) for own in by_patient(slides)]


Rule = Callable[[Sequence[Tiled], np.random.Generator], list[Bag]]
RULES: dict[str, Rule] = {
    "mix-and-match": mix_and_match,
    "slide": slide_bags,
    "subject": subject_bags,
}


def highest(logits: Array, count: int) -> Array:
    return np.argsort(-logits, kind="stable")[:count]


def slide_logit(logits: Array, top: int) -> float:
    """The mean over the tiles that training looks at, so that one speck decides no sample."""
    return float(logits[highest(logits, top)].mean())


def top_tiles(bag: Bag, logits: Logits, count: int) -> list[tuple[Tiled, int]]:
    """The bag's `count` highest tiles.

    Without the limit on each slide, the signature that is learned first takes every place, and
    one that only the bag's other slides carry is never learned.
    """
    most = math.ceil(count * SLIDE_SHARE) if len(bag.slides) > 1 else count
    tiles = [(slide, int(tile)) for slide in bag.slides for tile in highest(logits[slide], most)]
    return sorted(tiles, key=lambda found: -logits[found[0]][found[1]])[:count]


def stratified_folds(
    slides: Sequence[Tiled], count: int, rng: np.random.Generator
) -> list[list[Tiled]]:
    """Folds of whole patients, stratified so that normal and disease both reach every fold."""
    kinds = [(True, False), (True, True), (False, True), (False, False)]

    def kind(own: list[Tiled]) -> tuple[int, bool]:
        has = bool(in_group(own, NORMAL)), bool(in_group(own, DISEASE))
        return kinds.index(has), bool(in_group(own, UNCERTAIN))

    patients = by_patient(slides)
    ordered = sorted((patients[number] for number in rng.permutation(len(patients))), key=kind)
    return [[slide for own in ordered[fold::count] for slide in own] for fold in range(count)]
