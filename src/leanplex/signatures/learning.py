"""`signatures learn`: train on labelled images, and score each with its patient held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.cells.sample import Array
from leanplex.errors import InputError, require_choice
from leanplex.io.output.folder import output_folder
from leanplex.io.sheets.base import Sheet
from leanplex.limits import MOST_MARKERS, MOST_MODEL_BYTES
from leanplex.signatures import checks, explain
from leanplex.signatures.bags import RULES, Logits, in_group
from leanplex.signatures.cohort import LABELLED, UNLABELLED, Image, with_groups
from leanplex.signatures.findings import Findings, mean_logits, summarise
from leanplex.signatures.metrics import group_aucs
from leanplex.signatures.model import Description, SignatureModel, save_model
from leanplex.signatures.networks import Network
from leanplex.signatures.page import FILES, write_page, write_tables
from leanplex.signatures.presets import PRESETS
from leanplex.signatures.reading import annotated_tiles, open_cohort, read_tiled
from leanplex.signatures.tiles import MAGNIFICATIONS, Tiled, Tiling
from leanplex.signatures.training import Trainer, cross_validate

LEARNED_FILES = (*FILES, "weights.csv", "training.csv", "model.leanplex")


@dataclass(frozen=True, eq=False)
class Signatures(Findings):
    """Each sample's findings come from networks that never saw its patient."""

    model: SignatureModel
    weights: pd.DataFrame
    training: pd.DataFrame


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The tiled images, with the tiles that are `annotated` and the `notes` on reading them."""

    slides: list[Tiled]
    channels: list[str]
    pixel_size: float | None
    annotated: Mapping[str, Array]
    notes: list[str]


def learn(
    cohort: Path | str,
    out: Path | str | None = None,
    *,
    label: str,
    normal: str,
    uncertain: str | None = None,
    regions: Path | str | None = None,
    ignore: Sequence[str] = (),
    bagging: str = "mix-and-match",
    magnification: str = "high",
    network: str = "small",
    tile_size: int | None = None,
    top: int | None = None,
    folds: int = 5,
    repeats: int | None = None,
    epochs: int | None = None,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Signatures:
    """Learn what sets diseased tissue apart from one label per sample, cross-validated."""
    require_choice("--bagging", bagging, RULES)
    require_choice("--magnification", magnification, MAGNIFICATIONS)
    require_choice("--network", network, PRESETS)
    checks.require_counts(tile_size=tile_size, top=top, folds=folds, repeats=repeats, epochs=epochs)
    preset = PRESETS[network].changed(repeats=repeats, most_epochs=epochs)
    opened = open_cohort(cohort, samples, markers)
    images, notes = with_groups(opened, label, normal, uncertain)
    folds = checks.possible_folds(images, folds, opened.name)
    channels = channels_to_learn(images[0], ignore)
    tiling = Tiling.of(images, magnification, preset.tile, tile_size)
    top = top or tiling.top_count(images)
    settings: dict[str, str | int | None] = {
        "label": label,
        "normal": normal,
        "uncertain": uncertain,
        "bagging": bagging,
        "magnification": magnification,
        "folds": folds,
        "repeats": preset.repeats,
        "epochs": preset.most_epochs,
        "seed": seed,
    }
    scorer = Network(network, tiling.side, len(channels), seed)
    if 4 * scorer.model.count_params() * folds * preset.repeats > MOST_MODEL_BYTES:
        raise InputError("The model would be too large to open. Lower --folds or --repeats.")
    with output_folder(
        out,
        "signatures learn",
        writes=LEARNED_FILES,
        inputs=[*opened.inputs, regions],
        settings=settings | {"network": network, "window": tiling.window, "top": top},
        overwrite=overwrite,
        images=True,
    ) as folder:
        data = read(images, channels, tiling, regions, notes)
        trainer = Trainer(scorer, preset, RULES[bagging], top)
        result, held_out, logits = compute(data, trainer, folds, seed, settings)
        if folder:
            write(folder, opened.name, result, held_out, logits, seed)
    return result


def channels_to_learn(image: Image, ignore: Sequence[str]) -> list[str]:
    ignored = names.require(ignore, image.channels, image.path)
    channels = [name for name in image.stains if name not in ignored]
    if not 1 <= len(channels) <= MOST_MARKERS:
        raise InputError(
            f"{image.path} has {len(channels)} channels to learn from. "
            f"Choose 1 to {MOST_MARKERS} with --ignore."
        )
    return channels


def read(
    images: Sequence[Image],
    channels: list[str],
    tiling: Tiling,
    regions: Path | str | None,
    notes: list[str],
) -> TrainingData:
    pixel_size = next((image.pixel_size for image in images if image.pixel_size), None)
    checks.require_fit(images, tiling, pixel_size)
    annotated = annotated_tiles(regions, images, tiling)
    slides = read_tiled(images, channels, tiling)
    checks.require_distinct(slides)
    notes = notes + checks.cohort_notes(images, channels)
    return TrainingData(slides, channels, pixel_size, annotated, notes)


def compute(
    data: TrainingData,
    trainer: Trainer,
    folds: int,
    seed: int,
    settings: dict[str, str | int | None],
) -> tuple[Signatures, explain.SlidesByMember, Logits]:
    """The result, the slides that each network held out, and their tiles' logits."""
    network, top, rng = trainer.network, trainer.top, np.random.default_rng(seed)
    held_out, baseline, training = cross_validate(trainer, data.slides, folds, rng)
    logits = mean_logits(network, held_out)
    logits = {slide: logits[slide] for slide in data.slides}
    falls = explain.occlusion(network, held_out, logits, top, rng)
    occlusion = explain.occlusion_table(falls, data.channels)
    findings = summarise(
        logits,
        top,
        annotated=data.annotated,
        occlusion=occlusion,
        notes=data.notes,
        baselines={"logistic regression on mean intensities": baseline},
    )
    labelled = in_group(data.slides, *LABELLED)
    means = np.array([slide.means for slide in labelled])
    description = Description(
        channels=data.channels,
        network=network.name,
        **vars(labelled[0].tiling),
        top=top,
        members=len(held_out),
        pixel_size=data.pixel_size,
        dimmest=means.min(axis=0).tolist(),
        brightest=means.max(axis=0).tolist(),
        fingerprints=[slide.fingerprint for slide in labelled],
        held_out_aucs=group_aucs(findings.curves),
        settings=settings,
    )
    model = SignatureModel(description, list(held_out), network)
    weights = explain.weights_table(occlusion[occlusion["group"] != UNLABELLED], data.channels)
    findings.notes[:0] = checks.model_notes(description)
    if len(weights) > 1 and weights["weight"].nunique() == 1:
        findings.notes.append("Occlusion found no channel that matters: all weights are 1.")
    result = Signatures(**vars(findings), model=model, weights=weights, training=training)
    return result, held_out, logits


def write(
    folder: Path,
    data: str,
    result: Signatures,
    held_out: explain.SlidesByMember,
    logits: Logits,
    seed: int,
) -> None:
    save_model(result.model, folder / "model.leanplex")
    write_tables(folder, result)
    write_page(folder, data, result, result.model, held_out, logits, seed)
