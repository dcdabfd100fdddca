"""Proven optima of panel problems, by mixed-integer programming with HiGHS."""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from leanplex.cells.sample import Array
from leanplex.selection.problem import Rules


def solve(rules: Rules, size: int, gains: Array, limits: sparse.sparray, bounds: Array) -> Array:
    """Maximise `gains` @ v subject to `limits` @ v <= `bounds`.

    v is the panel's mask, followed by helper variables between 0 and 1.
    """
    markers = len(rules.keep)
    helpers = len(gains) - markers

    def on_panel(rows: Array) -> Array:
        return np.pad(rows.astype(float), [(0, 0), (0, helpers)])

    result = milp(
        -gains,
        integrality=np.r_[np.ones(markers), np.zeros(helpers)],
        bounds=Bounds(
            np.r_[rules.keep, np.zeros(helpers)], np.r_[~rules.withhold, np.ones(helpers)]
        ),
        constraints=[
            LinearConstraint(limits, ub=bounds),
            LinearConstraint(on_panel(np.ones((1, markers))), size, size),
            LinearConstraint(on_panel(rules.channels), ub=rules.rounds),
        ],
        options={"mip_rel_gap": 0},
    )
    if not result.success:
        raise RuntimeError(f"The panel search failed: {result.message}")
    return np.asarray(result.x[:markers] > 0.5)


def picker(indices: Array, width: int) -> sparse.csr_array:
    """A matrix whose row r is 1 at `indices[r]`."""
    return sparse.eye_array(width, format="csr")[indices]
