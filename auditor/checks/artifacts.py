"""Faults of the data and the fit that change how the other figures are to be read."""

import numpy as np

from auditor.checks.context import Context
from auditor.checks.sentinels import sentinel_codes
from auditor.checks.shift import split_shift, unseen_levels
from auditor.data.columns import as_numbers
from auditor.results.effects import Effect
from auditor.results.findings import Evidence, Finding
from auditor.results.performance import Performance

HANDFUL = 10
WIDE_GAP = 1 / 3
"""The share of the gain on the training rows that is gone on the held-out ones."""


def check_artifacts(
    context: Context, performance: Performance | None, effects: list[Effect]
) -> list[Finding]:
    findings = (
        [*_fit(performance), *sentinel_codes(context)] if performance else sentinel_codes(context)
    )
    if context.train is not None:
        unseen = unseen_levels(context, context.train)
        explained = [name for f in unseen if f.severity == "warning" for name in f.features[:1]]
        findings += [*unseen, *split_shift(context, context.train, explained)]
    return [*findings, *_thin_jumps(context, effects)]


def _fit(performance: Performance) -> list[Finding]:
    loss, gain, training = performance.loss, performance.gain, performance.training_loss
    losses = {"baseline": loss.baseline, "model": loss.model.value}
    if training:
        losses["model on training rows"] = training.value
    evidence = Evidence(labels=list(losses), series={loss.name: np.array(list(losses.values()))})
    numbers = {
        "loss": loss.model.value,
        "baseline": loss.baseline,
        "training": training.value if training else None,
        "gain": gain.model_dump(),
    }
    if not gain.low > 0:
        code, severity = "no_better_than_baseline", "warning"
    elif (
        training
        and training.high < loss.model.low
        and loss.model.value - training.value >= WIDE_GAP * (loss.baseline - training.value)
    ):
        code, severity = "overfitting", "note"
    else:
        return []
    fields = {"code": code, "severity": severity, "numbers": numbers, "evidence": evidence}
    return [Finding.model_validate(fields | {"topic": "model"})]


def _thin_jumps(context: Context, effects: list[Effect]) -> list[Finding]:
    """A step that is most of a curve's range, with a handful of rows on its far side."""
    curves = [e.partial_dependence for e in effects if e.partial_dependence]
    largest = max((np.ptp(curve.values, axis=0).max() for curve in curves), default=0)
    jumps = {}
    for effect in effects:
        curve, column = effect.partial_dependence, context.columns[effect.feature]
        if curve is None or column.identifier or len(curve.values) < 3:
            continue
        rows = context.train if context.train is not None else context.data
        values = curve.values[:, np.ptp(curve.values, axis=0).argmax()]
        if curve.positions is None:
            known = rows.X[column.name].dropna().value_counts(sort=False).rename(str)
            counts = np.array(
                [known.get(label, np.inf) for label in curve.labels or ()], dtype=float
            )
            step, support = _odd_level(values, counts)
        else:
            step, support = _odd_end(values, curve.positions, as_numbers(rows.X[column.name]))
        if 0 < support <= min(HANDFUL, len(rows) / 50) and step > max(
            np.ptp(values) / 2, largest / 5
        ):
            jumps[column.name] = step, support
    if not jumps:
        return []
    names = sorted(jumps, key=lambda name: -jumps[name][0])
    step, support = jumps[names[0]]
    return [
        Finding(
            code="thin_jump",
            topic="model",
            severity="note",
            features=names,
            numbers={"step": step, "rows": support, "training": context.train is not None},
        )
    ]


def _odd_level(values: np.ndarray, counts: np.ndarray) -> tuple[float, int]:
    """How far a thin level lies outside the range of the others, and its rows."""
    thin = counts <= HANDFUL
    if thin.all() or not thin.any():
        return 0.0, 0
    outside = np.maximum(values - values[~thin].max(), values[~thin].min() - values) * thin
    return (float(outside.max()), int(counts[outside.argmax()])) if outside.max() > 0 else (0.0, 0)


def _odd_end(values: np.ndarray, positions: np.ndarray, numbers: np.ndarray) -> tuple[float, int]:
    """The largest step, less what the slope elsewhere accounts for, and the rows beyond it."""
    values, positions = values[~np.isnan(positions)], positions[~np.isnan(positions)]
    steps, widths = np.abs(np.diff(values)), np.diff(positions)
    if len(steps) < 2 or not (widths > 0).all():
        return 0.0, 0
    at = steps.argmax()
    slope = np.delete(steps, at).sum() / np.delete(widths, at).sum()
    beyond = min(np.sum(numbers > positions[at]), np.sum(numbers < positions[at + 1]))
    return float(steps[at] - slope * widths[at]), int(beyond)
