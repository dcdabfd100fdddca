"""Recognise a model's own output in a table that has lost its record of what is imputed."""

from collections.abc import Sequence

import numpy as np

from leanplex.cells.ranks import spearman
from leanplex.cells.sample import Array, Cells, spaced_rows
from leanplex.errors import InputError, listed
from leanplex.trust.model import Model

CELLS = 2000
# With fewer different values, a stain could follow its prediction by chance.
FEWEST_VALUES = 20
# The model's own columns follow it at least this well, and ten times closer than stains did.
LEAST_SPEARMAN, CLOSER = 0.985, 10
# One stain may do that well in one sample, so a lone column must be all but a copy.
LONE_SPEARMAN = 0.999


def own_output(model: Model, cells: Cells, markers: Sequence[str]) -> list[str]:
    """Those withheld `markers` whose columns in `cells` follow the model as no stain does.

    Only the order of cells counts, so rounding or rescaling hides nothing.
    """
    if not markers or len(cells) < FEWEST_VALUES:
        return []
    rows = spaced_rows(len(cells), CELLS)
    predicted = model.imputer.estimate(model.imputer.view(cells, rows), markers).order
    scores = {marker.name: marker.score or 0 for marker in model.description.markers}
    columns = cells.take(rows).values(markers)
    found = dict(zip(markers, map(agreement, columns.T, predicted.T, strict=True), strict=True))
    own = [m for m in markers if found[m] > max(LEAST_SPEARMAN, 1 - (1 - scores[m]) / CLOSER)]
    return own if len(own) > 1 else [marker for marker in own if found[marker] > LONE_SPEARMAN]


def agreement(column: Array, order: Array) -> float:
    """Spearman among the cells above the column's floor, where imputed values have no ties."""
    above = column > np.fmin.reduce(column)
    if len(np.unique(column[above])) < FEWEST_VALUES:
        return 0
    return float(spearman(column[above, None], order[above, None])[0])


def require_stained(model: Model, cells: Cells, markers: Sequence[str]) -> None:
    """Refuse to take the model's own output for stains. `cells` holds its panel and `markers`."""
    if own := own_output(model, cells, markers):
        raise InputError(
            f"Sample {cells.sample} already has {listed(own)} imputed by this model, although "
            "nothing beside its table says so. Imputed columns do not count as stains. "
            "Use the original table."
        )
