"""Splits, scores, gates and grades, on cases small enough to check by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from leanplex.cells.ranks import positive_quantiles, spearman
from leanplex.cells.sample import Cells
from leanplex.evaluation.accuracy import positives_found
from leanplex.evaluation.gates import gate_from_data
from leanplex.evaluation.scores import Comparison, graded, score
from leanplex.evaluation.splits import hold_out

RNG = np.random.default_rng(0)


def sample(name, patient=None):
    return Cells(name, ("A",), RNG.random((400, 1)), RNG.random((400, 2)) * [1, 5], patient=patient)


@pytest.mark.parametrize("seed", range(5))
def test_no_patient_is_on_both_sides(seed):
    split = hold_out([sample(str(n), f"p{n % 4}") for n in range(12)], np.random.default_rng(seed))
    assert (split.unit, len(split.held_out), len(split.rest)) == ("patients", 3, 9)
    assert not {c.patient for c in split.rest} & {c.patient for c in split.held_out}


def test_one_patient_is_split_by_sample_and_one_sample_by_region():
    assert hold_out([sample("a", "p"), sample("b", "p")], RNG).unit == "samples"
    split = hold_out([sample("a")], RNG)
    assert split.unit == "regions"
    assert split.rest[0].positions[:, 1].max() + 0.03 < split.held_out[0].positions[:, 1].min()


def test_spearman_equals_scipys_with_ties_and_gaps():
    truth, guess = RNG.integers(5, size=(2, 200, 1)).astype(float)
    truth[:20] = np.nan
    assert spearman(truth, guess) == pytest.approx(spearmanr(truth[20:], guess[20:])[0], abs=1e-5)
    assert spearman(truth, 0 * guess) == 0
    assert np.isnan(spearman(0 * guess, guess))


def test_a_gate_lies_in_the_valley_or_in_the_tail():
    background = RNG.lognormal(5, 0.2, 7000)
    assert 300 < gate_from_data(np.r_[background, RNG.lognormal(8, 0.2, 3000)]) < 1500
    assert np.mean(background > gate_from_data(background)) == pytest.approx(0.05, abs=0.001)


def test_ranking_the_background_well_does_not_earn_a_grade():
    truth = np.linspace(100, 200, 1000)[:, None]
    guess = truth.copy()
    truth[::20] = 5000
    scores = graded(score([Comparison(truth, guess, np.array([1000]))], ["Ki67"])).loc["Ki67"]
    assert (scores["spearman"] > 0.85, scores["gate_f1"], scores["grade"]) == (True, 0, "poor")


def test_gate_f1_ignores_the_slides_gain_and_nothing_else():
    truth = np.repeat([100.0, 1000], [80, 20])[:, None]
    guess = np.repeat([10.0, 100], [90, 10])[:, None]
    scores = score([Comparison(truth, guess, np.array([500]))], ["A"]).loc["A"]
    assert scores[["gate_f1", "imputed_positive_share"]].tolist() == pytest.approx([2 / 3, 0.1])


def test_grades():
    rows = [
        (0.7, 0.6, 0),
        (0.69, 0.9, 0),
        (0.9, 0.39, 0),
        (0.49, 0.9, 0),
        (0.1, 0.9, 0.6),
        (0.9, np.nan, 0),
    ]
    scores = pd.DataFrame(rows, columns=["spearman", "gate_f1", "zero_share"])
    scores["positive_cells"] = 20
    assert graded(scores)["grade"].tolist() == ["good", "fair", "poor", "poor", "good", "poor"]
    assert graded(scores, one_slide=True)["grade"].tolist()[:2] == ["fair", "fair"]


@pytest.mark.parametrize(("positives", "grade"), [(3, "poor"), (30, "good")])
def test_a_mostly_zero_marker_needs_more_than_a_handful_of_positives(positives, grade):
    truth = np.repeat([0.0, 9], [1000, positives])[:, None]
    scores = graded(score([Comparison(truth, truth, np.array([5]))], ["FOXP3"])).loc["FOXP3"]
    assert (scores["gate_f1"], scores["grade"]) == (1, grade)


def test_positive_quantiles_equal_numpys():
    values = RNG.normal(size=(101, 3)) - [0, 1, 99]
    values[::7] = np.nan
    expected = [np.quantile(column[column > 0], [0, 0.3, 1]) for column in values.T[:2]]
    found = positive_quantiles(values, [0, 0.3, 1])
    assert found.T[:2] == pytest.approx(np.array(expected))
    assert np.isnan(found[:, 2]).all()


def test_positives_found_gives_ties_their_chance():
    truth = np.arange(400.0)[:, None]
    assert [
        positives_found(truth, guess)[0] for guess in (truth, -truth, 0 * truth)
    ] == pytest.approx([1, 0, 0.05])
