"""report.html for `repair`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.report.drawing import BLUE, ORANGE, dots, picture
from leanplex.report.figures import SHOWN_CELLS
from leanplex.report.templating import render

MAPS, ACROSS = 8, 4
COLOURS = {"intact": "#d5d9de", "filled": BLUE, "left out": ORANGE, "left with gaps": "#000000"}


@dataclass(frozen=True, eq=False)
class DamageMap:
    """Masks over a sample's cells: those lost in each round, and what became of them."""

    cells: Cells
    losses: Mapping[int, Array]
    left_out: Array
    incomplete: Array

    @property
    def extent(self) -> float:
        return float(sum(lost.mean() for lost in self.losses.values()))

    def figure(self) -> str:
        places, columns = np.asarray(self.cells.positions), min(len(self.losses), ACROSS)
        lines = -(-len(self.losses) // columns)
        outcomes = np.select(
            [self.left_out, self.incomplete], ["left out", "left with gaps"], "filled"
        )
        with picture(max(2.6 * columns, 5), 2.7 * lines + 0.4) as drawn:
            for place, (name, lost) in enumerate(self.losses.items(), 1):
                axes = drawn.figure.add_subplot(lines, columns, place)
                dots(axes, places[spaced_rows(len(places), SHOWN_CELLS)], COLOURS["intact"])
                for outcome, colour in COLOURS.items():
                    own = places[lost & (outcomes == outcome)]
                    x, y = own[spaced_rows(len(own), SHOWN_CELLS)].T
                    axes.plot(x, y, ".", color=colour, markersize=3, label=outcome, rasterized=True)
                axes.set_title(f"round {name}: {lost.sum():,} cells lost")
            drawn.figure.legend(
                handles=axes.lines, loc="outside lower center", ncols=len(COLOURS), markerscale=4
            )
        return drawn.address


def repair_page(
    folder: Path,
    data: str,
    headline: str,
    summary: pd.DataFrame,
    notes: Sequence[str],
    estimates: pd.DataFrame,
    maps: Sequence[DamageMap],
) -> None:
    """`estimates` counts the `values` of a marker with a grade that were `written`, or were not."""
    damaged = [sample for sample in maps if sample.losses and sample.cells.positions is not None]
    damaged.sort(key=lambda sample: -sample.extent)
    markers = estimates.groupby(
        ["marker_name", "grade", "written"], sort=False, as_index=False
    ).sum()
    render(
        folder,
        "repair",
        data=data,
        headline=headline,
        summary=summary,
        notes=notes,
        markers=markers.assign(written=np.where(markers["written"], "yes", "no")),
        maps=[(sample.cells.sample, sample.figure()) for sample in damaged[:MAPS]],
        shifted=[sample.cells for sample in maps if sample.cells.shifts],
        unmapped=len(damaged[MAPS:]),
    )
