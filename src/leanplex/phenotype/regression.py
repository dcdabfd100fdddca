"""Sparse softmax regression, and what one more label would teach it.

Weights are outputs by features, with the constant last. Two classes need one output, the log odds
of the second; more classes have one each.
"""

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import softmax

from leanplex.cells.sample import Array

PENALTY, RIDGE = 0.8, 0.3
# A cell type has few markers of its own, and many that rule it out: those cost less.
LEANING = 0.5
SMOOTHING = 1e-9
# Keeps the information invertible: the constants of a softmax can all shift together.
JITTER = 1e-6


def with_constant(features: Array) -> Array:
    return np.column_stack([features, np.ones(len(features), features.dtype)])


def class_scores(weights: Array, features: Array) -> Array:
    """Classes by cells."""
    scores = weights[:, :-1].astype(features.dtype) @ features.T + weights[:, -1:]
    return np.asarray(scores if len(weights) > 1 else [np.zeros(len(features)), scores[0]])


def probabilities(weights: Array, features: Array) -> Array:
    """Classes by cells."""
    return np.asarray(softmax(class_scores(weights, features), axis=0))


def fit(features: Array, codes: Array, *, against_rest: bool = False) -> Array:
    """Minimise the negative log likelihood plus the penalty. `codes` run 0, 1, ... with no gap.

    With `against_rest`, class 1 is a cell type and class 0 is everything else.
    """
    features = features.astype(np.float64)
    design, truth = with_constant(features), np.eye(codes.max() + 1)[:, codes]
    outputs = slice(1 if len(truth) == 2 else 0, None)
    # With a few examples the full penalty would leave a class without any feature.
    pulls = np.abs((truth - truth.mean(axis=1, keepdims=True)) @ features).max(axis=1)
    # Each weight is a positive part less a negative part, which makes its size smooth.
    costs = np.full((2, len(truth[outputs]), design.shape[1]), min(PENALTY, pulls.min() / 2))
    costs *= 1 + against_rest * np.reshape([LEANING, -LEANING], (2, 1, 1))
    costs[..., -1] = 0
    ridge = np.r_[np.full(features.shape[1], RIDGE), 0]

    def weights_of(parts: Array) -> Array:
        positive, negative = parts.reshape(costs.shape)
        return np.asarray(positive - negative)

    def loss(parts: Array) -> tuple[float, Array]:
        weights = weights_of(parts)
        scores = class_scores(weights, features)
        logs = scores - np.logaddexp.reduce(scores)
        slope = (np.exp(logs) - truth)[outputs] @ design + ridge * weights
        value = costs.ravel() @ parts + (weights**2 @ ridge).sum() / 2 - (truth * logs).sum()
        return value, (costs + np.array([slope, -slope])).ravel()

    start = np.zeros(costs.size)
    options = {"ftol": 1e-9, "gtol": 1e-4}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=Bounds(0), options=options)
    return weights_of(best.x)


def information_gains(weights: Array, labelled: Array, candidates: Array) -> Array:
    """The rise in the log determinant of the Fisher information, were each candidate labelled."""
    # The penalty pins a zero weight so firmly that no cell adds to what is known of it.
    free = weights != 0
    free[:, -1] = True
    output, feature = np.nonzero(free)

    def variances(features: Array) -> Array:
        shares = probabilities(weights, features)[-len(weights) :].T[:, :, None]
        return np.asarray(shares * np.eye(len(weights)) - shares * shares.transpose(0, 2, 1))

    seen = with_constant(labelled)[:, feature].astype(np.float64)
    information = np.einsum(
        "ni,nij,nj->ij", seen, variances(labelled)[:, output][..., output], seen
    )
    curvature = RIDGE + PENALTY * SMOOTHING / (weights[free] ** 2 + SMOOTHING) ** 1.5
    curvature[feature == labelled.shape[1]] = 0
    inverse = np.linalg.inv(information + np.diag(curvature + JITTER))

    offered = with_constant(candidates)[:, feature].astype(np.float64)
    by_output = np.eye(len(weights))[output]
    covariances = [
        (offered[:, own] @ inverse[own] * offered) @ by_output for own in by_output.T > 0
    ]
    growth = np.eye(len(weights)) + variances(candidates) @ np.stack(covariances, axis=1)
    return np.asarray(np.linalg.slogdet(growth)[1])
