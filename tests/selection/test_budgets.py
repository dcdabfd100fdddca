"""Growing a panel with its budget, under graders whose answers are planted."""

import numpy as np
import pandas as pd

from leanplex.selection import budgets
from leanplex.selection.aim import Aim
from leanplex.selection.problem import Rules

NAMES = np.array(list("ABCDEF"))
NONE = np.zeros(6, bool)
CHANNELS = np.array([np.arange(6) % 2 == channel for channel in (0, 1)])


def alphabetical(rules, size):
    return rules.fill(size, lambda _: -np.arange(6))


def aim(comes_back):
    def scores(panel):
        back = comes_back("".join(NAMES[panel]))
        return pd.DataFrame({"grade": ["fair" if m in back else "poor" for m in NAMES[~panel]]})

    return Aim(~NONE, scores)


def by_rounds(guide, judge):
    rules = [Rules(NONE, NONE, CHANNELS, rounds) for rounds in (1, 2)]
    return ["".join(NAMES[p]) for p in budgets.by_rounds(rules, alphabetical, guide, judge)]


def test_a_further_round_goes_to_markers_that_do_not_come_back():
    grader = aim(lambda panel: "C")
    assert by_rounds(grader, grader) == ["AB", "ABDE"]


def test_a_marker_that_a_further_round_would_lose_is_stained_in_it():
    assert by_rounds(aim(lambda panel: ""), aim(lambda panel: "F" * (panel == "AB"))) == [
        "AB",
        "ABCF",
    ]


def test_a_round_that_can_only_do_harm_is_left_empty():
    grader = aim(lambda panel: "CDEF" * (panel == "AB"))
    assert by_rounds(grader, grader) == ["AB", "AB"]


def test_a_size_that_loses_more_is_grown_from_the_one_before():
    panels = {1: NAMES == "F", 2: NAMES < "C", 3: NAMES > "C"}
    grader = aim(lambda panel: "BCD" * ("F" in panel))
    checked = budgets.never_worse(panels, Rules(NONE, NONE, CHANNELS[:0]), alphabetical, grader)
    assert ["".join(NAMES[panel]) for panel in checked.values()] == ["F", "AF", "DEF"]
