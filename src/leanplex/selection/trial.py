"""Try any panel on tuning samples, with one imputer that was trained for all panels."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from leanplex.cells.sample import Array
from leanplex.evaluation.grades import Allowance, promised
from leanplex.evaluation.scores import Comparison, gates_of, within_samples
from leanplex.evaluation.splits import Split
from leanplex.imputation.base import Imputer
from leanplex.imputation.spread import Spread
from leanplex.progress import track

CELLS = 6000
# A network on pixels is far slower.
CROPS = 1500


class Trial:
    """`gates` are the pilot's, for all markers."""

    def __init__(self, imputer: Imputer, split: Split, gates: Array, allowance: Allowance) -> None:
        self.imputer, self.calls, self.allowance = imputer, gates, allowance
        self.markers = np.array(imputer.markers, dtype=object)
        most = CROPS if imputer.needs_pixels else CELLS
        self.seen_views, self.seen_truths = imputer.excerpts(split.rest, most // 2)
        self.views, self.truths = imputer.excerpts(split.held_out, most)
        self.gates = [gates_of(cells, imputer.markers) for cells in split.held_out]
        self.tried: dict[bytes, pd.DataFrame] = {}

    def spearman(self, panel: Array) -> float:
        """The mean over withheld markers, without the cost of gating them."""
        withheld = list(self.markers[~panel])
        orders = [self.imputer.estimate(v.showing(panel), withheld).order for v in self.views]
        return float(pd.Series(within_samples([t[:, ~panel] for t in self.truths], orders)).mean())

    def scores(self, panel: Array) -> pd.DataFrame:
        """Scores and grades of the withheld markers."""
        if panel.tobytes() not in self.tried:
            self.tried[panel.tobytes()] = self.measure(panel)
        return self.tried[panel.tobytes()]

    def each[Result](
        self, attempt: Callable[[Array], Result], panels: Collection[Array], task: str
    ) -> list[Result]:
        return self.imputer.each(attempt, track(panels, task))

    def poor(self, panel: Array) -> Array:
        poor = np.zeros_like(panel)
        if not panel.all():
            poor[~panel] = self.scores(panel)["grade"] == "poor"
        return poor

    def measure(self, panel: Array) -> pd.DataFrame:
        withheld = list(self.markers[~panel])
        scale = self.imputer.scale_of(withheld)
        levels = [self.imputer.estimate(v.showing(panel), withheld).level for v in self.seen_views]
        spread = Spread.fit(levels, [truth[:, ~panel] for truth in self.seen_truths], scale)
        samples = [
            Comparison(
                truth[:, ~panel],
                spread.columns(*self.imputer.estimate(views.showing(panel), withheld), scale),
                gates[~panel],
                self.calls[~panel],
            )
            for views, truth, gates in zip(self.views, self.truths, self.gates, strict=True)
        ]
        return promised(samples, withheld, self.allowance.of(~panel))
