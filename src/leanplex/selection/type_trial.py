"""Try any panel for the cell types, with networks that were trained once for all panels."""

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.selection.memo import remembered
from leanplex.selection.recognition import Recognition
from leanplex.trust.type_validation import TypedPilot, TypeValidation

CELLS = 24_000
MOST_HIDDEN = 0.9
MOST_RESCUERS = 3
# A type needs a stain if it loses this much of its worth without it.
NEED = 0.15
GRADES = ["grade", "same_slide_grade", "share_grade"]


class TypeTrial:
    """`allowed` marks the markers that may be stained."""

    def __init__(self, pilot: TypedPilot, allowed: Array) -> None:
        def hide(cells: int, stains: int, rng: np.random.Generator) -> Array:
            return rng.random((cells, stains)) < MOST_HIDDEN * rng.random((cells, 1))

        self.pilot, self.allowed = pilot, allowed
        self.networks = pilot.networks(pilot.markers, hide, CELLS)
        self.recognition = Recognition(self.networks)
        self.scores = remembered(self.measure)

    def measure(self, panel: Array) -> pd.DataFrame:
        """Each type's cross-validated scores and grades."""
        return TypeValidation.hiding(self.pilot, self.networks, ~panel).scores

    def lost_in(self, scores: pd.DataFrame) -> Array:
        """The types with a poor grade that staining all markers would mend.

        Share grades are noisy, so one counts only where all markers make it good.
        """
        best = self.scores(self.allowed)
        within_reach = np.column_stack([best[GRADES[:2]] != "poor", best["share_grade"] == "good"])
        return np.asarray(((scores[GRADES].to_numpy() == "poor") & within_reach).any(axis=1))

    def lost(self, panel: Array) -> Array:
        return self.lost_in(self.scores(panel))

    def helper(self, panel: Array, types: Array) -> Array:
        """The one further marker that does most for these types, if any is left."""
        worth, free = self.recognition.additions(panel)[:, types].sum(axis=1), self.allowed & ~panel
        return np.asarray(free & (np.arange(len(panel)) == np.where(free, worth, -np.inf).argmax()))

    def needing(self, panel: Array, marker: int) -> list[str]:
        """The types that suffer without one of the panel's markers, the worst hit first."""
        rest = panel & (np.arange(len(panel)) != marker)
        if not rest.any():
            return []
        worth = self.recognition.additions(rest)
        loss = worth[marker] - worth[rest.argmax()]
        return [self.pilot.names[kind] for kind in np.argsort(-loss)[: (loss > NEED).sum()]]

    def rescuers(self, panel: Array, kind: int) -> list[str]:
        """The fewest markers found that bring one lost type back, or none if a few do not."""
        added, singly = np.zeros_like(panel), np.eye(len(panel), dtype=bool)
        for _ in range(MOST_RESCUERS):
            added |= self.helper(panel | added, np.array([kind]))
            if not self.lost(panel | added)[kind]:
                for marker in singly[added]:
                    if (rest := added & ~marker).any() and not self.lost(panel | rest)[kind]:
                        added = rest
                return list(np.array(self.pilot.markers, dtype=object)[added])
        return []
