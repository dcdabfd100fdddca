"""report.html for `design`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leanplex.cells.sample import Array
from leanplex.evaluation.grades import FEWEST_POSITIVES
from leanplex.report import figures
from leanplex.report.pages import promises, similarity_parts
from leanplex.report.templating import render


def heading(channel: str) -> str:
    """A channel has its filter's name from the marker sheet, or else its place in the round."""
    return f"channel {channel}" if str(channel).isdecimal() else channel


def design_page(
    folder: Path,
    design: Mapping[str, Any],
    spearman: Array,
    shown: Mapping[str, Any],
) -> None:
    model, plan, steps = design["model"], design["plan"], design["by_size"]
    grid = plan.pivot(index="round", columns="channel", values="marker_name")
    in_order = [name for name in design["channels"]["channel"].unique() if name in grid]
    render(
        folder,
        "design",
        **promises(model.description),
        **shown,
        **similarity_parts(design["similarity"]),
        panel=design["panel"],
        channels=design["channels"].astype({"pilot_round": "Int64"}),
        rounds=design["rounds"],
        candidates=design["candidates"],
        candidate_grades=design["candidate_grades"],
        cohorts=design["cohorts"],
        types=design["cell_type_grades"],
        fewest_cells=FEWEST_POSITIVES,
        notes=design["notes"],
        plan=grid.reset_index(),
        plan_headings={"round": "round"} | {name: heading(name) for name in in_order},
        steps_figure=figures.steps(steps) if steps.size else None,
        correlation_figure=figures.correlations(spearman, model.imputer.markers, model.panel),
    )
