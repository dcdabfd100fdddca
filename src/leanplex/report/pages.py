"""Parts that several reports share. Each is one offline file that opens with the answer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.evaluation.scores import Comparison
from leanplex.evaluation.similarity import Similarity
from leanplex.report import figures
from leanplex.report.gallery import gallery
from leanplex.trust.model import Description

EXAMPLES = 4


def promises(description: Description) -> dict[str, Any]:
    """What a page says of a new model: its panel, its grades and its curve."""
    scores = pd.DataFrame(description.curve, dtype=float)
    stain = description.having("stain")
    return {
        "model": description,
        "stain": stain,
        "graded": by_grade({marker.name: marker.grade for marker in description.markers}),
        "share_graded": by_grade({m.name: m.share_grade for m in description.markers}),
        "curve_figure": figures.curve(scores, len(stain)) if len(scores) else None,
    }


def by_grade(grades: Mapping[str, str | None]) -> dict[str, list[str]]:
    return {g: [name for name in grades if grades[name] == g] for g in ("poor", "good", "fair")}


def examples(
    samples: Sequence[Cells],
    comparisons: Sequence[Comparison],
    panel: list[str],
    written: list[str],
    scores: pd.DataFrame,
) -> dict[str, Any]:
    """True against imputed in the largest sample, for markers from the best to the worst.

    `written` are the markers that `impute` would write.
    """
    if scores.empty:
        return {"example": None}
    cells, sample = max(zip(samples, comparisons, strict=True), key=lambda pair: len(pair[0]))
    ranked = np.argsort(-scores["spearman"].fillna(0).to_numpy())
    picks = ranked[np.linspace(0, len(ranked) - 1, EXAMPLES).round().astype(int)]
    shown = {int(n): f"{scores.index[n]} ({scores['grade'].iloc[n]})" for n in picks}
    return {
        "example": cells.sample,
        "maps_figure": figures.true_and_imputed(cells, sample, shown),
        "embedding_figure": figures.embeddings(
            cells.values(panel), sample, scores.index.isin(written)
        ),
    }


def similarity_parts(similarity: Similarity | None) -> dict[str, Any]:
    if similarity is None:
        return {"ssim": None, "gallery_figure": None}
    return {
        "ssim": similarity.table,
        "gallery_figure": gallery(similarity.example, similarity.table),
    }
