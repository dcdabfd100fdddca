"""The last part of `impute`: what describes the whole project, from every table's outcome."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from leanplex.errors import InputError
from leanplex.io.output import project_writer as writer
from leanplex.io.output.cell_types import join_cell_types
from leanplex.io.sheets.base import write_summary
from leanplex.io.tables.steinbock_table import PANEL
from leanplex.report.impute import impute_page
from leanplex.steps.impute_calls import gate_table, share_table
from leanplex.steps.impute_plan import Plan
from leanplex.steps.impute_table import Outcome, Record
from leanplex.trust.check import Fault
from leanplex.trust.model import Description

TABLES = ("shares", "gates")
WRITES = (*writer.WRITES, "cell_types.csv", *(f"{name}.csv" for name in TABLES))


@dataclass(frozen=True, eq=False)
class Imputation:
    """`checks` holds each sample's check.json, and `failures` the cause for each unusable table.

    `shares` and `gates` are the tables of those files. `files` were written for single tables,
    and `tables`, `intervals`, `calls` and `cell_types` stay empty in that case.
    """

    checks: list[Record]
    shares: pd.DataFrame
    gates: pd.DataFrame
    notes: list[str]
    failures: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    tables: dict[str, Any] = field(default_factory=dict)
    intervals: dict[str, pd.DataFrame] = field(default_factory=dict)
    calls: dict[str, pd.DataFrame] = field(default_factory=dict)
    cell_types: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def refused(self) -> dict[str, str]:
        """The samples that were not imputed, each with the reason."""
        refused = (check for check in self.checks if check["status"] == "refused")
        return {check["sample"]: "; ".join(check["problems"]) for check in refused} | self.failures

    @property
    def table(self) -> Any:
        """The augmented table, when there is just one."""
        for sample, reason in self.refused.items():
            raise InputError(f"{sample} was refused: {reason}. Use force=True to impute it anyway.")
        if len(self.tables) != 1:
            raise ValueError(f"There are {len(self.tables)} tables in memory. Use `tables`.")
        return next(iter(self.tables.values()))


def summarise(
    data: str,
    outcomes: Sequence[Outcome],
    plan: Plan,
    description: Description,
    folder: Path | None,
) -> Imputation:
    """Write the project's own files, if there is a folder. With no usable table, refuse."""
    outcomes = without_clashes(outcomes, folder)
    result = Imputation(
        [check for outcome in outcomes for check in outcome.checks],
        share_table([row for outcome in outcomes for row in outcome.shares]),
        gate_table({image: gates for one in outcomes for image, gates in one.gates.items()}),
        list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)),
        {outcome.sample: outcome.cause for outcome in outcomes if outcome.cause},
        [name for outcome in outcomes for name in outcome.files],
        {key: table for outcome in outcomes for key, table in outcome.tables.items()},
        {key: bounds for outcome in outcomes for key, bounds in outcome.intervals.items()},
        {key: calls for outcome in outcomes for key, calls in outcome.calls.items()},
        joined([types for outcome in outcomes for types in outcome.cell_types]),
    )
    if not result.checks:
        raise InputError(outcomes[0].cause)
    if all(c["status"] == "refused" and Fault.OTHER_SCALE in c["faults"] for c in result.checks):
        sample, reason = next(iter(result.refused.items()))
        raise InputError(f"{sample} cannot be imputed, as {reason}. Give it on the pilot's scale.")
    if folder:
        writer.write_marker_sheet(folder, plan.sheet)
        writer.write_samples(folder, {k: v for one in outcomes for k, v in one.about.items()})
        for name in TABLES:
            if len(table := getattr(result, name)):
                write_summary(table, folder / f"{name}.csv")
        join_cell_types(folder, result.files)
        impute_page(folder, data, description, vars(result))
    return result


def joined(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def without_clashes(outcomes: Sequence[Outcome], folder: Path | None) -> list[Outcome]:
    """Tables that name their own samples can clash, and one would replace the other's files."""
    # Each of steinbock's tables brings the same panel.
    writers = Counter(name for outcome in outcomes for name in outcome.files if name != PANEL)
    kept = []
    for outcome in outcomes:
        if shared := [name for name in outcome.files if writers[name] > 1]:
            for name in outcome.files:
                Path(folder or "", name).unlink(missing_ok=True)
            cause = f"Another table would also write {shared[0]}. Rename the sample in one."
            outcome = Outcome(outcome.sample, cause)
        kept.append(outcome)
    return kept
