"""What is refused before training or scoring, and what a reader of the scores must be told."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from leanplex.errors import InputError, listed
from leanplex.signatures.cohort import DISEASE, NORMAL, Image
from leanplex.signatures.model import Description
from leanplex.signatures.tiles import Tiled, Tiling

# One fold each to train on, to stop on and to score.
FEWEST_FOLDS = 3
SMALLEST = {"tile_size": 8, "folds": FEWEST_FOLDS}
PIXEL_SIZE_SLACK = 0.1
BRIGHTNESS_SLACK = 2


def require_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < (least := SMALLEST.get(name, 1)):
            raise InputError(f"--{name.replace('_', '-')} is {count}. Use {least} or more.")


def possible_folds(images: Sequence[Image], asked: int, where: str) -> int:
    """Every fold needs a normal patient and one with disease."""
    normal, disease = (len({i.patient for i in images if i.group == g}) for g in (NORMAL, DISEASE))
    if min(normal, disease) < FEWEST_FOLDS:
        raise InputError(
            f"{where} has normal samples from {normal} patients and disease from {disease}. Give "
            f"at least {FEWEST_FOLDS} of each, to train on, to stop on and to score."
        )
    return min(asked, normal, disease)


def require_fit(images: Sequence[Image], tiling: Tiling, pixel_size: float | None) -> None:
    for image in images:
        if min(image.shape) < tiling.window:
            raise InputError(
                f"{image.path} is {image.shape[0]} x {image.shape[1]} pixels, less than a tile of "
                f"{tiling.window}. Leave it out, or learn with a smaller --tile-size."
            )
        if pixel_size and abs((image.pixel_size or pixel_size) / pixel_size - 1) > PIXEL_SIZE_SLACK:
            raise InputError(
                f"{image.path} has pixels of {image.pixel_size:g} µm, and the images learned from "
                f"have {pixel_size:g} µm. Resample it, or leave it out."
            )


def require_distinct(slides: Sequence[Tiled]) -> None:
    """A copy of an image could land on both sides of a split."""
    first: dict[str, Image] = {}
    for slide in slides:
        if (other := first.setdefault(slide.fingerprint, slide.image)) is not slide.image:
            raise InputError(
                f"{slide.image.path}: samples {other.sample} and {slide.image.sample} have the "
                "same pixels. Remove the copy."
            )


def cohort_notes(images: Sequence[Image], channels: Sequence[str]) -> list[str]:
    notes = []
    if unused := [name for name in images[0].channels if name not in channels]:
        notes.append(f"Left out, as blank, a nuclear repeat or ignored: {listed(unused)}.")
    if alone := [image.sample for image in images if not image.about.get("patient")]:
        notes.append(
            f"No patient is given for {listed(alone)}, so each counts as its own. If any share a "
            "patient, the AUC flatters: add a patient column."
        )
    return notes


def model_notes(description: Description) -> list[str]:
    if DISEASE in description.separated:
        return []
    if description.separated:
        return ["The model tells uncertain samples from normal ones, but not surely disease."]
    return [
        "No signature is shown: on held-out patients the model was not surely better than chance. "
        "Do not rely on its scores, heat maps or weights."
    ]


def seen_in_training(slides: Sequence[Tiled], description: Description) -> list[Tiled]:
    """Slides that trained the model, and the others of their patients."""
    patients = {s.image.patient for s in slides if s.fingerprint in description.fingerprints}
    return [slide for slide in slides if slide.image.patient in patients]


def sample_notes(
    slides: Sequence[Tiled], seen: Sequence[Tiled], description: Description
) -> list[str]:
    notes = []
    if seen:
        notes.append(
            f"The model was trained on {listed(slide.image.sample for slide in seen)} or their "
            "patients, so their scores flatter it, and count towards no AUC or group."
        )
    dimmest, brightest = np.array(description.dimmest), np.array(description.brightest)
    low = dimmest - np.abs(dimmest) * (1 - 1 / BRIGHTNESS_SLACK)
    high = brightest + np.abs(brightest) * (BRIGHTNESS_SLACK - 1)
    for slide in slides:
        if odd := list(compress(description.channels, (slide.means < low) | (slide.means > high))):
            notes.append(
                f"Doubt the score of {slide.image.sample}: {listed(odd)} is over "
                f"{BRIGHTNESS_SLACK} times dimmer or brighter than in any training image."
            )
    return notes
