import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from leanplex.phenotype import regression


def problem(classes):
    rng = np.random.default_rng(0)
    codes = np.arange(60) % classes
    return rng.normal(size=(60, 6)) + 1.5 * np.eye(6)[codes], codes


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_the_fit_is_scikit_learns_elastic_net(classes):
    features, codes = problem(classes)
    strength = regression.PENALTY + regression.RIDGE
    peer = LogisticRegression(
        solver="saga",
        C=1 / strength,
        l1_ratio=regression.PENALTY / strength,
        tol=1e-8,
        max_iter=10_000,
    ).fit(features, codes)
    weights = regression.fit(features, codes)
    np.testing.assert_allclose(weights[:, :-1], peer.coef_, atol=2e-3)
    assert (weights[:, :-1] == 0).any()


def test_markers_that_rule_a_type_out_cost_less():
    features, codes = problem(2)
    even, leaning = (
        regression.fit(features, codes, against_rest=flag)[0] for flag in (False, True)
    )
    assert leaning[0] < even[0] < 0 < leaning[1] < even[1]


def test_two_close_examples_still_give_a_model():
    features = np.array([[0.0, 0.1], [0.3, 0.1]])
    weights = regression.fit(features, np.array([0, 1]))
    assert regression.probabilities(weights, features).argmax(axis=0).tolist() == [0, 1]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_gain_is_the_rise_in_the_full_log_determinant(classes):
    features, codes = problem(classes)
    labelled, candidates = features[:20], features[20:]
    weights = regression.fit(labelled, codes[:20])

    def information(cell):
        x = np.append(cell, 1)
        p = softmax(weights @ x) if classes > 2 else softmax([0, *weights @ x])[1:]
        return np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))

    prior = regression.RIDGE + regression.PENALTY * 1e-9 / (weights**2 + 1e-9) ** 1.5
    prior[:, -1] = 1e-6
    fisher = sum(map(information, labelled)) + np.diag(prior.ravel())
    after = [np.linalg.slogdet(fisher + information(cell))[1] for cell in candidates]
    gains = regression.information_gains(weights, labelled, candidates)
    np.testing.assert_allclose(gains, after - np.linalg.slogdet(fisher)[1], atol=1e-3)
