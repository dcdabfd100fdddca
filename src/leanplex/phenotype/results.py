"""What `learn` and `apply` both give: cell types, counts by sample, and a report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells, spaced_rows
from leanplex.io.sheets import write_summary
from leanplex.phenotype.classifier import REST, UNKNOWN, Classifier

FILES = ("cell_types.csv", "counts.csv", "report.html")
# Okabe and Ito's colours, which stay apart under colour blindness, and then others.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#c9bd1a", "#9467bd")
REST_COLOUR, UNKNOWN_COLOUR = "#8a8f98", "#d8dee4"
MAPS, MAP_CELLS = 6, 20_000


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """`cell_types` and `labels` are the files of those names. `notes` say what to be wary of."""

    cell_types: pd.DataFrame
    model: Classifier
    notes: list[str]
    labels: pd.DataFrame | None = None

    @property
    def counts(self) -> pd.DataFrame:
        """Cells by sample and type. A share is of the sample's cells that could be called."""
        types = [*self.model.classes, UNKNOWN]
        wide = self.cell_types.groupby(["sample", "cell_type"], sort=False).size().unstack()
        wide = wide.reindex(index=self.cell_types["sample"].unique(), columns=types).fillna(0)
        called = wide.drop(columns=UNKNOWN)
        shares = called.div(called.sum(axis=1), axis=0).reindex(columns=types)
        columns = {"cells": wide.to_numpy(int).ravel(), "share": shares.to_numpy().ravel()}
        index = pd.MultiIndex.from_product([wide.index, types], names=["sample", "cell_type"])
        table = pd.DataFrame(columns, index).reset_index()
        return table[(table["cell_type"] != UNKNOWN) | (table["cells"] > 0)]


def colours_of(classes: Sequence[str]) -> dict[str, str]:
    named = [name for name in classes if not name.startswith(REST)]
    colours = {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(named)}
    return {name: colours.get(name, REST_COLOUR) for name in classes}


def unknown_notes(cell_types: pd.DataFrame) -> list[str]:
    count = (cell_types["cell_type"] == UNKNOWN).sum()
    note = f"{count:,} cells are `{UNKNOWN}`: values that decide their type are empty or were lost."
    return [note] if count else []


def write_results(folder: Path, result: Phenotypes, samples: Sequence[Cells]) -> None:
    from leanplex.report.pages import render

    write_summary(result.cell_types, folder / "cell_types.csv")
    write_summary(result.counts, folder / "counts.csv")
    colours = colours_of(result.model.classes) | {UNKNOWN: UNKNOWN_COLOUR}
    totals = result.cell_types["cell_type"].value_counts()
    counts = result.counts.assign(share=100 * result.counts["share"])
    render(
        folder,
        "phenotype",
        result=result,
        counts=counts,
        legend=[(name, colours[str(name)], int(count)) for name, count in totals.items()],
        maps=maps(result.cell_types, samples, colours),
    )


def maps(cell_types: pd.DataFrame, samples: Sequence[Cells], colours: dict[str, str]) -> str | None:
    from leanplex.report.drawing import dots, picture

    placed = [cells for cells in samples if cells.positions is not None and len(cells)][:MAPS]
    if not placed:
        return None
    across = min(len(placed), 3)
    down = -(-len(placed) // across)
    with picture(3.3 * across, 3.3 * down) as drawn:
        for place, cells in enumerate(placed, 1):
            rows = spaced_rows(len(cells), MAP_CELLS)
            types = cell_types["cell_type"][cell_types["sample"] == cells.sample].iloc[rows]
            axes = drawn.figure.add_subplot(down, across, place, title=cells.sample)
            dots(axes, np.asarray(cells.positions)[rows], types.map(colours).tolist())
    return drawn.address
