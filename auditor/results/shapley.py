"""Shapley values, and what the report draws from them."""

from typing import Literal

import numpy as np

from auditor.results.base import Estimate, Number, Numbers, PerRow, Result
from auditor.results.model import Scale


class ShapleyValues(Result):
    features: list[str]
    outputs: list[str]
    values: PerRow[np.ndarray] = np.empty((0, 0, 0))
    """(rows, features, outputs). With the baseline, each row adds up to its prediction."""
    errors: PerRow[np.ndarray | None] = None
    """Standard errors of sampled values, in the same shape; None where they are exact."""
    baseline: Numbers
    route: Literal["trees", "additive", "enumeration", "kernel"]
    exact: bool
    scale: Scale
    value_function: Literal["interventional", "conditional"]


class CaseValue(Result):
    feature: str
    contribution: float
    shown_as: Literal["value", "missing", "percentile", "withheld"]
    value: str | float | None = None


class Case(Result):
    """One telling row. It is never complete: at least one feature stays in `rest`."""

    kind: Literal["highest", "lowest", "typical", "worst error"]
    row: int
    """Its place among the explained rows."""
    output: str
    baseline: float
    parts: list[CaseValue]
    rest: float
    rest_features: int
    margin: float
    prediction: float | None
    """The mean or probability, where the model has one."""
    outcome: CaseValue


class Shapley(Result):
    values: ShapleyValues
    mean_abs: list[Estimate]
    """Per feature; with several classes, the mean over them."""
    mean_abs_by_output: Numbers
    background: Literal["train", "eval"]
    efficiency_residual: Number
    """The largest gap between a row's prediction and the sum of its values."""
    typical_error: Number | None
    """The root mean square of the standard errors, where values are sampled."""
    points: PerRow[dict[str, np.ndarray]] = {}
    """For each feature, where the explained rows lie: positions, or the labels of common levels."""
    cases: PerRow[list[Case]] = []

    def of(self, feature: str) -> Estimate:
        return self.mean_abs[self.values.features.index(feature)]


class ConditionalShapley(Result):
    """Mean absolute values of both kinds, per feature, on the same rows."""

    values: ShapleyValues
    mean_abs: Numbers
    interventional_mean_abs: Numbers
    rows: int
    donors: int
    """The draws behind the worth of each coalition."""
