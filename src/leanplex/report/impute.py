"""report.html for `impute`. All that it says of grades comes from the samples' own records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from leanplex.report.grid import Grid, Square
from leanplex.report.templating import render
from leanplex.trust.model import Description

Record = Mapping[str, Any]
# By name, and then by sample.
Grades = Mapping[str, Mapping[str, str]]
WORST_FIRST = ("poor", "fair", "good")


def impute_page(folder: Path, data: str, description: Description, result: Record) -> None:
    checks, shares = result["checks"], result["shares"]
    done = [check for check in checks if check["status"] != "refused"]
    sound = [check for check in done if is_sound(check)]
    imputed, stained = (shares[shares["source"] == kind] for kind in ("imputed", "measured"))
    types, markers = (imputed[imputed["kind"] == kind] for kind in ("cell_type", "marker"))
    cell_grades = by_name({check["sample"]: written_grades(check) for check in sound})
    type_grades = by_name({check["sample"]: check["cell_type_grades"] for check in sound})
    written = [name for check in done for name in check["imputed"]]
    grids = {
        "Cell types": grid_of(types, [], done, type_grades),
        "Imputed markers": grid_of(markers, written, done, cell_grades),
        "Stained markers": grid_of(stained, [], done, {}),
    }
    share_grades = [
        (name, {check["sample"]: grid.rows[check["sample"]][name].kind for check in sound})
        for grid in (grids["Cell types"], grids["Imputed markers"])
        for name in grid.columns
    ]
    render(
        folder,
        "impute",
        data=data,
        model=description,
        checks=checks,
        done=done,
        sound=sound,
        failures=result["failures"],
        notes=result["notes"],
        graded=by_usual_grade(cell_grades.items()),
        poor_types=by_usual_grade(type_grades.items())["poor"],
        share_graded=by_usual_grade(share_grades if len(shares) else []),
        fallback=shares["name"][shares["gate"] == "fallback"].unique().tolist(),
        grids=grids if len(shares) else {},
        samples=samples_table(checks, result["failures"]),
    )


def is_sound(check: Record) -> bool:
    """Whether the sample was checked and passed, so that the model's grades speak for it."""
    return bool(check["status"] == "imputed" and check["checked"])


def written_grades(check: Record) -> dict[str, str]:
    """By the names of the columns, which may have a suffix."""
    return dict(zip(check["imputed"], check["grades"].values(), strict=True))


def by_name(by_sample: Mapping[str, Mapping[str, str]]) -> Grades:
    grades: dict[str, dict[str, str]] = defaultdict(dict)
    for sample, own in by_sample.items():
        for name, grade in own.items():
            grades[name][sample] = grade
    return dict(grades)


def usual(grades: Mapping[str, str]) -> str:
    return max(WORST_FIRST, key=Counter(grades.values()).__getitem__)


def by_usual_grade(grades: Iterable[tuple[str, Mapping[str, str]]]) -> dict[str, list[str]]:
    """Each name under one grade alone, with a count where some samples have another."""
    names: dict[str, list[str]] = {grade: [] for grade in WORST_FIRST}
    for name, own in grades:
        if count := [*own.values()].count(grade := usual(own)):
            names[grade].append(name + f" (in {count} of {len(own)} samples)" * (count < len(own)))
    return names


def grid_of(
    shares: pd.DataFrame, written: Sequence[str], checks: Sequence[Record], cell_grades: Grades
) -> Grid:
    """The `written` markers get a column even if no share is offered for them."""
    names = list(dict.fromkeys([*written, *shares["name"]]))
    offered = {(row["sample"], row["name"]): row for row in shares.to_dict("records")}
    usual_grades = {name: usual(own) for name, own in cell_grades.items()}
    measured = (shares["source"] == "measured").any()

    def square(check: Record, name: str) -> Square:
        grade = cell_grades.get(name, {}).get(check["sample"])
        unusual = (f"cells {grade}",) if grade and grade != usual_grades[name] else ()
        if (row := offered.get((check["sample"], name))) is None:
            kind = "poor" if is_sound(check) and not measured else "unchecked"
            return Square(kind, "not given", unusual)
        kind = "stained" if measured else row["grade"] if is_sound(check) else "unchecked"
        return Square.of_share(kind, row["share"], row["low"], row["high"], *unusual)

    return Grid(
        {name: f"cells {usual_grades[name]}" if name in usual_grades else "" for name in names},
        {check["sample"]: {name: square(check, name) for name in names} for check in checks},
    ).troubled_first("unchecked", "poor")


def mean_of(scores: Mapping[str, float | None]) -> float | None:
    known = [score for score in scores.values() if score is not None]
    return fmean(known) if known else None


def samples_table(checks: Sequence[Record], failures: Mapping[str, str]) -> pd.DataFrame:
    def row(check: Record) -> dict[str, object]:
        unchecked = check["status"] == "imputed" and not check["checked"]
        remarks = [*check["problems"], *["too few cells to check"] * unchecked]
        return {
            "sample": check["sample"],
            "status": "unchecked" if unchecked else check["status"],
            "cells": check["cells"],
            "recovery": mean_of(check["recovery"]),
            "pilot_recovery": mean_of(check["pilot_recovery"]),
            "trust": check["trust"] if is_sound(check) else None,
            "missing_values": sum(check["missing_values"].values()),
            "remarks": "; ".join(remarks),
        }

    rows = [{"sample": s, "status": "refused", "remarks": cause} for s, cause in failures.items()]
    table = pd.DataFrame([*rows, *map(row, checks)], dtype=object)
    return table.sort_values("status", key=lambda status: status == "imputed", kind="stable")
