"""scimap's phenotype workflow: a parent type, a type, and then a column for each marker."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import pandas as pd

from leanplex import names
from leanplex.errors import InputError, listed
from leanplex.evaluation.workflow import LIKELY, Condition, Rule, Workflow
from leanplex.io.sheets.base import Sheet, read_text
from leanplex.io.tables.delimited import Delimited

CONDITIONS = get_args(Condition)


def read_workflow(sheet: Sheet, markers: Sequence[str]) -> Workflow | None:
    """None for a sheet of another kind, such as one that lists cells."""
    given = isinstance(sheet, pd.DataFrame)
    header = sheet.columns if isinstance(sheet, pd.DataFrame) else Delimited(Path(sheet)).columns
    if "cellid" in {names.key(str(name)) for name in header}:
        return None
    rows = (
        sheet.astype(object).fillna("")
        if isinstance(sheet, pd.DataFrame)
        else read_text(Path(sheet), ())
    )
    texts = [[str(text).strip() for text in row] for row in rows.to_numpy()]
    if not any(text.lower() in CONDITIONS for row in texts for text in row[2:]):
        return None
    where, columns = "the given workflow" if given else sheet, list(map(str, rows.columns[2:]))
    used = [name for n, name in enumerate(columns, 2) if any(row[n] for row in texts)]
    if len(set(used)) < len(used):
        raise InputError(f"{where} has two columns for {max(used, key=used.count)}. Keep one.")
    spelling = dict(zip(used, names.require(used, markers, where), strict=True))
    rules = []
    for parent, name, *entries in texts:
        conditions = {spelling[m]: e.lower() for m, e in zip(columns, entries, strict=True) if e}
        if not (parent and name and conditions) or set(conditions.values()) - set(CONDITIONS):
            raise InputError(
                f"{where}: the row for {name or parent} holds {listed(filter(None, entries))!r}. "
                "Each row needs a parent, a type, and for at least one marker one of "
                f"{', '.join(CONDITIONS)}."
            )
        rules.append(
            Rule.model_validate({"parent": parent, "name": name, "conditions": conditions})
        )
    require_hierarchy(rules, where)
    return Workflow(rules=rules)


def require_hierarchy(rules: Sequence[Rule], where: object) -> None:
    """scimap passes over both of these mistakes, and the types in them then have no cells."""
    reached = {rules[0].parent}
    for parent in dict.fromkeys(rule.parent for rule in rules):
        children = [rule.name for rule in rules if rule.parent == parent]
        if parent.removeprefix(LIKELY) not in reached:
            raise InputError(
                f"{where}: no earlier row defines {parent}, the parent of {listed(children)}. "
                "Check its spelling, and list each parent before its subtypes."
            )
        if len(set(children)) < len(children):
            twice = max(children, key=children.count)
            raise InputError(f"{where} defines {twice} twice under {parent}. Keep one row.")
        reached |= set(children)
