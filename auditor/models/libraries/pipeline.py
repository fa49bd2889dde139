"""Open the wrappers around an estimator: pipelines, fitted searches and the like."""

from collections.abc import Sequence
from typing import Any

from auditor.models.native import named_inputs

# Wrappers whose scores are those of the estimator inside, by the attribute that holds it.
INNER = {
    "FrozenEstimator": "estimator",
    "FixedThresholdClassifier": "estimator_",
    "TunedThresholdClassifierCV": "estimator_",
}


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """The transformers in order, and the final estimator."""
    if type(model).__module__.partition(".")[0] not in ("sklearn", "imblearn"):
        return [], model  # a subclass may predict in a way of its own
    if type(model).__name__ == "Pipeline":
        *before, last = (step for _, step in model.steps)
        steps, estimator = unwrap(last)
        return [*flatten(before), *steps], estimator
    inner = getattr(model, INNER.get(type(model).__name__, "best_estimator_"), None)
    return ([], model) if inner is None else unwrap(inner)


def flatten(steps: Sequence[Any]) -> list[Any]:
    flat = []
    for step in steps:
        if step is None or isinstance(step, str) or hasattr(step, "fit_resample"):
            continue  # placeholders and resamplers do nothing at prediction
        inner, last = unwrap(step)
        flat += [step] if last is step else [*inner, *flatten([last])]
    return flat


def inputs_of(steps: Sequence[Any]) -> dict[str, Any]:
    """What the first step knows of the columns, as fields of `Native`."""
    names = getattr(steps[0], "feature_names_in_", None)
    count = getattr(steps[0], "n_features_in_", None)
    return {
        "inputs": named_inputs(names),
        "input_count": count,
        "takes_array": names is None and count is not None,
    }
