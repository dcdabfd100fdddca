"""Scores and grades of called cell types. Types are codes, and -1 stands for none."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.evaluation.grades import FEWEST_POSITIVES, GRADES, Allowance
from leanplex.evaluation.scores import ratio

# With types for fewer of a sample's cells than this, their shares are not the sample's.
MOSTLY_TYPED = 0.8
# On a new slide, wrong calls rose up to so many times for each right one, for four types in five
# between two public CyCIF slides.
ERROR_GROWTH = 5


def confusion(true: Array, called: Array, types: int, weights: Array | None = None) -> Array:
    """Cells by true type and called type, among those that have both."""
    both = (true >= 0) & (called >= 0)
    pairs = true[both].astype(np.intp) * types + called[both]
    return np.bincount(pairs, None if weights is None else weights[both], types**2).reshape(
        types, types
    )


def type_shares(codes: Array, types: int) -> Array:
    """Of the first so many types, among the cells that have any. NaN where none has."""
    counts = np.bincount(codes[codes >= 0], minlength=types)
    return ratio(counts[:types], np.full(types, counts.sum()))


def mostly_typed(codes: Array | None) -> bool:
    return codes is not None and bool((codes >= 0).sum() >= MOSTLY_TYPED * len(codes))


def type_f1(confused: Array) -> Array:
    return ratio(2 * confused.diagonal(), confused.sum(axis=0) + confused.sum(axis=1))


def type_grades(f1: Array, cells: Array) -> Array:
    """A type is graded by its F1 alone, as a marker that is mostly zero is."""
    reached = [(f1 >= least) & (cells.round() >= FEWEST_POSITIVES) for _, least in GRADES.values()]
    return np.select(reached, list(GRADES), "poor")


def type_scores(confused: Array, names: Sequence[str]) -> pd.DataFrame:
    """`taken_for` is the type that most of a type's missed cells are called."""
    cells, f1, missed = confused.sum(axis=1), type_f1(confused), confused.copy()
    np.fill_diagonal(missed, 0)
    taken_for = np.where(missed.any(axis=1), np.array(names, object)[missed.argmax(axis=1)], "")
    columns = {
        "cells": cells.round().astype(int),
        "f1": f1,
        "grade": type_grades(f1, cells),
        "taken_for": taken_for,
    }
    return pd.DataFrame(columns, pd.Index(list(names), name="cell_type", dtype=object))


def promised_types(confusions: Array, names: Sequence[str], allowance: Allowance) -> pd.DataFrame:
    """Grades by what is left of held-out scores after the allowance.

    `confusions` is versions x held-out units: the pilot as it is, then on any simulated slides.
    """
    as_it_is, whole = confusions[0], confusions[0].sum(axis=0)
    scores = type_scores(whole, names)
    shifted = type_f1(confusions[1:].sum(axis=(0, 1)))
    margin = allowance.margin(np.array([type_f1(whole - unit) for unit in as_it_is]))
    low = (scores["f1"].to_numpy() - margin).clip(0)
    unshifted = type_grades(low, cells := whole.sum(axis=1))
    if allowance.shifted.any():
        low = np.fmin(low / (low + ERROR_GROWTH * (1 - low)), (shifted - margin).clip(0))
    return scores.assign(f1_low=low, grade=type_grades(low, cells), same_slide_grade=unshifted)
