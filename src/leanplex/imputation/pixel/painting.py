"""Paint imputed values back into their cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from leanplex.cells.pixels import CellPixels
from leanplex.cells.sample import Array
from leanplex.cells.views import Views
from leanplex.imputation.base import Imputer
from leanplex.imputation.pixel.base import crop_index


@dataclass(frozen=True, eq=False)
class Painter:
    """`views`, `ids` and `values` have a row for each cell. Only pixels need the `views`."""

    imputer: Imputer
    views: Views | None
    ids: Array
    markers: Sequence[str]
    values: Array

    @cached_property
    def index(self) -> pd.Index[Any]:
        return pd.Index(self.ids)

    def __call__(self, cells: CellPixels) -> Array:
        """Markers x pixels. A cell's mean is its value, and the imputer says where that lies."""
        rows = self.index.get_indexer(pd.Index(cells.ids))
        values = self.values[rows]
        views = None if self.views is None else self.views.take(rows)
        if views is None or (patterns := self.imputer.stain_patterns(views, self.markers)) is None:
            return cells.to_pixels(values.T)
        return np.asarray(crop_index(views)["cache"][0].frame.paint(cells, values, patterns))
