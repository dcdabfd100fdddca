"""What `impute` says of a sample's positive cells: shares, gates, probabilities and types."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.evaluation.gates import clear_of_ties
from leanplex.steps.impute_plan import Job
from leanplex.trust.calls import SHARE_COLUMNS, measured_shares
from leanplex.trust.cell_types import TypeCalls
from leanplex.trust.model import Imputed


@dataclass(frozen=True)
class Offered:
    """Rows for shares.csv, a gate for each of the table's columns, calls.parquet and the types."""

    shares: list[dict[str, Any]] = field(default_factory=list)
    gates: dict[str, float] = field(default_factory=dict)
    probabilities: dict[str, Array] = field(default_factory=dict)
    cell_types: pd.DataFrame | None = None


def offered(
    job: Job, cells: Cells, imputed: Imputed, stained: Mapping[str, str], written: Mapping[str, str]
) -> Offered:
    """`stained` and `written` give the columns of the measured and of the imputed markers."""
    if (calls := imputed.calls) is None:
        return Offered()
    model, further = job.model, [marker for marker in stained if marker not in job.stains]
    shares, gates = calls.shares.to_dict("records"), dict(calls.gates)
    thresholds = {marker: gates[marker] for marker in job.stains if marker in gates}
    for row in shares:
        row["name"] += job.suffix * (row["source"] == "imputed" and row["kind"] == "marker")
    if further:
        counted = measured_shares(cells, further, model.gates(further))
        thresholds |= zip(counted["name"], counted["threshold"], strict=True)
        shares = [row for row in shares if row["kind"] != "marker" or row["name"] not in further]
        shares += counted.reindex(columns=SHARE_COLUMNS).to_dict("records")

    columns = {
        stained[marker]: clear_of_ties(cells.intensities[:, cells.markers.index(marker)], gate)
        for marker, gate in thresholds.items()
    }
    for (marker, column), values in zip(written.items(), imputed.values.T, strict=True):
        columns[column] = clear_of_ties(values, gates[marker])
    chances = zip((marker + job.suffix for marker in written), calls.probabilities.T, strict=True)
    return Offered(
        [
            {"sample": cells.sample} | {str(k): None if v != v else v for k, v in row.items()}
            for row in shares
            if row["share"] == row["share"]
            # Anyone can count a poor type in cell_types.csv, and would then have no interval.
            and (job.all_markers or row["grade"] != "poor" or row["kind"] == "cell_type")
        ],
        {column: gate for column, gate in columns.items() if -1 < gate < np.inf},
        {"CellID": np.asarray(cells.ids), **dict(chances)},
        type_table(cells, calls.types, model.description.type_names) if calls.types else None,
    )


def type_table(cells: Cells, types: TypeCalls, names: Sequence[str]) -> pd.DataFrame:
    """The sample's rows of cell_types.csv."""
    grades = pd.Categorical([*types.grades, None], ["good", "fair", "poor"])
    return pd.DataFrame(
        {
            "sample": pd.Categorical([cells.sample]).repeat(len(cells)),
            "CellID": cells.ids,
            "cell_type": pd.Categorical.from_codes(types.codes, pd.Index(list(names))),
            "probability": types.probabilities.round(4),
            "grade": grades[types.codes],
        }
    )


def share_table(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=["sample", *SHARE_COLUMNS])


def gate_table(gates: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    """Markers by images, as scimap reads them: it gates the logarithm of 1 + intensity."""
    return pd.DataFrame(gates, dtype=float).apply(np.log1p).rename_axis("markers").reset_index()
