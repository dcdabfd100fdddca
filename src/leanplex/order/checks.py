"""Which markers take part, what is refused, and what a reader of the order must be told."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from leanplex import names
from leanplex.errors import InputError, listed
from leanplex.limits import MOST_MARKERS
from leanplex.order.scores import Scores

FEWEST_REFERENCES, FEWEST_TESTS = 1, 3
FEWEST_SAMPLES, ADVISED_SAMPLES = 5, 150
SAME_CORRELATION = 1e-9


def choose_markers(
    read: Scores, reference: Sequence[str], test: Sequence[str], ignore: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """The references, the tests, and a note on constant markers that nobody asked for."""
    references, tests, ignored = (
        [names.require([name], read.columns, read.name)[0] for name in given]
        for given in (reference, test, ignore)
    )
    if unusable := [m for m in references + tests if m not in read.table or m in ignored]:
        raise InputError(
            f"{read.name}: {listed(unusable)} is constant, ignored or not a marker. Leave it out."
        )
    others = [] if tests else [m for m in read.table.columns if m not in references + ignored]
    constant = [marker for marker in others if read.table[marker].nunique() < 2]
    tests = tests or [marker for marker in others if marker not in constant]
    check_partition(references, tests, read.name)
    if len(references + tests) > MOST_MARKERS:
        raise InputError(f"{read.name} has over {MOST_MARKERS} markers. Choose some with --test.")
    note = f"{listed(constant)}: left out: constant, so it has no correlation."
    return references, tests, [note] if constant else []


def check_partition(references: Sequence[str], tests: Sequence[str], where: str) -> None:
    both = [*references, *tests]
    if twice := sorted({name for name in both if both.count(name) > 1}):
        raise InputError(
            f"{where}: {listed(twice)} is given twice. Name it once, as a reference or a test."
        )
    if len(references) < FEWEST_REFERENCES or len(tests) < FEWEST_TESTS:
        raise InputError(
            f"{where}: too few markers, with {len(references)} references and {len(tests)} tests. "
            f"Give at least {FEWEST_REFERENCES} and {FEWEST_TESTS}: any two points fit a line."
        )


def require_variation(table: pd.DataFrame, where: str, per: str) -> None:
    if len(table) < FEWEST_SAMPLES:
        raise InputError(
            f"{where}: too few samples, with {len(table)} (one for each {per}). Correlations need "
            f"at least {FEWEST_SAMPLES}. A table with CellID or cell positions is one sample."
        )
    # A mean of equal numbers can differ from them by rounding.
    constant = table.max() - table.min() <= 1e-12 * table.abs().max()
    if constant.any():
        raise InputError(
            f"{where}: {listed(table.columns[constant])} is constant over the samples, so it has "
            "no correlation. Leave it out."
        )


def tie_notes(matrix: pd.DataFrame, where: str) -> list[str]:
    values = matrix.to_numpy()
    same = np.abs(values[:, None] - values).max(axis=2) < SAME_CORRELATION
    if same.all():
        raise InputError(
            f"{where}: all tests correlate alike with the references, so every order ties. "
            "Check for copied columns."
        )
    tied = dict.fromkeys(listed(matrix.index[row]) for row in same if row.sum() > 1)
    return [f"{group} have the same correlations, so their order is arbitrary." for group in tied]


def sample_notes(samples: int, asked: int, usable: int) -> list[str]:
    notes = []
    if samples < ADVISED_SAMPLES:
        notes.append(
            f"There are {samples} samples, and the method's authors advise {ADVISED_SAMPLES} or "
            "more. Read each position with its interval."
        )
    if usable < asked:
        notes.append(
            f"{asked - usable} of {asked} bootstrap draws made a marker constant and were left "
            "out, so the intervals are too narrow: that marker rests on very few samples."
        )
    return notes
