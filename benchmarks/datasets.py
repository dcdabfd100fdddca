"""The public data sets, found through LEANPLEX_DATA, and their pilot-to-new splits."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Cells
from leanplex.io.project.opening import open_project
from leanplex.io.project.pilot import read_pilot
from leanplex.selection import METHODS
from leanplex.selection.problem import Evidence, Rules

ALWAYS_STAINED = {
    "cycif-two-slides": "H3K27me3",
    "cycif-lymphoid": "DNA1",
    "codex-lymphoid": "DAPI",
    "mibi-breast-tma": "HH3",
    "mibi-tnbc": "dsDNA",
}
OLDER_POSITIONS = {"X_position": "Y_centroid", "Y_position": "X_centroid"}
RESULTS = Path(__file__).parent / "results"


def folder(name):
    return Path(os.environ["LEANPLEX_DATA"], name)


@dataclass(frozen=True, eq=False)
class Split:
    """`pilot` and `new` hold DataFrames by sample; `samples` gives their patients."""

    data: str
    pilot: dict
    new: dict
    markers: list
    samples: pd.DataFrame | None = None

    @property
    def keep(self):
        return ALWAYS_STAINED[self.data]

    def withheld(self, panel):
        return [marker for marker in self.markers if marker not in panel]

    def stained(self, panel):
        """The new samples without their withheld columns."""
        return {name: table.drop(columns=self.withheld(panel)) for name, table in self.new.items()}

    def correlation_panel(self, size):
        """The exact optimum of the correlation score over all of the pilot's cells."""
        values = pd.concat(self.pilot.values())[self.markers].to_numpy(float)
        cells = Cells("pilot", tuple(self.markers), values)
        evidence = Evidence([cells], np.ones(len(self.markers)), cells=len(cells))
        keep = np.array(self.markers) == self.keep
        rules = Rules(keep, np.zeros_like(keep), np.zeros((0, len(keep)), bool))
        return np.array(self.markers)[METHODS["correlation"](evidence)(rules, size)].tolist()


@cache
def tables(data):
    """Each sample's table with only its markers, positions and shapes; and the markers."""
    project = open_project(folder(data))
    decisions = read_pilot(project).decisions.set_index("marker_name")["decision"]
    used = decisions.str.startswith("marker")
    frames = {
        source.name: pd.read_csv(source.path)
        .drop(columns=used.index[~used])
        .rename(columns=OLDER_POSITIONS)
        for source in project.sources
    }
    return frames, used.index[used].tolist()


def splits(data):
    frames, markers = tables(data)
    if data.startswith("cycif"):
        one, other = ({name: table} for name, table in frames.items())
        return [Split(data, one, other, markers), Split(data, other, one, markers)]
    if data.startswith("codex"):
        (table,) = frames.values()
        x = table["X_centroid"]
        sides = {"left": table[x < x.quantile(0.7)]}, {"right": table[x > x.quantile(0.72)]}
        return [Split(data, *sides, markers)]
    samples = pd.read_csv(folder(data) / "samples.csv", dtype=str)
    is_new = samples["patient"].isin(sorted(set(samples["patient"]))[::4])
    pilot, new = (
        {name: frames[name] for name in samples["sample"][side]} for side in (~is_new, is_new)
    )
    return [Split(data, pilot, new, markers, samples)]


def halves(data):
    """Every second patient is in the pilot, which leaves enough new ones to rank."""
    (split,) = splits(data)
    tables, patients = split.pilot | split.new, split.samples.set_index("sample")["patient"]
    in_pilot = patients.isin(sorted(set(patients))[::2])
    pilot, new = ({n: tables[n] for n in patients.index[side]} for side in (in_pilot, ~in_pilot))
    return Split(data, pilot, new, split.markers, split.samples)


def report(name, table):
    """Print a result as Markdown, and keep it under results/."""
    RESULTS.mkdir(exist_ok=True)
    table.to_csv(RESULTS / f"{name}.csv")
    print(f"\n{name}\n\n{table.to_markdown(floatfmt='.3f')}", flush=True)
