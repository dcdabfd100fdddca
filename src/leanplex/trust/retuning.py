"""Move a trained classifier towards a few new labels, as far as they bear it out."""

import numpy as np
from scipy.special import expit, logsumexp

from leanplex.cells.ranks import filled
from leanplex.cells.sample import Array
from leanplex.imputation.table import network
from leanplex.trust.classifier import Link, Weights, exclusive

# How far each may change, as standard deviations: a class's confidence, its bias, and a slope.
CONFIDENCE, BIAS, SLOPE = 0.3, 2.0, 0.3
STEPS = 150


def retuned(weights: Weights, inputs: Array, labels: Array, link: Link = expit) -> Weights:
    """Only the last layer moves, by a logistic regression. `labels` are 1, 0 or NaN."""
    from scipy.optimize import minimize  # slow to load

    outputs, cells = network.outputs(weights, inputs), np.arange(len(inputs))
    # The members take turns, so that their mean chance comes out right.
    logits, known = outputs[cells % len(outputs), cells], ~np.isnan(labels)
    terms = np.column_stack([np.full(len(inputs), BIAS), SLOPE * inputs])

    def cost(flat: Array) -> tuple[float, Array]:
        change = flat.reshape(-1, labels.shape[1])
        moved = logits * (1 + CONFIDENCE * change[0]) + terms @ change[1:]
        whole = logsumexp(moved, axis=1)[:, None] * labels if link is exclusive else None
        losses = (np.logaddexp(0, moved) if whole is None else whole) - labels * moved
        errors = filled(link(moved) - labels)
        slopes = np.vstack([CONFIDENCE * (errors * logits).sum(axis=0), terms.T @ errors])
        return float(losses[known].sum() + flat @ flat / 2), slopes.ravel() + flat

    start = np.zeros((1 + terms.shape[1]) * labels.shape[1])
    found = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x
    confidence, bias, *slopes = found.reshape(-1, labels.shape[1])
    confidence = 1 + CONFIDENCE * confidence
    moved = {
        "output": weights["output"] * confidence,
        "output_bias": weights["output_bias"] * confidence + BIAS * bias,
        "skip": weights["skip"] * confidence + SLOPE * np.array(slopes),
    }
    grid = network.WEIGHT_GRID
    return {**weights, **{n: network.on_grid(w.astype(np.float32), grid) for n, w in moved.items()}}
