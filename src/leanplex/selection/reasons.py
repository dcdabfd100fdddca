"""Why each marker of a panel was picked, and how much hangs on that pick."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array, Cells
from leanplex.progress import track
from leanplex.selection.greedy import replacements
from leanplex.selection.objectives import objective, recovered
from leanplex.selection.problem import Evidence, Method, Rules

RESAMPLES = 20
RESAMPLE_CELLS = 10_000
NOTICEABLE = 0.02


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


def reasons(evidence: Evidence, rules: Rules, panel: Array) -> pd.DataFrame:
    """For each stained marker, what suffers without it, and the best marker to take its place."""
    markers = np.array(evidence.samples[0].markers, dtype=object)
    additions, with_all = objective(evidence), recovered(evidence.within_samples, panel)
    unkept = replace(rules, keep=np.zeros_like(panel))
    rows = {}
    for marker in np.flatnonzero(panel).tolist():
        others = panel & (markers != markers[marker])
        loss = np.where(panel, 0, with_all - recovered(evidence.within_samples, others))
        worth = np.where(panel, -np.inf, replacements(panel, marker, unkept, additions))
        rows[markers[marker]] = {
            "predicts": "; ".join(markers[np.argsort(-loss)[: min(5, (loss > NOTICEABLE).sum())]]),
            "substitute": markers[worth.argmax()] if np.isfinite(worth.max()) else "",
        }
    return pd.DataFrame.from_dict(rows, orient="index")
