"""Lay a panel out in rounds."""

from collections.abc import Sequence

import pandas as pd

from leanplex.cells.channels import Channel
from leanplex.trust.planning import rounds_for


def rounds_needed(panel: Sequence[Channel]) -> int:
    if len(plan := staining_plan(panel)):
        return int(plan["round"].max())
    return rounds_for(sum(channel.kind != "nuclear" for channel in panel))


def staining_plan(panel: Sequence[Channel]) -> pd.DataFrame:
    """Round by channel. Each channel takes its antibodies in the pilot's order."""
    columns = ["round", "channel", "marker_name", "pilot_round"]
    nuclear = next((channel for channel in panel if channel.kind == "nuclear"), None)
    antibodies = sorted((c for c in panel if c != nuclear), key=lambda c: c.round or 0)
    if any(channel.filter is None for channel in panel):
        return pd.DataFrame(columns=columns)
    plan = pd.DataFrame([(0, c.filter, c.name, c.round) for c in antibodies], columns=columns)
    plan["round"] = plan.groupby("channel").cumcount() + 1
    rows = list(plan.itertuples(index=False, name=None))
    if nuclear:
        free = set(range(1, max(plan["round"], default=1) + 1))
        free -= set(plan["round"][plan["channel"] == nuclear.filter])
        rows += [(turn, nuclear.filter, nuclear.name, nuclear.round) for turn in free or [0]]
    order = list(dict.fromkeys(c.filter for c in [*([nuclear] if nuclear else []), *panel]))
    if all(str(name).isdecimal() for name in order):
        order.sort(key=lambda name: int(str(name)))
    rows.sort(key=lambda row: (row[0], order.index(row[1])))
    plan = pd.DataFrame(rows, columns=columns)
    return plan.assign(round=plan["round"] - plan["round"].min() + 1)
