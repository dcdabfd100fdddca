"""Grow a panel with its budget, so that a larger budget never gives a worse answer."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from leanplex.cells.sample import Array
from leanplex.progress import track
from leanplex.selection.aim import Aim
from leanplex.selection.problem import Chooser, Rules

ATTEMPTS = 3


def by_rounds(budgets: Collection[Rules], choose: Chooser, guide: Aim, judge: Aim) -> list[Array]:
    """A panel for each of the rising `budgets`, which holds the one before and loses no more.

    The `guide` says what to add, and the `judge` whether that did harm.
    """
    panels: list[Array] = []
    for budget in track(budgets, "Trying each number of rounds"):
        if not panels:
            panels.append(choose(budget, budget.largest))
            continue
        panel = grown(panels[-1], budget, choose, guide, judge)
        panels.append(min(panel, panels[-1], key=lambda each: judge.lost(each).sum()))
    return panels


def never_worse(
    panels: dict[int, Array], rules: Rules, choose: Chooser, aim: Aim
) -> dict[int, Array]:
    """The `panels` by size. One that loses more than the one before is grown from that instead."""
    checked: dict[int, Array] = {}
    for size, panel in track(panels.items(), "Comparing the sizes"):
        smaller = next(reversed(checked.values()), panel)
        if aim.lost(panel).sum() > aim.lost(smaller).sum():
            budget = replace(rules, channels=np.ones((1, len(panel)), bool), rounds=size)
            other = grown(smaller, budget, choose, aim, aim)
            panel = min(panel, other, key=lambda each: aim.lost(each).sum())
        checked[size] = panel
    return checked


def grown(smaller: Array, budget: Rules, choose: Chooser, guide: Aim, judge: Aim) -> Array:
    """The `smaller` panel filled up to the `budget`, if possible with nothing newly lost."""
    wanted, needed, tried = guide.wanted(smaller), np.zeros_like(smaller), []
    for _ in range(ATTEMPTS):
        rules = preferring(preferring(replace(budget, keep=smaller), needed), wanted)
        tried.append(panel := choose(rules, rules.largest))
        newly_lost = judge.lost(panel) & ~judge.lost(smaller)
        if not (further := judge.mend(panel, newly_lost) & ~needed).any():
            break
        needed |= further
    return min(reversed(tried), key=lambda each: judge.lost(each).sum())


def preferring(rules: Rules, markers: Array) -> Rules:
    """Rules under which these markers take their channels' free places before any other."""
    keep, withhold = rules.keep.copy(), rules.withhold.copy()
    for channel in rules.channels:
        waiting = channel & markers & ~keep & ~withhold
        if waiting.sum() > rules.rounds - (channel & keep).sum():
            withhold |= channel & ~waiting & ~keep
        else:
            keep |= waiting
    return replace(rules, keep=keep, withhold=withhold)
