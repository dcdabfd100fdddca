"""report.html for `repair`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.report import figures
from leanplex.report.templating import render

MAPS = 8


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
        shifted=[cells for cells, _ in losses if cells.shifts],
        unmapped=len(damaged[MAPS:]),
    )
