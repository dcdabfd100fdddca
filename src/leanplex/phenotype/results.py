"""What `learn`, `apply` and `analyte` give."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from leanplex.phenotype.classifier import REST, UNKNOWN, Classifier

FILES = ("cell_types.csv", "counts.csv", "report.html")
# Okabe and Ito's colours, which stay apart under colour blindness, and then others.
COLOURS = (
    "#e69f00",
    "#56b4e9",
    "#009e73",
    "#cc79a7",
    "#d55e00",
    "#0072b2",
    "#c9bd1a",
    "#9467bd",
    "#a6761d",
)
REST_COLOUR, UNKNOWN_COLOUR = "#8a8f98", "#d8dee4"
MAPS = 6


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


@dataclass(frozen=True, eq=False)
class Analyte:
    """`samples`, `quartiles` and `cells` are analyte.csv, quartiles.csv and cells.csv."""

    samples: pd.DataFrame
    quartiles: pd.DataFrame
    cells: pd.DataFrame
    threshold: float
    notes: list[str]


def colours_of(numbers: Mapping[str, int]) -> dict[str, str]:
    return {
        name: REST_COLOUR if name.startswith(REST) else COLOURS[number % len(COLOURS)]
        for name, number in numbers.items()
    }


def unknown_notes(cell_types: pd.DataFrame) -> list[str]:
    count = (cell_types["cell_type"] == UNKNOWN).sum()
    note = f"{count:,} cells are `{UNKNOWN}`: values that decide their type are empty or were lost."
    return [note] if count else []
