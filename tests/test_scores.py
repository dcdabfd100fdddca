"""Splits, scores, gates and grades, on cases small enough to check by hand."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from leanplex.cells.ranks import positive_quantiles, spearman
from leanplex.cells.sample import Cells
from leanplex.evaluation.accuracy import positives_found
from leanplex.evaluation.gates import Gates, gate_from_data, gates_for_shares
from leanplex.evaluation.grades import Allowance, graded, promised, promised_shares
from leanplex.evaluation.scores import Comparison, score
from leanplex.evaluation.splits import Units

RNG = np.random.default_rng(0)


def sample(name, patient=None, slide=None, gain=1, **more):
    values = gain * np.r_[RNG.lognormal(5, 0.2, 320), RNG.lognormal(8, 0.2, 80)][:, None]
    return Cells(
        name, ("A",), values, RNG.random((400, 2)) * [1, 5], patient=patient, slide=slide, **more
    )


@pytest.mark.parametrize("seed", range(3))
def test_each_patient_is_held_out_once_and_is_never_on_both_sides(seed):
    units = Units.of([sample(str(n), f"p{n % 6}") for n in range(12)])
    splits = units.folds(4, np.random.default_rng(seed))
    assert (units.unit, units.one_slide, len(splits)) == ("patients", False, 4)
    assert sorted(int(c.sample) for split in splits for c in split.held_out) == list(range(12))
    for split in splits:
        assert len(split.rest) + len(split.held_out) == 12
        assert not {c.patient for c in split.rest} & {c.patient for c in split.held_out}


@pytest.mark.parametrize(
    ("patients", "slides", "unit", "count", "one_slide"),
    [
        ("abcd", "xxyy", "slides", 2, False),
        ("abbc", "xxyz", "slides", 2, False),
        ("abab", "xxyy", "patients", 2, True),
        ("abcd", "xxxx", "patients", 4, True),
        ("aaaa", [None] * 4, "samples", 4, True),
        ([None] * 4, [None] * 4, "samples", 4, True),
    ],
)
def test_slides_are_held_out_where_that_splits_no_patient(patients, slides, unit, count, one_slide):
    units = Units.of(list(map(sample, "1234", patients, slides, strict=True)))
    assert (units.unit, len(units.groups), units.one_slide) == (unit, count, one_slide)


def test_one_sample_is_split_into_regions_that_do_not_touch():
    units = Units.of([sample("a")])
    assert (units.unit, units.one_slide) == ("regions", True)
    for one, other in pairwise(units.samples):
        assert one.positions[:, 1].max() + 0.03 < other.positions[:, 1].min()


def test_one_gate_serves_the_pilot_and_follows_each_slides_gain():
    pilot = [
        sample(str(n), str(n), slide, gain)
        for n, (slide, gain) in enumerate([("x", 1), ("x", 1), ("y", 30)])
    ]
    gates = Gates.fit(pilot)
    gated = gates.applied([*pilot, sample("new", "p", gain=0.1)], ["A"])
    assert [np.mean(c.intensities > c.gates["A"]) for c in gated] == [0.2] * 4
    assert gated[0].gates == gated[1].gates


def test_a_sample_that_is_mostly_positive_is_not_taken_for_a_bright_one():
    gates, full = Gates.fit([sample("a")]), sample("b").take(slice(300, 400))
    (gated,) = gates.applied([full], ["A"])
    assert np.mean(full.intensities > gated.gates["A"]) == 0.8


def test_one_gate_given_for_all_samples_never_moves():
    gates = Gates.fit([sample(name, gates={"A": 700}) for name in "ab"])
    assert gates.applied([sample("c", gain=9)], ["A"])[0].gates == {"A": 700}


@pytest.mark.parametrize("share", [0, 0.01, 0.25, 1])
def test_a_gate_for_a_share_has_that_share_above_it(share):
    values = sample("a").intensities
    assert np.mean(values > gates_for_shares(values, np.array([share]))) == share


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
    scores = graded(
        score([Comparison(truth, guess, np.array([1000]), np.array([190]))], ["Ki67"])
    ).loc["Ki67"]
    assert (scores["spearman"] > 0.85, scores["gate_f1"] < 0.1, scores["grade"]) == (
        True,
        True,
        "poor",
    )


def test_gate_f1_owes_nothing_to_the_stains_own_gain():
    truth, gate = np.repeat([100.0, 1000], [80, 20])[:, None], np.array([500])
    guess = np.repeat([10.0, 100, 900], [80, 10, 10])[:, None]
    scores = score([Comparison(truth, guess, gate, gate)], ["A"]).loc["A"]
    assert scores[["gate_f1", "imputed_positive_share"]].tolist() == pytest.approx([2 / 3, 0.1])


def test_a_gate_close_to_the_background_earns_no_grade_from_one_slide():
    truth = np.hstack([RNG.lognormal(5, 0.1, (400, 1)), sample("a").intensities])
    gates = np.array([np.quantile(truth[:, 0], 0.9), 700])
    perfect = [Comparison(truth, truth, gates, gates)]
    for shifted, grades in ((False, ["good", "good"]), (True, ["poor", "good"])):
        assert list(promised(perfect, "AB", Allowance(np.full(2, shifted)))["grade"]) == grades


def test_from_one_slide_only_a_marker_with_hardly_a_wrong_call_is_claimed():
    positive = np.arange(1000)[:, None] < 300
    truth = np.where(positive, 4000, 200) + np.arange(1000.0)[::-1, None].repeat(2, axis=1) / 100
    imputed, gates = truth.copy(), np.full(2, 1000)
    for column, wrong in zip(imputed.T, (5, 60), strict=True):
        column[300 - wrong : 300 + wrong] = column[300 - wrong : 300 + wrong][::-1]
    scores = promised([Comparison(truth, imputed, gates, gates)], "AB", Allowance(np.ones(2, bool)))
    assert scores["same_slide_grade"].tolist() == ["good", "good"]
    assert scores["grade"].tolist() == ["good", "poor"]


def test_few_patients_that_disagree_lower_a_grade():
    truth, gate = sample("a").intensities, np.array([700])
    guesses = truth, truth, RNG.permutation(truth)

    def grade(copies):
        samples = [Comparison(truth, g, gate, gate, n) for n, g in enumerate(guesses * copies)]
        return promised(samples, ["A"], Allowance(np.array([False])))["grade"].item()

    assert (grade(1), grade(10)) == ("poor", "fair")


def test_a_share_grade_needs_enough_patients_and_more_than_one_extreme_sample():
    true = np.linspace(0.05, 0.5, 40)[:, None]
    close = true + 0.06 * np.sin(np.arange(40) * 2)[:, None].clip(-0.8)

    def grade(true, imputed, patients):
        return promised_shares(true, imputed, np.arange(40) % patients)["share_grade"].item()

    assert [grade(true, close, patients) for patients in (40, 5, 4)] == ["good", "fair", "poor"]
    one = np.r_[true[:39] / 100, [[0.9]]]
    assert grade(one, np.r_[RNG.permutation(one[:39]), [[0.9]]], 40) == "poor"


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


@pytest.mark.parametrize(("positives", "grade"), [(3, "poor"), (30, "good")])
def test_a_mostly_zero_marker_needs_more_than_a_handful_of_positives(positives, grade):
    truth = np.repeat([0.0, 9], [1000, positives])[:, None]
    scores = graded(score([Comparison(truth, truth, *np.array([[5], [5]]))], ["FOXP3"])).loc[
        "FOXP3"
    ]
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
