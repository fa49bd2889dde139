"""How well the model predicts, beside a trivial baseline."""

from auditor.results.base import Estimate, Number, Numbers, Result


class Metric(Result):
    name: str
    model: Estimate
    baseline: Number
    lower_is_better: bool


class Calibration(Result):
    """Mean outcome against mean prediction, in bins of equal weight, for one output."""

    output: str
    predicted: Numbers
    observed: Numbers
    low: Numbers
    high: Numbers
    rows: list[int]
    mean_predicted: Number
    mean_observed: Number
    gap: Estimate
    """Observed minus predicted, over all rows."""


class Performance(Result):
    metrics: list[Metric]
    """The model's loss comes first."""
    gain: Estimate
    """The baseline's loss minus the model's, row by row."""
    baseline_from_training: bool
    """The constant prediction was taken from the training rows, not from the audited ones."""
    calibration: list[Calibration]
    rows: int
    class_rows: list[int]
    training_loss: Estimate | None = None

    @property
    def loss(self) -> Metric:
        return self.metrics[0]
