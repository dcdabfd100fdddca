"""`subspace`: stain the markers that express the others, and not one another."""

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from leanplex.cells.ranks import correlation_matrix
from leanplex.cells.sample import Array
from leanplex.cells.scaling import Scale
from leanplex.selection.exact import picker, solve
from leanplex.selection.problem import Chooser, Evidence, Rules

PENALTY = 0.05
SMALLEST = 0.05


def self_expression(evidence: Evidence) -> Array:
    """Row w holds the non-negative lasso of marker w on the others."""
    gram = correlation_matrix(Scale.fit(evidence.excerpts).to_levels(evidence.pooled))
    gram += 1e-6 * np.eye(len(gram))
    expression = np.zeros_like(gram)
    for marker, others in enumerate(~np.eye(len(gram), dtype=bool)):
        # With no negative weights the penalty is linear, and folds into least squares.
        root = cholesky(gram[others][:, others])
        target = solve_triangular(root, gram[marker, others] - PENALTY, trans="T")
        expression[marker, others] = nnls(root, target)[0]
    return np.where(expression < SMALLEST, 0, expression)


def subspace(evidence: Evidence) -> Chooser:
    """Maximise mean C[withheld, panel] - mean C[panel, panel], with a helper for each link."""
    expression = evidence.weights[:, None] * self_expression(evidence)
    count = len(expression)
    links = np.triu(expression + expression.T)
    first, second = np.nonzero(links)
    limits = sparse.hstack(
        [picker(first, count) + picker(second, count), -sparse.eye_array(len(first))]
    )

    def choose(rules: Rules, size: int) -> Array:
        # The objective times size x withheld; a link inside the panel is lost to both terms.
        gains = np.r_[expression.sum(axis=0), -links[first, second] * count / size]
        return solve(rules, size, gains, limits, np.ones(len(first)))

    return choose
