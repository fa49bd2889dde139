import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor
from sklearn.svm import SVC

import auditor


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        rng.normal(size=(rows, 3)), columns=list("abc"), index=rng.permutation(rows)
    ), rng


def test_a_linear_term_has_twice_its_variance_as_importance():
    X, rng = table(20_000)
    y = 2 * X.a - X.b + rng.normal(size=len(X))
    result = auditor.permutation_importance(lambda f: 2 * f.a - f.b, X, y)
    assert (result.features, result.loss.name) == (list("abc"), "squared error")
    np.testing.assert_allclose(result.mean, [8, 2, 0], rtol=0.04)
    assert result.low[2] == result.high[2] == 0


def test_weighted_importance_is_the_mean_over_all_pairs_of_rows():
    X, rng = table(40)
    y, weights = (rng.random(40) < 0.4).astype(int), np.exp(X.a.to_numpy())

    def model(frame):
        return expit(frame.a * frame.b + frame.a)

    def loss(frame):
        return metrics.log_loss(y, model(frame), sample_weight=weights)

    expected = np.average([loss(X.assign(a=value)) for value in X.a], weights=weights) - loss(X)
    result = auditor.permutation_importance(model, X, y, repeats=3000, weights=weights)
    assert result.loss.name == "log loss" and result.base_loss == pytest.approx(loss(X))
    assert result.mean[0] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize(
    ("estimator", "power"),
    [(PoissonRegressor(), 1), (GammaRegressor(), 2), (TweedieRegressor(power=1.4), 1.4)],
)
def test_the_loss_fits_the_model(estimator, power):
    X, rng = table(200)
    y = rng.gamma(2, np.exp(X.a / 2))
    result = auditor.permutation_importance(estimator.fit(X, y), X, y)
    expected = metrics.mean_tweedie_deviance(y, estimator.predict(X), power=power)
    assert result.base_loss == pytest.approx(expected)


def test_a_rare_class_still_gives_importance():
    X, rng = table(4000)
    y = rng.random(4000) < expit(X.a - 4)
    result = auditor.permutation_importance(lambda f: expit(f.a - 4), X, y)
    assert result.low[0] > 0


def test_a_classifier_without_probabilities_is_judged_through_a_fitted_curve():
    X, rng = table(400)
    y = np.where(X.a + rng.normal(size=400) > 0, "yes", "no")
    result = auditor.permutation_importance(SVC().fit(X, y), X, y)
    assert result.loss.name == "log loss" and result.low[0] > result.high[1:].max()


def test_a_bare_score_needs_to_be_told_its_class():
    X, _ = table(100)
    y = np.where(X.a > 0, "bad", "good")
    with pytest.raises(auditor.InputError, match="--positive"):
        auditor.permutation_importance(lambda f: expit(5 * f.a), X, y)
    result = auditor.permutation_importance(lambda f: expit(5 * f.a), X, y, positive="bad")
    assert result.base_loss == pytest.approx(metrics.log_loss(y == "bad", expit(5 * X.a)))


def test_class_scores_in_an_unknown_order_are_refused():
    X, _ = table(200)
    y = np.array(["x", "y", "z"])[X.to_numpy().argmax(axis=1)]

    def scores(order):
        return lambda f: np.exp(f.to_numpy()[:, order]) / np.exp(f.to_numpy()).sum(1, keepdims=True)

    assert (auditor.permutation_importance(scores([0, 1, 2]), X, y).low > 0).all()
    with pytest.raises(auditor.InputError, match="how they map"):
        auditor.permutation_importance(scores([1, 2, 0]), X, y)
