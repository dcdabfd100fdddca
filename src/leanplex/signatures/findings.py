"""From trained members and cached slides to the tables that `learn` and `apply` both give."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from leanplex.cells.sample import Array
from leanplex.progress import track
from leanplex.signatures.bags import Logits, slide_logit
from leanplex.signatures.explain import SlidesByMember
from leanplex.signatures.metrics import Roc, rocs
from leanplex.signatures.networks import Network
from leanplex.signatures.tiles import Tiled


@dataclass(frozen=True, eq=False)
class Findings:
    """The tables are those of the files with the same names. `curves` are behind `metrics`."""

    scores: pd.DataFrame
    tiles: pd.DataFrame
    groups: pd.DataFrame
    metrics: pd.DataFrame
    occlusion: pd.DataFrame
    curves: dict[str, Roc]
    notes: list[str]


def mean_logits(network: Network, slides_by_member: SlidesByMember) -> dict[Tiled, Array]:
    found = defaultdict(list)
    for member, slides in track(slides_by_member.items(), "Scoring tiles"):
        network.load(member)
        for slide in slides:
            found[slide].append(network.tile_logits(slide))
    return {slide: np.mean(logits, axis=0, dtype=float) for slide, logits in found.items()}


def summarise(
    logits: Logits,
    top: int,
    *,
    annotated: Mapping[str, Array],
    occlusion: pd.DataFrame,
    notes: list[str],
    baselines: Mapping[str, Mapping[Tiled, float]],
    seen: Collection[Tiled] = (),
) -> Findings:
    """Slides that were `seen` in training are scored and marked, but count towards nothing."""
    tiles = {slide: tile_table(slide, logits[slide], annotated) for slide in logits}
    scores = pd.DataFrame(
        {
            "sample": slide.image.sample,
            "score": expit(slide_logit(logits[slide], top)),
            "group": slide.image.group,
            "patient": slide.image.about.get("patient", ""),
            "highest_tile": table["score"].max(),
            **tile_counts(table),
            "seen_in_training": slide in seen,
        }
        for slide, table in tiles.items()
    )
    fair = {slide: slide_logit(logits[slide], top) for slide in logits if slide not in seen}
    by_group = defaultdict(list)
    for slide in fair:
        by_group[slide.image.group].append(tiles[slide])
    groups = pd.DataFrame(
        [
            {"group": group, "samples": len(tables), **tile_counts(pd.concat(tables))}
            for group, tables in sorted(by_group.items())
        ],
        columns=["group", "samples", *scores.columns[5:-1]],
    )
    curves = rocs(fair, {"highest tile": {s: logits[s].max() for s in fair}, **baselines})
    metrics = pd.DataFrame(
        [(name, *curve.auc, *curve.patients) for name, curve in curves.items()],
        columns=["comparison", "auc", "auc_low", "auc_high", "patients", "normal_patients"],
    )
    every_tile = pd.concat(tiles.values(), ignore_index=True)
    return Findings(scores, every_tile, groups, metrics, occlusion, curves, notes)


def tile_table(slide: Tiled, logits: Array, annotated: Mapping[str, Array]) -> pd.DataFrame:
    sample, (top, left) = slide.image.sample, slide.corners.T * slide.tiling.shrink
    place = {"top": top, "left": left, "size": slide.tiling.window}
    table = pd.DataFrame({"sample": sample, **place, "score": expit(logits)})
    return table.assign(annotated=annotated.get(sample, False)) if annotated else table


def tile_counts(tiles: pd.DataFrame) -> dict[str, float]:
    positive = tiles["score"] > 0.5
    counts = {"tiles": len(tiles), "positive_ratio": positive.mean()}
    if "annotated" in tiles:
        inside = positive[tiles["annotated"].to_numpy()]
        counts |= {"annotated_tiles": len(inside), "coverage": inside.mean()}
    return counts
