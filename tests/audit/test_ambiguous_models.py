"""Where a model does not say what it means, the audit finds out, asks, or says what it assumed."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance
from xgboost import XGBRegressor

import auditor
from pages import Page

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 2)), columns=["a", "b"])
EXPOSURE = RNG.uniform(0.05, 3, 400)
CLAIMS = X.assign(o=np.log(EXPOSURE), y=RNG.poisson(5 * EXPOSURE * np.exp(X.a / 2)))
SMALL = {"prediction_budget": 50_000}


def test_a_challenger_gets_the_offset_only_if_it_takes_one():
    ours = XGBRegressor(objective="count:poisson", n_estimators=20).fit(
        X, CLAIMS.y, base_margin=CLAIMS.o
    )
    reads_it = PoissonRegressor(alpha=0).fit(CLAIMS[["a", "o"]], CLAIMS.y)
    audit = auditor.audit(ours, CLAIMS, "y", offset="o", compare=[reads_it, ours])
    _, second, same = audit.record.comparison.contenders
    expected = mean_poisson_deviance(CLAIMS.y, reads_it.predict(CLAIMS[["a", "o"]]))
    assert (second.with_offset, second.metrics[0].model.value) == (False, pytest.approx(expected))
    assert same.with_offset and same.loss_difference.value == 0
    forgotten = Page(auditor.audit(ours, CLAIMS, "y").html()).text
    assert "No offset was given" in forgotten and "predicts with its own intercept" in forgotten


def test_a_bare_score_is_no_challenger_until_its_class_is_named():
    data = X.assign(y=np.where(RNG.random(400) < expit(2 * X.a), "bad", "good"))
    model = LogisticRegression().fit(X, data.y)
    with pytest.raises(auditor.InputError, match="--positive"):
        auditor.audit(model, data, "y", compare=lambda f: expit(2 * f.a))
    record = auditor.audit(
        model, data, "y", positive="bad", compare=lambda f: expit(2 * f.a)
    ).record
    expected = log_loss(data.y == "bad", expit(2 * X.a))
    assert record.comparison.contenders[1].metrics[0].model.value == pytest.approx(expected)


def test_the_other_class_of_a_probability_function_is_its_complement():
    data = X.assign(y=(X.a > 0).astype(int))
    shapley = auditor.audit(lambda f: expit(f.a), data, "y", positive=0, **SMALL).record.shapley
    assert shapley.values.scale == "probability"
    assert all(case.margin == pytest.approx(case.prediction) for case in shapley.cases)


def test_two_amounts_are_not_taken_for_classes_unasked():
    y = np.where(X.a > 0, 200, 100)
    with pytest.raises(auditor.InputError, match="Set task"):
        auditor.permutation_importance(lambda f: 950 + f.a, X, y)
    result = auditor.permutation_importance(lambda f: 950 + f.a, X, y, task="regression")
    assert result.base_loss == pytest.approx(np.mean((y - 950 - X.a) ** 2))
    ratings = X.assign(y=X.a.round().astype(int))
    audit = auditor.audit(
        lambda f: f.a.round().astype(int), ratings, "y", task="regression", **SMALL
    )
    assert audit.record.model.loss.name == "squared error"


def test_labels_counted_from_one_are_not_read_as_counted_from_zero():
    def scores(frame):
        return softmax(np.column_stack([frame.a, -frame.a, 0 * frame.a - 3]), axis=1)

    with pytest.raises(auditor.InputError, match="how they map"):
        auditor.permutation_importance(scores, X, 1 + (X.a < 0))
    assert auditor.permutation_importance(scores, X, 1 * (X.a < 0)).low[0] > 0


@pytest.mark.filterwarnings("ignore:The InversePower link")
def test_the_inverse_link_is_named_and_takes_an_offset():
    shift = RNG.uniform(0, 1, 400)
    data = X.abs().assign(o=shift, y=RNG.gamma(30, 1 / 30 / (1 + X.a.abs() + shift)))
    model = smf.glm("y ~ a + b", data, family=sm.families.Gamma(), offset=data.o).fit()
    constant = smf.glm("y ~ 1", data[:200], family=sm.families.Gamma(), offset=data.o[:200]).fit()
    audit = auditor.audit(model, data[:200], "y", train=data[:200], offset="o")
    assert audit.complete
    assert audit.record.performance.loss.baseline == pytest.approx(constant.deviance / 200)
    assert audit.record.rivals is None
    text = Page(audit.html()).text
    assert "a weighs most, and pushes the 1 / predicted y down" in text
    assert "The higher it is, the lower the prediction" in text and "not in probability" not in text


@pytest.mark.parametrize(
    ("dtype", "grid"), [("uint8", [-1, 0, 300]), ("bool", [0, 0.5, 1]), ("int64", [0.5, 2])]
)
def test_a_grid_is_never_changed_to_fit_the_dtype(dtype, grid):
    table = pd.DataFrame({"x": [0, 1, 1]}).astype(dtype)
    curve = auditor.partial_dependence(lambda f: 2.0 * f.x, table, grids={"x": grid})["x"]
    assert (curve.grid.tolist(), curve.values[:, 0].tolist()) == (grid, [2 * x for x in grid])


def test_values_that_the_model_refuses_are_bad_input():
    model = LinearRegression().fit(X, X.a)
    with pytest.raises(auditor.InputError, match="of 'b'"):
        auditor.shapley_values(model, X, X.assign(b=X.b.mask(X.index == 7)))
    with pytest.raises(auditor.InputError, match="grid of 'a'"):
        auditor.partial_dependence(model, X, grids={"a": [0, np.nan]})


def test_the_bands_of_a_sensitive_column_give_no_one_away():
    born = pd.Timestamp("1960-01-01") + pd.to_timedelta(RNG.integers(9000, size=400), "D")
    data = X.assign(y=X.a, born=born, pay=RNG.integers(20_001, 90_000, 400))
    record = auditor.audit(
        LinearRegression().fit(X, X.a), data, "y", sensitive=["born", "pay"]
    ).record
    dates, pay = (result.groups[0].label.split(" to ") for result in record.subgroups)
    assert dates[0] == f"{born.min():%Y-%m}" and pay[0] == f"{round(data.pay.min(), -2)}"
