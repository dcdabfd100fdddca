"""One conformance suite for every selection method, and the exact ones against enumeration."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

from leanplex.cells.ranks import standardise
from leanplex.cells.sample import Cells
from leanplex.cells.scaling import Scale
from leanplex.selection import METHODS
from leanplex.selection.aim import Aim
from leanplex.selection.objectives import recovered
from leanplex.selection.problem import Evidence, Rules
from leanplex.selection.reasons import reasons
from leanplex.selection.subspace import PENALTY, SMALLEST, self_expression

COUNT = 9
NONE = np.zeros(COUNT, bool)
FREE = Rules(NONE, NONE, np.zeros((0, COUNT), bool))


def evidence_of(logs, weights=None):
    cells = Cells("s", tuple(f"M{n}" for n in range(logs.shape[1])), np.exp(logs))
    return Evidence([cells], np.ones(logs.shape[1]) if weights is None else weights)


def random_case(seed):
    rng = np.random.default_rng(seed)
    logs = (
        rng.normal(size=(400, 4)) @ rng.normal(size=(4, COUNT)) / 2
        + rng.normal(size=(400, COUNT)) / 2
    )
    keep, withhold = np.eye(COUNT, dtype=bool)[rng.choice(COUNT, 2, replace=False)]
    channels = rng.integers(3, size=COUNT) == np.arange(3 * (seed % 2))[:, None]
    rules = Rules(keep, withhold, channels, 2)
    return (
        evidence_of(logs, rng.uniform(0.5, 1.5, COUNT)),
        rules,
        int(rng.integers(1, rules.largest + 1)),
    )


def obeys(panel, rules, size):
    return (
        panel.sum() == size
        and panel[rules.keep].all()
        and not panel[rules.withhold].any()
        and (rules.channels[:, panel].sum(axis=1) <= rules.rounds).all()
    )


def every_panel(rules, size):
    panels = (np.isin(np.arange(COUNT), chosen) for chosen in combinations(range(COUNT), size))
    return [panel for panel in panels if obeys(panel, rules, size)]


@pytest.mark.parametrize("method", [n for n, method in METHODS.items() if not method.estimator])
@pytest.mark.parametrize("seed", range(12))
def test_a_panel_of_size_k_has_k_markers_and_keeps_the_rules(method, seed):
    evidence, rules, size = random_case(seed)
    assert obeys(METHODS[method](evidence)(rules, size), rules, size)
    assert not every_panel(rules, rules.largest + 1)


@pytest.mark.parametrize("few_markers", [0, COUNT])
@pytest.mark.parametrize("seed", range(12))
def test_correlation_equals_enumeration(seed, few_markers, monkeypatch):
    monkeypatch.setattr("leanplex.selection.correlation.FEW_MARKERS", few_markers)
    monkeypatch.setattr("leanplex.selection.correlation.FIRST_OFFER", 1)
    evidence, rules, size = random_case(seed)

    def worth(panel):
        return evidence.weights @ np.abs(evidence.spearman)[:, panel].max(axis=1)

    chosen = METHODS["correlation"](evidence)(rules, size)
    assert worth(chosen) == pytest.approx(max(map(worth, every_panel(rules, size))))


@pytest.mark.parametrize("seed", range(12))
def test_subspace_equals_enumeration(seed):
    evidence, rules, size = random_case(seed)
    expression = evidence.weights[:, None] * self_expression(evidence)

    def worth(panel):
        return expression[~panel][:, panel].mean() - expression[panel][:, panel].mean()

    chosen = METHODS["subspace"](evidence)(rules, size)
    assert worth(chosen) == pytest.approx(max(map(worth, every_panel(rules, size))))


def test_self_expression_is_the_non_negative_lasso():
    evidence, _, _ = random_case(0)
    levels = standardise(Scale.fit(evidence.samples).to_levels(evidence.pooled)).astype(float)
    plain = Lasso(PENALTY, positive=True, tol=1e-9).fit(levels[:, 1:], levels[:, 0]).coef_
    assert self_expression(evidence)[0, 1:] == pytest.approx(plain * (plain >= SMALLEST), abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_no_single_swap_improves_a_greedy_panel(seed):
    evidence, rules, size = random_case(seed)

    def worth(panel):
        return evidence.weights @ np.where(panel, 1, recovered(evidence.within_samples, panel))

    chosen = METHODS["greedy"](evidence)(rules, size)
    near = [panel for panel in every_panel(rules, size) if (panel ^ chosen).sum() <= 2]
    assert worth(chosen) == pytest.approx(max(map(worth, near)))


@pytest.fixture
def triples():
    """Three groups of three near copies."""
    rng = np.random.default_rng(0)
    return np.repeat(rng.normal(size=(2000, 3)), 3, axis=1) + 0.2 * rng.normal(size=(2000, COUNT))


@pytest.mark.parametrize("method", ["greedy", "correlation", "subspace"])
def test_each_planted_group_gets_one_stain(method, triples):
    assert (
        METHODS[method](evidence_of(triples))(FREE, 3).reshape(3, 3).sum(axis=1).tolist() == [1] * 3
    )


@pytest.mark.parametrize("method", ["greedy", "correlation"])
@pytest.mark.parametrize("heavy", [1, 8])
def test_a_heavy_marker_is_served_first(method, heavy, triples):
    weights = np.where(np.arange(COUNT) == heavy, 8.2, 0.1)
    assert METHODS[method](evidence_of(triples, weights))(FREE, 1)[heavy]


def test_each_pick_names_what_it_predicts_and_a_substitute_that_loses_nothing(triples):
    evidence, panel = evidence_of(triples), np.arange(COUNT) % 3 == 0

    def scores(tried):
        # Only M3 itself brings back M5.
        names = np.array(evidence.samples[0].markers)[~tried]
        grades = np.where((names == "M5") & ~tried[3] | (names == "M4") & tried[5], "poor", "good")
        return pd.DataFrame({"spearman": 0.9, "grade": grades}, names)

    picks = reasons(evidence, FREE, panel, Aim(~NONE, scores), replaceable=np.arange(COUNT) > 0)
    assert sorted(picks.loc["M3", "predicts"].split("; ")) == ["M4", "M5"]
    assert picks.loc["M6", "substitute"] in ("M7", "M8")
    assert picks.loc[["M0", "M3"], "substitute"].tolist() == ["", ""]


@pytest.mark.parametrize("seed", range(6))
def test_correlation_without_its_proof_keeps_the_rules_and_is_near_the_best(seed, monkeypatch):
    monkeypatch.setattr("leanplex.selection.correlation.FEW_MARKERS", 0)
    evidence, rules, size = random_case(seed)
    best, found = (
        METHODS["correlation"](replace(evidence, proofs=proofs))(rules, size)
        for proofs in (True, False)
    )
    worth = [evidence.weights @ np.abs(evidence.spearman)[:, p].max(axis=1) for p in (best, found)]
    assert obeys(found, rules, size)
    assert worth[1] == pytest.approx(worth[0], rel=0.02)
