"""Settle the panel's size, by trying the method's choice at each."""

from dataclasses import replace

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.progress import track
from leanplex.selection.aim import Aim
from leanplex.selection.problem import Chooser, Rules
from leanplex.selection.request import Request

# Up to so many markers every size is tried. With more, so many sizes are, ever further apart.
FEW_MARKERS, SPACED_SIZES = 64, 16
STARTS = 3


def without_rounds(rules: Rules) -> Rules:
    return replace(rules, channels=rules.channels[:0])


def panels_by_size(choose: Chooser, rules: Rules, asked: int | None) -> dict[int, Array]:
    """The method's panels that leave a marker to withhold, the `asked` size among them."""
    rules = without_rounds(rules)
    sizes = list(range(max(int(rules.keep.sum()), 1), min(rules.largest, len(rules.keep) - 1) + 1))
    if len(sizes) > FEW_MARKERS:
        spaced = np.geomspace(sizes[0], sizes[-1], SPACED_SIZES).round()
        sizes = [size for size in sizes if size in spaced or size == asked]
    return {size: choose(rules, size) for size in track(sizes, "Choosing a panel of each size")}


def settle(request: Request, rules: Rules, panels: dict[int, Array], aim: Aim) -> Array:
    if request.size:
        return panels.get(request.size, aim.allowed)
    if request.target:
        return smallest_reaching(request.target, panels, aim)
    return smallest_with_none_lost(rules, panels, aim)


def smallest_reaching(target: float, panels: dict[int, Array], aim: Aim) -> Array:
    best = 0.0
    for panel in panels.values():
        best = max(best, aim.marker_scores(panel)["spearman"].mean())
        if best >= target:
            return panel
    raise InputError(
        f"No panel reaches --target {target}: the best mean Spearman is {best:.2f}. Lower the "
        "target, or leave hard markers out with --ignore."
    )


def smallest_with_none_lost(rules: Rules, panels: dict[int, Array], aim: Aim) -> Array:
    """Mend the most promising panels by staining more, then prune the smallest."""

    def mended(panel: Array) -> Array:
        while (further := aim.wanted(panel)).any():
            panel = panel | further
        return panel

    if aim.type_trial:
        # The method weighs every type, so a panel grown for the lost ones alone can be smaller.
        sound = next((panel for panel in panels.values() if not aim.lost(panel).any()), aim.allowed)
        starts = [sound, next(iter(panels.values()), rules.keep)]
        return min((pruned(mended(panel), rules, aim) for panel in starts), key=np.sum)
    starts = sorted([*panels.values(), aim.allowed], key=lambda p: p.sum() + aim.lost(p).sum())
    return pruned(min(map(mended, starts[:STARTS]), key=np.sum), rules, aim)


def pruned(panel: Array, rules: Rules, aim: Aim) -> Array:
    """Without the markers whose going loses nothing."""
    for marker in track(np.flatnonzero(panel & ~rules.keep), "Pruning the panel"):
        smaller = panel & (np.arange(len(panel)) != marker)
        if smaller.any() and not (aim.lost(smaller) & ~aim.lost(panel)).any():
            panel = smaller
    return panel
