"""Panels side by side: what each number of rounds buys, and the user's own candidates."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from leanplex.cells.channels import Channel
from leanplex.cells.sample import Array
from leanplex.selection.aim import Aim
from leanplex.selection.plan import rounds_needed


def joined(names: Sequence[str] | Array | pd.Index) -> str:
    return "; ".join(names)


def outcome(panel: Array, markers: Array, aim: Aim) -> dict[str, object]:
    scores = aim.withheld(panel)
    poor = scores["grade"] == "poor"
    row = {"score": scores["spearman"].mean(), "back": (~poor).sum(), "lost": poor.sum()}
    row |= {"markers_back": joined(poor.index[~poor]), "markers_lost": joined(poor.index[poor])}
    row["back_with_controls"] = joined(poor.index[poor & (scores["same_slide_grade"] != "poor")])
    if aim.type_scores:
        poor = aim.type_scores(panel)["grade"] == "poor"
        row |= {"types_back": joined(poor.index[~poor]), "types_lost": joined(poor.index[poor])}
    return {"size": panel.sum(), **row, "panel": joined(markers[panel])}


def rounds_table(
    panels: Mapping[int, Array], chosen: int | None, markers: Array, aim: Aim
) -> pd.DataFrame:
    """Each of the `panels` holds the one before."""
    rows, before = [], np.zeros(len(markers), bool)
    for rounds, panel in panels.items():
        row = {"rounds": rounds, "add": joined(markers[panel & ~before])}
        rows.append(row | outcome(panel, markers, aim) | {"chosen": rounds == chosen})
        before = panel
    return pd.DataFrame(rows, columns=list(rows[0]) if rows else ["rounds"])


def candidates_table(
    panels: Sequence[Array], channels: Sequence[Channel], markers: Array, aim: Aim
) -> pd.DataFrame:
    rows = [
        {"candidate": number, "rounds": rounds_needed(list(compress(channels, panel)))}
        | outcome(panel, markers, aim)
        for number, panel in enumerate(panels, 1)
    ]
    return pd.DataFrame(rows)


def candidate_grades(panels: Sequence[Array], markers: Array, aim: Aim) -> pd.DataFrame:
    """A row for each type and marker. A type's score is its F1."""

    def grades(panel: Array) -> pd.DataFrame:
        scores = aim.withheld(panel).reindex(markers).rename(columns={"spearman": "score"})
        kinds = {"marker": scores.assign(grade=np.where(panel, "stained", scores["grade"]))}
        if aim.type_scores:
            kinds = {"cell_type": aim.type_scores(panel).rename(columns={"f1": "score"}), **kinds}
        return pd.concat(kinds, names=["kind", "name"])[["grade", "score", "share_grade"]]

    sides = [grades(panel).add_prefix(f"panel_{n}_") for n, panel in enumerate(panels, 1)]
    return pd.concat(sides, axis=1).reset_index()
