"""A model's predictions for the rows of a sample, and what they claim about the outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditor.data.sample import Sample, take
from auditor.models.model import Model
from auditor.results.base import Estimate
from auditor.results.model import Loss
from auditor.stats.bins import weighted_quantile
from auditor.stats.forecast import Forecast
from auditor.stats.intervals import mean_estimate, positive_mean_estimate
from auditor.stats.losses import LossFunction, loss_function


@dataclass(frozen=True)
class Predictions:
    sample: Sample
    loss: Loss
    response: np.ndarray
    """Means, probabilities or quantiles, as (rows, outputs)."""
    decisions: np.ndarray | None = None
    """The class that each row is given. None for a regression."""

    @classmethod
    def of(cls, model: Model, sample: Sample) -> "Predictions":
        """For a model that `for_losses` has returned."""
        margin = model.engine.on(sample.X).predict()
        decisions = model.decisions(margin, sample.offset) if model.predictor.classes else None
        return cls(sample, model.predictor.loss, model.response(margin, sample.offset), decisions)

    @cached_property
    def function(self) -> LossFunction:
        return loss_function(self.loss)

    @cached_property
    def losses(self) -> np.ndarray:
        return self.function.row_losses(self.sample.y, self.response)

    @property
    def outcomes(self) -> np.ndarray:
        """The target, laid out like the response."""
        y, outputs = self.sample.y[:, None], self.response.shape[1]
        return 1.0 * (y if outputs == 1 else y == np.arange(outputs))

    def take(self, rows: np.ndarray) -> "Predictions":
        """Without the features, which no measure reads."""
        sample = replace(self.sample, X=self.sample.X.iloc[:, :0]).take(rows)
        return Predictions(sample, self.loss, self.response[rows], take(self.decisions, rows))

    def instead(self, response: np.ndarray) -> "Predictions":
        """Other predictions of the same rows, which decide for the likeliest class."""
        likeliest = response[:, 0] > 0.5 if response.shape[1] == 1 else response.argmax(axis=1)
        decisions = None if self.decisions is None else likeliest.astype(int)
        return replace(self, response=response, decisions=decisions)

    def mean(self, values: np.ndarray) -> Estimate:
        return mean_estimate(values, self.sample.weights, self.sample.groups)

    def positive_mean(self, values: np.ndarray) -> Estimate:
        return positive_mean_estimate(values, self.sample.weights, self.sample.groups)

    @cached_property
    def forecasts(self) -> list[Forecast]:
        """One for each output. A quantile claims that its share of the outcomes lies below it."""
        sample, function = self.sample, self.function
        if function.estimates != "quantile":
            link, columns = function.link, (self.outcomes.T.copy(), self.response.T.copy())
            return [
                Forecast(y, mean, sample.weights, sample.groups, link, function.variance_power)
                for y, mean in zip(*columns, strict=True)
            ]
        level, quantiles = np.full(len(sample), function.level), self.response[:, 0]
        return [Forecast(self._covered(quantiles), level, sample.weights, sample.groups, "logit")]

    @cached_property
    def forecast(self) -> Forecast:
        """The one claim of each row. With several classes: that the likeliest is the true one."""
        if self.response.shape[1] == 1:
            return self.forecasts[0]
        sample = self.sample
        right = 1.0 * (self.response.argmax(axis=1) == sample.y)
        return Forecast(right, self.response.max(axis=1), sample.weights, sample.groups, "logit")

    @cached_property
    def recalibrated(self) -> "Predictions":
        """With the intercept and slope that fit these very rows best."""
        if self.function.estimates == "quantile":
            intercept, slope = self.quantile_line
            return self.instead(intercept + slope * self.response)
        if self.function.estimates == "other":
            return self._nearest_line()
        columns = [each.response(each.recalibrated(each.scores)) for each in self.forecasts]
        response = np.column_stack(columns)
        return self.instead(response / response.sum(axis=1)[:, None] if columns[1:] else response)

    @cached_property
    def quantile_line(self) -> tuple[float, float]:
        """The intercept and slope of the quantile regression of the outcomes on the predictions."""
        from scipy.optimize import minimize_scalar

        y, weights, predicted = self.sample.y, self.sample.weights, self.response[:, 0]

        def intercept(slope: float) -> float:
            return float(weighted_quantile(y - slope * predicted, self.function.level, weights))

        def loss(slope: float) -> float:
            line = intercept(slope) + slope * self.response
            return weights @ self.function.row_losses(y, line)

        slope = minimize_scalar(loss, (0.5, 1.5), tol=1e-8).x if np.ptp(predicted) else 1.0
        return intercept(slope), slope

    def _nearest_line(self) -> "Predictions":
        """For a loss that asks for neither a mean nor a quantile."""
        from scipy.optimize import minimize

        y, weights = self.sample.y, self.sample.weights
        typical = np.median(np.abs(y - self.response[:, 0])) or 1.0
        design = typical * self.forecast.line(self.forecast.scores)

        def moved(coefficients: np.ndarray) -> np.ndarray:
            return self.response + (design @ coefficients)[:, None]

        best = minimize(
            lambda coefficients: weights @ self.function.row_losses(y, moved(coefficients)),
            np.zeros(2),
            method="Nelder-Mead",
            options={"initial_simplex": np.eye(3, 2, -1), "xatol": 1e-3, "fatol": np.inf},
        )
        return self.instead(moved(best.x))

    def _covered(self, quantiles: np.ndarray) -> np.ndarray:
        """An outcome that equals its quantile counts as covered as far as the level needs it.

        With few distinct outcomes no prediction covers the very share that was asked for, so there
        a quantile stands for the nearest outcome.
        """
        y, weights, level = self.sample.y, self.sample.weights, self.function.level or 0.5
        distinct = np.unique(y)
        slack = np.diff(distinct).min(initial=np.ptp(y)) / 2 * (len(distinct) < len(y) / 2)
        below, tied = y < quantiles - slack, np.abs(y - quantiles) <= slack
        needed = (level * weights.sum() - weights @ below) / max(weights @ tied, 1e-300)
        return below + tied * np.clip(needed, 0, 1)
