"""report.html for `evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leanplex.cells.sample import Cells
from leanplex.evaluation.scores import Comparison
from leanplex.report.pages import by_grade, examples, promises, similarity_parts
from leanplex.report.templating import render
from leanplex.trust.model import Description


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
        **similarity_parts(evaluation["similarity"]),
        overall=overall.reset_index(),
        groups=metrics.groupby("group", sort=False)[means]
        .mean()
        .astype({"samples": int})
        .reset_index(),
    )
