"""`signatures apply`: score new images with a saved model."""

from pathlib import Path

import numpy as np

from leanplex.errors import InputError
from leanplex.io.model_file import model_record
from leanplex.io.output.folder import output_folder
from leanplex.io.sheets.base import Sheet
from leanplex.signatures import checks, explain
from leanplex.signatures.cohort import with_groups
from leanplex.signatures.findings import Findings, mean_logits, summarise
from leanplex.signatures.model import SignatureModel, load_model
from leanplex.signatures.page import FILES, write_page, write_tables
from leanplex.signatures.reading import annotated_tiles, open_cohort, read_tiled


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
    overwrite: bool = False,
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
    with output_folder(
        out,
        "signatures apply",
        writes=FILES,
        inputs=inputs,
        settings=settings,
        overwrite=overwrite,
        images=True,
    ) as folder:
        slides = read_tiled(images, description.channels, description.tiling)
        slides_by_member = dict.fromkeys(model.members, slides)
        logits, top = mean_logits(model.network, slides_by_member), description.top
        falls = explain.occlusion(
            model.network, slides_by_member, logits, top, np.random.default_rng(0)
        )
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
            write_page(folder, opened.name, findings, model, slides_by_member, logits, 0)
    return findings
