from itertools import count, permutations
from types import SimpleNamespace

import numpy as np
import pytest

from leanplex.order import best_order, search


def residuals(correlations, orders):
    """The paper's definition: a least-squares line for each reference, for each order."""
    places = np.arange(correlations.shape[1])
    line = np.column_stack([places, np.ones_like(places)])
    off_line = np.eye(len(places)) - line @ np.linalg.pinv(line)
    return sum(np.square(row[orders] @ off_line).sum(axis=-1) for row in correlations)


def unrelated(seed, references, tests):
    """The hardest case: no direction stands out."""
    scores = np.random.default_rng(seed).normal(size=(references + tests, 100))
    return np.corrcoef(scores)[:references, references:]


@pytest.mark.parametrize("tests", range(3, 10))
def test_every_search_equals_enumeration(tests, monkeypatch):
    orders = np.array(list(permutations(range(tests))))
    # A poor first guess, so that it is the branching that finds the answer.
    monkeypatch.setattr(search, "climb_from_everywhere", lambda axes: search.spaced(tests))
    for seed in range(18 if tests < 9 else 6):
        correlations = unrelated([tests, seed], 1 + seed % 6, tests)
        if seed % 3 == 0:
            correlations = correlations.round(1)  # ties
        if seed % 4 == 1:
            correlations[-1] = -correlations[0]  # fewer dimensions than references
        least = residuals(correlations, orders).min()
        for solve in (best_order, search.search_directions):
            fit = solve(correlations, 60)
            assert fit.proven
            assert fit.residual == pytest.approx(least, abs=1e-9)
            assert residuals(correlations, fit.positions.argsort()) == pytest.approx(
                least, abs=1e-9
            )


def test_a_cone_bound_holds_for_every_direction_in_the_cone():
    rng = np.random.default_rng(0)
    axes, steps = rng.normal(size=(4, 12)), search.spaced(12)
    rays = rng.normal(size=(200, 1, 4)) + 0.5 * rng.normal(size=(200, 4, 4))
    rays = np.abs(rays)  # cones lie within an orthant
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    inside = rng.dirichlet([0.3] * 4, 300) @ rays
    inside /= np.linalg.norm(inside, axis=-1, keepdims=True)
    bounds = search.cone_bounds(rays, np.sort(rays @ axes) @ steps)
    assert ((np.sort(inside @ axes) @ steps).max(axis=1) ** 2 <= bounds + 1e-9).all()


def test_a_tiny_cone_has_a_tight_bound():
    """Else the search can halve a cone for ever."""
    rng = np.random.default_rng(0)
    axes, steps = rng.normal(size=(6, 30)), search.spaced(30)
    rays = rng.random((200, 1, 6)) + 1e-4 * rng.random((200, 6, 6))
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    heights = np.sort(rays @ axes) @ steps
    assert search.cone_bounds(rays, heights) == pytest.approx(heights.max(axis=1) ** 2, rel=1e-5)


def test_thirty_tests_against_six_references_are_proven():
    assert best_order(unrelated(0, 6, 30), 120).proven


def test_a_stopped_search_is_unproven_and_its_bound_holds():
    correlations = unrelated(1, 5, 20)
    stopped, best = best_order(correlations, 0), best_order(correlations, 120)
    assert best.proven
    assert not stopped.proven
    assert 0 < stopped.residual_bound < best.residual <= stopped.residual + 1e-12


@pytest.mark.parametrize("references", [12, 25])
def test_the_time_limit_holds_with_many_references(references, monkeypatch):
    clock = count()
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=clock.__next__))
    assert not best_order(unrelated(2, references, 40), 3).proven
    assert next(clock) <= 5, "the search went on after its time"


def test_the_first_reference_rises():
    correlations = np.array([[0.3, -0.3, 0.1, -0.1], [-0.6, 0.6, -0.2, 0.2]])
    assert best_order(correlations, 1).positions.tolist() == [4, 1, 3, 2]
    assert best_order(correlations[::-1], 1).positions.tolist() == [1, 4, 2, 3]
