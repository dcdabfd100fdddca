"""`phenotype compare`: how far two sets of labels agree."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.errors import InputError, listed
from leanplex.io.output.folder import output_folder
from leanplex.io.sheets.annotations import read_cell_types
from leanplex.io.sheets.base import Sheet, write_summary
from leanplex.phenotype.answers import excluded_by, rest_name
from leanplex.phenotype.classifier import REST

FILES = ("agreement.csv", "confusion.csv")


@dataclass(frozen=True, eq=False)
class Agreement:
    """`types` scores each type against the rest; `kappa` is over all types together."""

    types: pd.DataFrame
    confusion: pd.DataFrame
    kappa: float
    notes: list[str]


def compare(
    reference: Sheet,
    other: Sheet,
    out: Path | str | None = None,
    *,
    cell_type: str | None = None,
    overwrite: bool = False,
) -> Agreement:
    """Score `other` against `reference`, on the cells to which both give a type."""
    sheets = [read_cell_types(sheet) for sheet in (reference, other)]
    where = " and ".join(sheet.attrs["name"] for sheet in sheets)
    keys = ["sample", "CellID"]
    if not all("sample" in sheet for sheet in sheets):
        if any("sample" in sheet and sheet["sample"].nunique() > 1 for sheet in sheets):
            raise InputError(
                f"Of {where}, one has several samples and one no sample column. Add it."
            )
        keys = ["CellID"]
    left, right = (sheet[[*keys, "cell_type"]] for sheet in sheets)
    both = left.merge(right, on=keys)
    if both.empty:
        raise InputError(f"{where} have no cell in common. Check their sample and CellID columns.")
    truth, calls = both["cell_type_x"], both["cell_type_y"]
    notes = [f"Compared {len(both):,} cells."]
    for sheet in sheets:
        if extra := len(sheet) - len(both):
            notes.append(f"Left out: {extra:,} cells with a type only in {sheet.attrs['name']}.")

    vocabularies = [set(sheet["cell_type"].unique()) for sheet in sheets]
    if cell_type is not None and cell_type not in set.union(*vocabularies):
        raise InputError(f"{where} have no type {cell_type}. Check --type.")
    singled = [cell_type] if cell_type is not None else singled_out(vocabularies)
    if singled:
        truth, calls = (
            side.where(side.isin(singled), rest_name(singled)) for side in (truth, calls)
        )
    spoken = [{*names, *singled_out([names])} for names in vocabularies]
    if not set.intersection(*spoken, *([set(singled)] if singled else [])):
        raise InputError(
            f"{where} share no type: one has {listed(sorted(vocabularies[0]))}, the other "
            f"{listed(sorted(vocabularies[1]))}. Give the types the same names."
        )
    names = sorted({*truth.unique(), *calls.unique(), *singled})
    rows, columns = (pd.Categorical(side, names).codes.astype(int) for side in (truth, calls))
    pairs = np.bincount(rows * len(names) + columns, minlength=len(names) ** 2)
    confusion = pd.DataFrame(pairs.reshape(len(names), -1), names, names)
    confusion = confusion.rename_axis(index="reference", columns=None)
    counts = confusion.to_numpy()
    types = pd.DataFrame(scores(counts, row, name) for row, name in enumerate(names))
    types = types[types["cell_type"].isin(singled or names)].reset_index(drop=True)
    result = Agreement(types, confusion, kappa(counts), notes)
    inputs, settings = [reference, other], {"type": cell_type}
    with output_folder(
        out,
        "phenotype compare",
        writes=FILES,
        inputs=inputs,
        settings=settings,
        overwrite=overwrite,
    ) as folder:
        if folder:
            overall = pd.DataFrame([{"cell_type": "all types", "kappa": result.kappa}])
            overall["reference_cells"] = overall["other_cells"] = len(both)
            write_summary(pd.concat([types, overall]), folder / "agreement.csv")
            write_summary(confusion.reset_index(allow_duplicates=True), folder / "confusion.csv")
    return result


def singled_out(vocabularies: list[set[str]]) -> list[str]:
    """The types of a file that tells them from "not" them, and names nothing else."""
    for names in sorted(vocabularies, key=len):
        for rest in sorted(name for name in names if name.startswith(REST)):
            for types in excluded_by(rest):
                if names <= {*types, rest}:
                    return types
    return []


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def kappa(confusion: Array) -> float:
    """Cohen's. NaN if both sides give every cell the same one type."""
    shares = confusion / confusion.sum()
    by_chance = shares.sum(axis=0) @ shares.sum(axis=1)
    return ratio(shares.trace() - by_chance, 1 - by_chance)


def scores(confusion: Array, row: int, name: str) -> dict[str, object]:
    hits = confusion[row, row]
    missed, false = confusion[row].sum() - hits, confusion[:, row].sum() - hits
    neither = confusion.sum() - hits - missed - false
    return {
        "cell_type": name,
        "reference_cells": hits + missed,
        "other_cells": hits + false,
        "sensitivity": ratio(hits, hits + missed),
        "specificity": ratio(neither, neither + false),
        "ppv": ratio(hits, hits + false),
        "npv": ratio(neither, neither + missed),
        "f1": ratio(2 * hits, 2 * hits + missed + false),
        "kappa": kappa(np.array([[hits, missed], [false, neither]])),
    }
