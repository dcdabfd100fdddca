"""What the commands print. Users' names are never read as markup."""

import time
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Console

if TYPE_CHECKING:
    import pandas as pd

    from leanplex.steps.design import Design
    from leanplex.steps.evaluate import Evaluation
    from leanplex.steps.impute import Imputation
    from leanplex.steps.repair import Repair

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
QUIET_SECONDS, LOG_SECONDS = 1, 15


def show_progress(items: Collection[Any], description: str) -> Iterator[Any]:
    """A bar on a terminal. In a log, a line now and then, once a step has proved long."""
    if err.is_terminal:
        from rich.progress import track

        yield from track(items, description, len(items), console=err, transient=True)
        return
    due = time.monotonic() + QUIET_SECONDS
    for done, item in enumerate(items):
        if time.monotonic() > due:
            err.print(f"{description}: {done} of {len(items)}")
            due = time.monotonic() + LOG_SECONDS
        yield item


def show_table(frame: pd.DataFrame) -> None:
    if len(frame):
        out.print(frame.to_string(index=False, float_format="%.2f", na_rep=""), end="\n\n")


def show_notes(notes: list[str]) -> None:
    for note in notes:
        out.print(note)


def show_design(design: Design) -> None:
    show_notes(design.notes)
    rounds = f" in {design.plan['round'].max()} rounds" if len(design.plan) else ""
    out.print(
        f"\nStain {len(design.stain)} markers{rounds}: {', '.join(design.stain)}\n", style="bold"
    )
    withheld = design.panel[design.panel["role"] != "stain"].sort_values("score", ascending=False)
    show_table(withheld[["marker_name", "role", "grade", "score", "gate_f1"]])
    if dropped := design.model.description.having("drop"):
        out.print(
            f"Poor, and left out of imputed tables unless --all-markers: {', '.join(dropped)}"
        )


def show_imputation(imputation: Imputation) -> None:
    done = [check for check in imputation.checks if check["status"] != "refused"]
    if done:
        added = ", ".join(done[0]["imputed"]) or "no marker"
        out.print(f"Imputed {added} in {len(done)} of {len(imputation.checks)} samples.")
        for heading, key in (
            ("Already measured, and kept as it is", "measured_and_kept"),
            ("Poor, and left out unless --all-markers", "left_out"),
        ):
            if done[0][key]:
                out.print(f"{heading}: {', '.join(done[0][key])}")
    for check in done:
        if check["problems"]:
            err.print(f"Forced {check['sample']}, although {'; '.join(check['problems'])}.")
        if check["turned_poor"]:
            err.print(
                f"Poor in {check['sample']}, for lack of a stain: {', '.join(check['turned_poor'])}"
            )
    for sample, reason in imputation.refused.items():
        err.print(f"Refused {sample}: {reason}. Check it, or use --force.")


def show_evaluation(evaluation: Evaluation) -> None:
    columns = ["marker_name", "pilot_grade", "grade", "spearman", "gate_f1", "coverage"]
    show_table(evaluation.overall[columns])
    show_notes(evaluation.notes)


def show_repair(repair: Repair) -> None:
    show_table(
        repair.summary[repair.summary["values_filled"] + repair.summary["cells_left_out"] > 0]
    )
    out.print(f"Filled {repair.summary['values_filled'].sum():,} values.")
    show_notes(repair.notes)
