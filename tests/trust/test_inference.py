"""Prediction-powered differences, on simulated shares. Each column is a cohort of its own."""

import numpy as np
import pytest
from scipy import stats

from leanplex.trust.inference import Group, difference

COHORTS = 2000


def drawn(rng, first, *, stained=10, size=110, bias=0.0, noise=0.02, shift=0.0):
    true = rng.beta(0.7, 8, (size, COHORTS)) + shift
    imputed = true + bias + rng.normal(0, noise, true.shape)
    true[stained:] = np.nan
    return Group.of(first + np.arange(size), true, imputed)


@pytest.mark.parametrize(("bias", "noise"), [(0, 0.02), (0.2, 0.02), (0, 0.5)])
def test_intervals_cover_however_wrong_the_imputed_shares_are(bias, noise):
    rng = np.random.default_rng(0)
    result = difference(
        drawn(rng, 0, bias=bias, noise=noise, shift=0.05), drawn(rng, 500, noise=noise)
    )
    assert 0.93 < np.mean((result["low"] < 0.05) & (result["high"] > 0.05)) < 0.99
    assert ((result["p_value"] < 0.05) == ((result["low"] > 0) | (result["high"] < 0))).all()


@pytest.mark.parametrize("noise", [0.03, 0.1, 1])
def test_worth_is_the_fall_in_variance(noise):
    rng = np.random.default_rng(1)
    ours, theirs = (drawn(rng, first, stained=20, noise=noise) for first in (0, 500))
    plain = np.nanmean(ours.measured, axis=0) - np.nanmean(theirs.measured, axis=0)
    result = difference(ours, theirs)
    assert np.median(result["worth"]) == pytest.approx(
        plain.var() / result["difference"].var(), rel=0.15
    )


@pytest.mark.parametrize(("first", "test"), [(100, stats.ttest_ind), (0, stats.ttest_rel)])
def test_measured_shares_with_no_skew_get_students_test_paired_or_not(first, test):
    steps = np.linspace(-0.1, 0.1, 8)[:, None]
    ours, theirs = 0.33 + steps, 0.3 + steps[[1, 0, 3, 2, 5, 4, 7, 6]]
    result = difference(
        Group.of(np.arange(8), ours, ours), Group.of(first + np.arange(8), theirs, theirs)
    )
    assert result["p_value"] == pytest.approx(test(ours, theirs).pvalue)


def test_a_marker_that_no_patient_has_shows_no_difference():
    none = np.zeros((8, 1))
    result = difference(Group.of(np.arange(8), none, none), Group.of(np.arange(8, 16), none, none))
    assert [result[name].item() for name in ("difference", "p_value", "worth")] == [0, 1, 1]
