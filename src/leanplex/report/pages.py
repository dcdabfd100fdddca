"""report.html for each step: one offline file that opens with the answer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.evaluation.likeness import Likeness
from leanplex.evaluation.scores import Comparison
from leanplex.imputation.model import Description
from leanplex.report import figures
from leanplex.report.curve import curve
from leanplex.report.gallery import gallery
from leanplex.report.templating import render

EXAMPLES = 4
MAPS = 8


def promises(description: Description) -> dict[str, Any]:
    """What every page says of the model: its panel, its grades and its curve."""
    scores = pd.DataFrame(description.curve, dtype=float)
    stain = description.having("stain")
    return {
        "model": description,
        "stain": stain,
        "graded": by_grade({marker.name: marker.grade for marker in description.markers}),
        "curve_figure": curve(scores, len(stain)) if len(scores) else None,
    }


def by_grade(grades: Mapping[str, str | None]) -> dict[str, list[str]]:
    return {g: [name for name in grades if grades[name] == g] for g in ("poor", "good", "fair")}


def examples(
    samples: Sequence[Cells],
    comparisons: Sequence[Comparison],
    panel: list[str],
    scores: pd.DataFrame,
) -> dict[str, Any]:
    """True against imputed in the largest sample, for markers from the best to the worst."""
    if scores.empty:
        return {"example": None}
    cells, sample = max(zip(samples, comparisons, strict=True), key=lambda pair: len(pair[0]))
    ranked = np.argsort(-scores["spearman"].fillna(0).to_numpy())
    picks = ranked[np.linspace(0, len(ranked) - 1, EXAMPLES).round().astype(int)]
    shown = {int(n): f"{scores.index[n]} ({scores['grade'].iloc[n]})" for n in picks}
    return {
        "example": cells.sample,
        "maps_figure": figures.true_and_imputed(cells, sample, shown),
        "umap_figure": figures.embeddings(cells.values(panel), sample),
    }


def likeness_parts(likeness: Likeness | None) -> dict[str, Any]:
    if likeness is None:
        return {"ssim": None, "gallery_figure": None}
    return {"ssim": likeness.table, "gallery_figure": gallery(likeness.example, likeness.table)}


def design_page(
    folder: Path,
    design: Mapping[str, Any],
    steps: pd.DataFrame,
    spearman: Array,
    shown: Mapping[str, Any],
) -> None:
    model, plan = design["model"], design["plan"]
    grid = plan.pivot(index="round", columns="channel", values="marker_name")
    render(
        folder,
        "design",
        **promises(model.description),
        **shown,
        **likeness_parts(design["likeness"]),
        panel=design["panel"],
        channels=design["channels"].astype({"pilot_round": "Int64"}),
        notes=design["notes"],
        plan=grid[plan["channel"].unique()].reset_index(),
        steps_figure=figures.steps(steps) if steps.size else None,
        correlation_figure=figures.correlations(spearman, model.imputer.markers, model.panel),
    )


def impute_page(
    folder: Path, description: Description, checks: Sequence[Mapping[str, Any]]
) -> None:
    samples = pd.DataFrame(checks)
    for column in ("recovery", "pilot_recovery"):
        samples[column] = [pd.Series(scores, dtype=float).mean() for scores in samples[column]]
    samples["missing_values"] = [sum(counts.values()) for counts in samples["missing_values"]]
    done = [check for check in checks if check["status"] != "refused"]
    render(folder, "impute", **promises(description), checks=checks, samples=samples, done=done)


def repair_page(
    folder: Path, repair: Mapping[str, Any], losses: Sequence[tuple[Cells, Mapping[int, Array]]]
) -> None:
    """`losses` gives each sample's lost cells by round."""
    damaged = [
        (cells, {turn: lost for turn, lost in rounds.items() if lost.any()})
        for cells, rounds in losses
        if cells.positions is not None and any(lost.any() for lost in rounds.values())
    ]
    damaged.sort(key=lambda pair: -sum(lost.mean() for lost in pair[1].values()))
    repairs = pd.concat(repair["repairs"].values())
    render(
        folder,
        "repair",
        summary=repair["summary"],
        notes=repair["notes"],
        markers=repairs.groupby(["marker_name", "grade"], sort=False)
        .size()
        .reset_index(name="values"),
        maps=[(cells.sample, figures.loss_by_round(cells, lost)) for cells, lost in damaged[:MAPS]],
        unmapped=len(damaged[MAPS:]),
    )


def evaluate_page(
    folder: Path,
    evaluation: Mapping[str, Any],
    description: Description,
    samples: Sequence[Cells],
    comparisons: Sequence[Comparison],
) -> None:
    metrics = evaluation["metrics"]
    overall = metrics[metrics["group"] == "all"].set_index("marker_name")
    means = ["samples", "spearman", "gate_f1", "coverage", "correlation_inflation"]
    render(
        folder,
        "evaluate",
        **promises(description) | {"graded": by_grade(overall["grade"].to_dict())},
        **examples(samples, comparisons, description.having("stain"), overall),
        **evaluation,
        **likeness_parts(evaluation["likeness"]),
        overall=overall.reset_index(),
        groups=metrics.groupby("group", sort=False)[means]
        .mean()
        .astype({"samples": int})
        .reset_index(),
    )
