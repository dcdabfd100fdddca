"""`signatures learn` and `signatures apply`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.errors import InputError
from leanplex.imputation.backend import keras
from leanplex.io.model_file import model_record
from leanplex.io.output import output_folder
from leanplex.io.sheets import Sheet, write_summary
from leanplex.limits import MOST_MARKERS, MOST_MODEL_BYTES
from leanplex.progress import track
from leanplex.signatures import checks, explain
from leanplex.signatures.bags import RULES, deal_folds, in_group
from leanplex.signatures.cohort import LABELLED, UNLABELLED, open_cohort, with_groups
from leanplex.signatures.findings import Findings, mean_logits, summarise
from leanplex.signatures.metrics import group_aucs, mean_intensity_logits
from leanplex.signatures.model import Description, SignatureModel, load_model, save_model
from leanplex.signatures.networks import Member, Network
from leanplex.signatures.page import signatures_page
from leanplex.signatures.presets import PRESETS
from leanplex.signatures.regions import annotated_tiles
from leanplex.signatures.tiles import MAGNIFICATIONS, Tiled, Tiling, cached
from leanplex.signatures.training import Trainer

TABLES = ("scores", "tiles", "groups", "metrics", "occlusion")
FILES = (*(f"{name}.csv" for name in TABLES), "heatmaps", "report.html")
LEARNED_FILES = (*FILES, "weights.csv", "training.csv", "model.leanplex")


@dataclass(frozen=True, eq=False)
class Signatures(Findings):
    """Each sample's findings come from networks that never saw its patient."""

    model: SignatureModel
    weights: pd.DataFrame
    training: pd.DataFrame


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
) -> Signatures:
    """Learn what sets diseased tissue apart from one label per sample, cross-validated."""
    checks.require_choice("bagging", bagging, RULES)
    checks.require_choice("magnification", magnification, MAGNIFICATIONS)
    checks.require_choice("network", network, PRESETS)
    checks.require_counts(tile_size=tile_size, top=top, folds=folds, repeats=repeats, epochs=epochs)
    preset = PRESETS[network].changed(repeats=repeats, most_epochs=epochs)
    opened = open_cohort(cohort, samples, markers)
    images, notes = with_groups(opened, label, normal, uncertain)
    folds = checks.possible_folds(images, folds, opened.name)
    ignored = names.require(ignore, images[0].channels, images[0].path)
    channels = [name for name in images[0].stains if name not in ignored]
    if not 1 <= len(channels) <= MOST_MARKERS:
        raise InputError(
            f"{images[0].path} has {len(channels)} channels to learn from. "
            f"Choose 1 to {MOST_MARKERS} with --ignore."
        )
    pixel_size = next((image.pixel_size for image in images if image.pixel_size), None)
    tiling = Tiling.of(images, magnification, preset.tile, tile_size)
    checks.require_fit(images, tiling, pixel_size)
    top = top or tiling.top_count(images)
    annotated = annotated_tiles(regions, images, tiling)
    notes += checks.cohort_notes(images, channels)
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
    keras.utils.set_random_seed(seed)
    scorer = Network(network, tiling.side, len(channels))
    if 4 * scorer.model.count_params() * folds * preset.repeats > MOST_MODEL_BYTES:
        raise InputError("The model would be too large to open. Lower --folds or --repeats.")
    with (
        output_folder(
            out,
            "signatures learn",
            writes=LEARNED_FILES,
            inputs=[*opened.inputs, regions],
            settings=settings | {"network": network, "window": tiling.window, "top": top},
        ) as folder,
        cached(images, channels, tiling) as slides,
    ):
        checks.require_distinct(slides)
        rng, trainer = np.random.default_rng(seed), Trainer(scorer, preset, RULES[bagging], top)
        judged, baseline, training = cross_validate(trainer, slides, folds, rng)
        logits = mean_logits(scorer, judged)
        logits = {slide: logits[slide] for slide in slides}
        falls = explain.occlusion(scorer, judged, logits, top, rng)
        occlusion = explain.occlusion_table(falls, channels)
        findings = summarise(
            logits,
            top,
            annotated=annotated,
            occlusion=occlusion,
            notes=notes,
            baselines={"logistic regression on mean intensities": baseline},
        )
        labelled = in_group(slides, *LABELLED)
        means = np.array([slide.means for slide in labelled])
        description = Description(
            channels=channels,
            network=network,
            **vars(tiling),
            top=top,
            members=len(judged),
            pixel_size=pixel_size,
            dimmest=means.min(axis=0).tolist(),
            brightest=means.max(axis=0).tolist(),
            fingerprints=[slide.fingerprint for slide in labelled],
            held_out_aucs=group_aucs(findings.curves),
            settings=settings,
        )
        model = SignatureModel(description, list(judged), scorer)
        weights = explain.weights_table(occlusion[occlusion["group"] != UNLABELLED], channels)
        findings.notes[:0] = checks.model_notes(description)
        if len(weights) > 1 and weights["weight"].nunique() == 1:
            findings.notes.append("Occlusion found no channel that matters: all weights are 1.")
        result = Signatures(**vars(findings), model=model, weights=weights, training=training)
        if folder:
            save_model(model, folder / "model.leanplex")
            write_tables(folder, result)
            signatures_page(folder, result, model, judged, logits, seed)
    return result


def cross_validate(
    trainer: Trainer, slides: Sequence[Tiled], folds: int, rng: np.random.Generator
) -> tuple[dict[Member, list[Tiled]], dict[Tiled, float], pd.DataFrame]:
    """Each fold is held out once, while the next one decides when to stop.

    Gives each member's held-out slides, the baseline's logits on the same folds, and the losses.
    """
    labelled = in_group(slides, *LABELLED)
    deals = [deal_folds(labelled, folds, rng) for _ in range(trainer.preset.repeats)]
    splits = [deal[fold:] + deal[:fold] for deal in deals for fold in range(folds)]
    judged, baseline, history = {}, defaultdict(list), []
    for number, (held_out, validation, *rest) in enumerate(track(splits, "Training networks"), 1):
        training = [slide for fold in rest for slide in fold]
        member, losses = trainer.fit(training, validation, rng)
        seen = {slide.image.patient for slide in training + validation}
        judged[member] = [slide for slide in slides if slide.image.patient not in seen]
        history += [(number, epoch, loss) for epoch, loss in enumerate(losses, 1)]
        logits = mean_intensity_logits(training + validation, held_out)
        for slide, logit in zip(held_out, logits, strict=True):
            baseline[slide].append(logit)
    return (
        judged,
        {slide: float(np.mean(logits)) for slide, logits in baseline.items()},
        pd.DataFrame(history, columns=["network", "epoch", "validation_loss"]),
    )


def apply(
    cohort: Path | str,
    model: SignatureModel | Path | str,
    out: Path | str | None = None,
    *,
    label: str | None = None,
    normal: str | None = None,
    uncertain: str | None = None,
    regions: Path | str | None = None,
    samples: Sheet | None = None,
    markers: Sheet | None = None,
) -> Findings:
    """Score new images. With `label` and `normal`, also measure how well the scores separate."""
    given, model = model, model if isinstance(model, SignatureModel) else load_model(model)
    description, opened = model.description, open_cohort(cohort, samples, markers)
    images, notes = opened.images, checks.model_notes(description)
    if label is not None and normal is not None:
        images, groups = with_groups(opened, label, normal, uncertain)
        notes += groups
    elif (label, normal, uncertain) != (None, None, None):
        raise InputError("--label and --normal go together. Give both, or neither.")
    checks.require_fit(images, description.tiling, description.pixel_size)
    annotated = annotated_tiles(regions, images, description.tiling)
    inputs, settings = [*opened.inputs, regions, given], model_record(given)
    with (
        output_folder(
            out, "signatures apply", writes=FILES, inputs=inputs, settings=settings
        ) as folder,
        cached(images, description.channels, description.tiling) as slides,
    ):
        judged = dict.fromkeys(model.members, slides)
        logits, top = mean_logits(model.network, judged), description.top
        falls = explain.occlusion(model.network, judged, logits, top, np.random.default_rng(0))
        seen = checks.seen_in_training(slides, description)
        findings = summarise(
            logits,
            top,
            annotated=annotated,
            occlusion=explain.occlusion_table(falls, description.channels),
            notes=notes + checks.sample_notes(slides, seen, description),
            baselines={},
            seen=seen,
        )
        if folder:
            write_tables(folder, findings)
            signatures_page(folder, findings, model, judged, logits, 0)
    return findings


def write_tables(folder: Path, findings: Findings) -> None:
    for name, table in vars(findings).items():
        if isinstance(table, pd.DataFrame):
            write_summary(table, folder / f"{name}.csv")
