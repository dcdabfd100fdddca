"""The tables and reports that `phenotype` writes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells, spaced_rows
from leanplex.io.sheets.base import write_summary
from leanplex.phenotype.classifier import UNKNOWN
from leanplex.phenotype.results import MAPS, UNKNOWN_COLOUR, Analyte, Phenotypes, colours_of
from leanplex.report.drawing import BLUE, dots, picture
from leanplex.report.templating import render

MAP_CELLS = 20_000


def write_phenotypes(folder: Path, data: str, result: Phenotypes, samples: Sequence[Cells]) -> None:
    counts = result.counts
    write_summary(result.cell_types, folder / "cell_types.csv")
    write_summary(counts, folder / "counts.csv")
    numbers = {name: place for place, name in enumerate(result.model.classes)}
    colours = colours_of(numbers | result.model.numbers) | {UNKNOWN: UNKNOWN_COLOUR}
    totals = result.cell_types["cell_type"].value_counts()
    render(
        folder,
        "phenotype",
        data=data,
        result=result,
        counts=counts,
        legend=[(name, colours[str(name)], int(count)) for name, count in totals.items()],
        maps=maps(result.cell_types, samples, colours),
    )


def maps(cell_types: pd.DataFrame, samples: Sequence[Cells], colours: dict[str, str]) -> str | None:
    from matplotlib.colors import to_rgba_array  # Slow, and needless for results in memory.
    from matplotlib.patches import Patch

    placed = [cells for cells in samples if cells.positions is not None and len(cells)][:MAPS]
    if not placed:
        return None
    by_sample = cell_types.groupby("sample", sort=False)["cell_type"]
    classes, palette = pd.Index(colours), to_rgba_array(list(colours.values()))
    across = min(len(placed), 3)
    down = -(-len(placed) // across)
    with picture(3.3 * across, 3.3 * down) as drawn:
        for place, cells in enumerate(placed, 1):
            rows = spaced_rows(len(cells), MAP_CELLS)
            types = pd.Index(by_sample.get_group(cells.sample).iloc[rows])
            axes = drawn.figure.add_subplot(down, across, place, title=cells.sample)
            dots(axes, np.asarray(cells.positions)[rows], palette[classes.get_indexer(types)])
        key = [Patch(color=colour) for colour in colours.values()]
        drawn.figure.legend(key, list(colours), loc="outside lower center", ncols=across + 1)
    return drawn.address


def write_analyte(folder: Path, data: str, result: Analyte, marker: str, cell_type: str) -> None:
    groups = result.quartiles
    write_summary(result.samples, folder / "analyte.csv")
    write_summary(groups, folder / "quartiles.csv")
    write_summary(result.cells, folder / "cells.csv")
    low, median, high = 100 * groups[["lower_quartile", "median", "upper_quartile"]].to_numpy().T
    with picture(7, 0.8 + 0.22 * len(groups)) as drawn:
        axes = drawn.figure.add_subplot(xlabel=f"% of {cell_type} cells positive for {marker}")
        axes.hlines(groups.index, low, high, color=BLUE)
        axes.plot(median, groups.index, "o", color=BLUE, clip_on=False)
        axes.set_yticks(groups.index, groups["group"])
        axes.set(xlim=(0, None), ylim=(len(groups) - 0.5, -0.5))
    shown = {"marker": marker, "cell_type": cell_type, "figure": drawn.address}
    render(folder, "phenotype_analyte", data=data, result=result, **shown)
