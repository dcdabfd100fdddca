"""What a panel is for: to bring back the cell types if any are named, and else the markers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.selection.type_trial import TypeTrial

# A panel's cross-validated scores and grades: of the markers that it withholds, or of the types.
Scores = Callable[[Array], pd.DataFrame]


@dataclass(frozen=True, eq=False)
class Aim:
    """`allowed` marks the markers that may be stained."""

    allowed: Array
    marker_scores: Scores
    type_trial: TypeTrial | None = None
    type_scores: Scores | None = None

    def withheld(self, panel: Array) -> pd.DataFrame:
        none = pd.DataFrame(columns=["spearman", "grade", "same_slide_grade", "share_grade"])
        return none if panel.all() else self.marker_scores(panel)

    def lost(self, panel: Array) -> Array:
        """A mask over the types, or over the markers."""
        if self.type_trial and self.type_scores:
            return self.type_trial.lost_in(self.type_scores(panel))
        poor = np.zeros_like(panel)
        poor[~panel] = self.withheld(panel)["grade"] == "poor"
        return poor

    def mend(self, panel: Array, lost: Array) -> Array:
        """Further markers to stain, towards bringing back the `lost`."""
        if not lost.any():
            return np.zeros_like(panel)
        further = self.type_trial.helper(panel, lost) if self.type_trial else lost
        return np.asarray(further & self.allowed & ~panel)

    def wanted(self, panel: Array) -> Array:
        return self.mend(panel, self.lost(panel))
