"""Why each marker of a panel was picked, and how much hangs on that pick."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.progress import track
from leanplex.selection.aim import Aim
from leanplex.selection.objectives import recovered
from leanplex.selection.problem import Evidence, Method, Rules
from leanplex.threads import in_parallel

RESAMPLES = 20
RESAMPLE_CELLS = 10_000
NOTICEABLE = 0.02
# A substitute follows the stain with this correlation, and costs no marker more than so much.
ALIKE, SLIGHT_FALL = 0.5, 0.1
TRIED_SUBSTITUTES = 2


def stability(
    method: Method, evidence: Evidence, units: Sequence[Sequence[Cells]], rules: Rules, size: int
) -> Array:
    """How often the method picks each marker when `units` are drawn with replacement."""
    rng = np.random.default_rng(evidence.seed)
    picks = []
    for turn in track(range(RESAMPLES), "Resampling the choice"):
        drawn = [
            cells for unit in rng.integers(len(units), size=len(units)) for cells in units[unit]
        ]
        again = replace(
            evidence,
            samples=drawn,
            seed=evidence.seed + turn + 1,
            cells=RESAMPLE_CELLS,
            types=evidence.types and evidence.types.resampled(rng),
        )
        picks.append(method(again)(rules, size))
    return np.asarray(np.mean(picks, axis=0))


def reasons(
    evidence: Evidence, rules: Rules, panel: Array, aim: Aim, replaceable: Array
) -> pd.DataFrame:
    """For each stained marker, what suffers without it, and what could take its place."""
    markers = np.array(evidence.samples[0].markers, dtype=object)
    correlations = evidence.within_samples
    with_all = recovered(correlations, panel)

    def reason(marker: int) -> dict[str, str]:
        others = panel & (markers != markers[marker])
        loss = np.where(panel, 0, with_all - recovered(correlations, others))
        needing = markers[np.argsort(-loss)[: min(5, (loss > NOTICEABLE).sum())]]
        free = rules.open_to(others) & ~panel & replaceable[marker]
        likeness = np.where(free, np.abs(correlations[marker]), 0)
        alike = np.argsort(-likeness)[: min(TRIED_SUBSTITUTES, (likeness > ALIKE).sum())]
        swaps = {name: others | (markers == name) for name in markers[alike]}
        sound = (name for name, swapped in swaps.items() if as_good(swapped, panel, needing, aim))
        return {"predicts": "; ".join(needing), "substitute": next(sound, "")}

    stains = track(np.flatnonzero(panel).tolist(), "Trying substitutes")
    return pd.DataFrame(in_parallel(reason, stains), markers[panel])


def as_good(swapped: Array, panel: Array, markers: Array, aim: Aim) -> bool:
    """Whether a swap loses nothing in cross-validation, and the `markers` come back as well."""
    before, after = (aim.withheld(each)["spearman"].reindex(markers) for each in (panel, swapped))
    fall = before - after
    return not ((aim.lost(swapped) & ~aim.lost(panel)).any() or (fall > SLIGHT_FALL).any())
