"""Where and when the model does worse than it does overall."""

from typing import Any

import numpy as np

from auditor.context import Context, Done
from auditor.data.sample import Sample
from auditor.errors import NotApplicable
from auditor.methods.performance.periods import describe_periods, periods_of
from auditor.methods.performance.predictions import Predictions
from auditor.methods.performance.ranking import gini_index
from auditor.methods.performance.segments import SHARE_OF_BASELINE, weak_segments
from auditor.methods.performance.tolerance import tolerance_of
from auditor.phrases import phrase
from auditor.results.findings import Finding
from auditor.stats.intervals import departs, difference, entity_codes

SEARCHED_ROWS = 20_000
SEARCHED_FEATURES = 100
REFERENCE_ROWS = 2_000
GINI_DROP = 0.15
LOSS_RATIO = 2
LARGE_PSI = 0.25
"""The usual bar. A population that moves is no fault of the model, so it is a note."""


def check_segments(context: Context) -> Done:
    rng = context.stream("segments")
    rows = rng.permutation(len(context.data))[:SEARCHED_ROWS]
    policies = [context.policies[name] for name in context.ranked[:SEARCHED_FEATURES]]
    segments = weak_segments(context.predictions, rows, policies, rng)
    findings: dict[str, Finding] = {}
    for segment in segments:
        finding = Finding(
            code="weak_segment",
            topic="model",
            severity="warning",
            features=segment.features,
            numbers=segment.model_dump(mode="json", exclude={"features"}),
        )
        findings.setdefault(finding.id, finding)
    return Done(len(rows), segments, list(findings.values()))


def check_periods(context: Context) -> Done:
    data, ours = context.data, context.predictions
    if data.time is None:
        raise NotApplicable(phrase("no_time_column"))
    members = periods_of(context.policy_of(data.time))
    if len(members) < 2:
        raise NotApplicable(phrase("one_period"))
    baseline, reference = context.baseline, None
    if context.train is not None:
        few = context.train.at_most(REFERENCE_ROWS, context.stream("periods"))
        reference = Predictions.of(context.scored, few)
    result = describe_periods(ours, baseline, reference, members)

    # A decay shows in single periods where they are large, and else in the last half or quarter.
    labels = list(members)
    tails = {
        labels[start]
        if start == len(labels) - 1
        else phrase("from_period", period=labels[start]): np.concatenate(
            [members[label] for label in labels[start:]]
        )
        for start in (len(labels) // 2, len(labels) * 3 // 4)
    }
    spans = members | tails
    faults = [
        fault
        for label, rows in spans.items()
        if (fault := _fault(context, label, rows, len(spans), label in tails))
    ]
    moved = max(result.periods, key=lambda period: np.nan_to_num(period.psi))
    finding = Finding(code="unstable_over_time", topic="model", severity="warning")
    if faults:
        findings = [finding.replace(numbers=max(faults, key=lambda fault: fault["size"]))]
    elif moved.psi > LARGE_PSI + _chance_psi(
        data.take(members[moved.label]),
        reference.sample if reference else data.take(members[labels[0]]),
    ):
        numbers = {
            "fault": "psi",
            "period": moved.label,
            "psi": moved.psi,
            "against": result.psi_against,
        }
        findings = [finding.replace(severity="note", numbers=numbers)]
    else:
        findings = []
    return Done(len(data), result, findings)


def _fault(
    context: Context, label: str, rows: np.ndarray, spans: int, lasts: bool
) -> dict[str, Any] | None:
    """How these rows differ from the others: in ranking, calibration or, if it lasts, loss."""
    parts = rows, np.delete(np.arange(len(context.data)), rows)
    ours, baselines = (
        [each.take(part) for part in parts] for each in (context.predictions, context.baseline)
    )
    tests = 2 * spans

    def fault(kind: str, values: list[float], size: float) -> dict[str, Any]:
        return {"fault": kind, "period": label, "values": values, "size": size}

    own, rest = map(gini_index, ours, baselines)
    drop = difference(rest, own)
    if drop.value > 0 and departs(drop, GINI_DROP, tests):
        return fault("ranking", [own.value, rest.value], drop.value / GINI_DROP)
    if context.predictions.function.estimates != "other":
        inside, outside = (part.forecast for part in ours)
        means = None, inside.mean_expected
        tolerance = 2 * max(tolerance_of(context.predictions.forecast, mean) for mean in means)
        gap, apart = inside.gap.value, difference(inside.gap, outside.gap)
        if abs(gap) >= tolerance / 2 and departs(apart, tolerance, tests):
            values = [inside.mean_expected, inside.mean_observed.value]
            return fault("level", values, abs(gap) / tolerance)
    # Errors that grow with the outcomes, as under inflation, grow for the baseline too.
    own, rest = (part.positive_mean(part.losses) for part in ours)
    now, before = (part.mean(part.losses).value for part in baselines)
    expected = rest.value * max(now / (before or np.inf), 1)
    allowed = max((LOSS_RATIO - 1) * expected, SHARE_OF_BASELINE * now)
    if lasts and own.value - expected >= allowed and departs(difference(own, rest), allowed, tests):
        return fault("loss", [own.value, rest.value], (own.value - expected) / allowed)
    return None


def _chance_psi(*samples: Sample) -> float:
    """What sampling alone rarely exceeds: PSI over ten bins is a scaled chi-squared value."""
    units = (len(s) if s.groups is None else entity_codes(s.groups).max() + 1 for s in samples)
    return 22 * sum(1 / count for count in units)
