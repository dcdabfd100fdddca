"""Which of a sample's cells are positive: gates, probabilities and shares."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.errors import listed
from leanplex.evaluation.gates import Gates
from leanplex.evaluation.grades import GATE_SHIFT
from leanplex.evaluation.scores import positive_shares
from leanplex.trust.calibration import Calibration
from leanplex.trust.cell_types import TypeCalls
from leanplex.trust.positives import Positives
from leanplex.trust.shares import counted_bounds

BOUNDS = ["share", "low", "high"]
SHARE_COLUMNS = ["name", "kind", *BOUNDS, "grade", "source", "gate"]


@dataclass(frozen=True, eq=False)
class Caller:
    """`gates` are for all markers, and the rest for the withheld ones.

    `pilot_shares` has a row for each of the pilot's fingerprints: that sample's shares, as they
    were imputed while it was held out.
    """

    gates: Gates
    positives: Positives
    calibration: Calibration
    pilot_shares: Array


@dataclass(frozen=True, eq=False)
class Calls:
    """One sample's calls.

    `probabilities` has a column for each marker that was imputed. `gates` has a gate for those
    and for the stains, in the units of the written columns. `shares` has the
    `SHARE_COLUMNS` for the stains, and for every withheld marker and cell type, poor ones too.
    """

    probabilities: Array
    gates: dict[str, float]
    shares: pd.DataFrame
    types: TypeCalls | None = None


def measured_shares(cells: Cells, markers: Sequence[str], gates: Gates) -> pd.DataFrame:
    """Shares of stained markers, with the `threshold` that each was counted at.

    Where the sample's gain is not the pilot's, the right gate is unsure, so the bounds take in
    the pilot's own gate and those around the moved one.
    """
    values, own = cells.values(markers), np.array([cells.gates.get(m, np.nan) for m in markers])
    gains, counted, given = gates.gains(values), (~np.isnan(values)).sum(axis=0), ~np.isnan(own)
    threshold = np.where(given, own, gates.at(gains))
    doubt = np.exp(np.minimum(np.abs(np.log(gains)), GATE_SHIFT))
    others = (gates.threshold * factor for factor in (1, gains / doubt, gains * doubt))
    share = positive_shares(values, threshold)
    unsure = (gains != 1) & ~given
    shares = [
        positive_shares(values, np.where(unsure, gate, threshold))
        for gate in others
        if unsure.any()
    ]
    bounds = counted_bounds(np.array([share, *shares]), counted)
    table = pd.DataFrame(
        {
            "name": markers,
            "kind": "marker",
            "share": share,
            "low": bounds[0].min(axis=0),
            "high": bounds[1].max(axis=0),
            "source": "measured",
            "gate": gate_sources(gates.given | given),
            "threshold": threshold,
        }
    )
    return table[counted > 0]


def fallback_note(markers: Iterable[str]) -> str:
    return (
        f"No gate was given for {listed(markers, 4)}, so positive means above a fallback gate that "
        "was found from the pilot. Give your own to `leanplex design --gates` before you publish."
    )


def gate_sources(given: Array) -> Array:
    return np.where(given, "given", "fallback")
