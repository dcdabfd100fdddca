"""report.html for `evaluate`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.evaluation.agreement import FAR_OFF
from leanplex.evaluation.grades import FEWEST_PATIENTS
from leanplex.evaluation.scores import Comparison
from leanplex.report.grid import Grid, Square
from leanplex.report.methods import counted
from leanplex.report.pages import by_grade, examples, similarity_parts
from leanplex.report.templating import percent, render
from leanplex.trust.model import Description

GROUP_MEANS = ["samples", "spearman", "gate_f1", "coverage", "correlation_inflation"]


def evaluate_page(
    folder: Path,
    evaluation: Mapping[str, Any],
    description: Description,
    samples: Sequence[Cells],
    comparisons: Sequence[Comparison],
) -> None:
    metrics, by_sample = evaluation["metrics"], evaluation["sample_metrics"]
    overall = metrics[metrics["group"] == "all"].set_index("marker_name")
    stain, written = description.having("stain"), description.having("impute")
    types = evaluation["cell_type_shares"]
    groups = metrics.groupby("group", sort=False)[GROUP_MEANS].mean()
    render(
        folder,
        "evaluate",
        **evaluation,
        **examples(samples, comparisons, stain, written, overall),
        **similarity_parts(evaluation["similarity"]),
        model=description,
        stain=stain,
        unwritten=[name for name in overall.index if name not in written],
        graded=by_grade(with_misses(overall, "grade")),
        share_graded=by_grade(with_misses(overall, "share_grade")),
        far=FAR_OFF,
        fewest_samples=FEWEST_PATIENTS,
        overall=overall.reset_index(),
        grid=grid_of(by_sample, "marker_name"),
        type_grid=None if types is None else grid_of(types, "cell_type"),
        groups=groups.astype({"samples": int}).reset_index(),
    )


def with_misses(overall: pd.DataFrame, column: str) -> dict[str, str]:
    """Each marker's grade. A grade for all samples together must not hide a miss in one."""
    grades = {}
    for name, (grade, count) in overall[[column, "samples_far_off"]].iterrows():
        misses = f" (share far off in {counted(int(count), 'sample')})"
        grades[f"{name}{misses if count and grade != 'poor' else ''}"] = grade
    return grades


def grid_of(by_sample: pd.DataFrame, column: str) -> Grid:
    rows: dict[str, dict[str, Square]] = defaultdict(dict)
    for row in by_sample.to_dict("records"):
        true, low, high = row["true_share"], row["low"], row["high"]
        kind = "good" if low <= true <= high else "unchecked" if pd.isna(low) else "fair"
        rows[row["sample"]][row[column]] = Square.of_share(
            "poor" if row["far_off"] else kind,
            row["imputed_share"],
            low,
            high,
            f"stained {percent(true)}",
        )
    return Grid(dict.fromkeys(by_sample[column], ""), rows).troubled_first("poor", "fair")
