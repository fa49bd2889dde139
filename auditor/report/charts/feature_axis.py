"""The axis along a feature: numbers, dates or levels, with a slot for missing."""

from dataclasses import replace

import numpy as np
from matplotlib import dates

from auditor.report.charts.canvas import shortened
from auditor.report.charts.panel import Axis, round_ticks
from auditor.report.numbers import percent, tick_labels
from auditor.results.columns import Column
from auditor.results.effects import Curve

LEVEL_ROOM = 130


def feature_axis(
    curve: Curve, column: Column, missing: str, span: tuple[float, float] | None, steps: int
) -> Axis:
    """Where a few rows lie far out, the axis ends at `span`. A long tail bends it."""
    if curve.labels is not None:
        names = [
            missing if label is None else shortened(label, LEVEL_ROOM) for label in curve.labels
        ]
        if curve.shares is not None:
            shares = [percent(share) if share >= 0.001 else "<0.1%" for share in curve.shares]
            names = [f"{name} ({share})" for name, share in zip(names, shares, strict=True)]
        return Axis.of_rows(names)
    assert curve.positions is not None
    points = curve.positions[np.isfinite(curve.positions)]
    low, high = points.min(), points.max()
    inner = span if span and span[0] < span[1] and column.distinct > 12 else (low, high)
    crowded = np.median(points) - inner[0] < 0.1 * (inner[1] - inner[0])
    bend = None
    if crowded and low >= 0 and column.kind != "date" and len(points) > 12:
        bend = float(np.quantile(points[points > 0], 0.1))
    whole = Axis(low, high, bend=bend) if low < high else Axis(low - 1, high + 1)
    if low < high and np.ptp(whole.share(inner)) < 0.75:
        whole = replace(whole, low=inner[0], high=inner[1])
    ticks, labels = _ticks(whole, column, steps)
    margin = 0.04 if len(points) > 12 else 0.5 / len(points)
    ends = np.array([whole.low, whole.high])
    ends = np.arcsinh(ends / bend) if bend else ends
    ends = ends + np.ptp(ends) * np.array([-margin, margin])
    low, high = bend * np.sinh(ends) if bend else ends
    slot = missing if len(points) < len(curve.positions) else None
    return Axis(low, high, list(ticks), labels, bend, slot)


def slots(curve: Curve, order: Curve) -> np.ndarray:
    """Where the curve's points lie on the axis that was made for `order`."""
    if curve.labels is None or order.labels is None:
        return np.asarray(curve.positions)
    return np.array([order.labels.index(label) for label in curve.labels], dtype=float)


def _ticks(axis: Axis, column: Column, steps: int) -> tuple[np.ndarray, list[str]]:
    if column.kind == "date":
        ends = dates.num2date(axis.low), dates.num2date(axis.high)
        ticks = np.array(dates.AutoDateLocator(minticks=2, maxticks=steps + 1).tick_values(*ends))
        ticks = ticks[(ticks >= axis.low) & (ticks <= axis.high)]
        gap = np.diff(ticks).min(initial=np.inf if len(ticks) > 1 else 1)
        form = (
            "%Y"
            if gap > 360
            else "%Y-%m"
            if gap > 27
            else "%Y-%m-%d"
            if gap >= 1
            else "%d %b %H:%M"
        )
        return ticks, [dates.num2date(tick).strftime(form) for tick in ticks]
    if axis.bend:
        decades = 10.0 ** np.arange(np.floor(np.log10(axis.bend)), np.log10(axis.high) + 1)
        ticks = np.append(0, np.outer(decades, [1] if axis.high > 300 * axis.bend else [1, 3]))
        ticks = ticks[
            (ticks >= axis.low) & (ticks <= axis.high) & ((ticks == 0) | (ticks >= axis.bend))
        ]
        return ticks, [tick_labels(np.array([tick]))[0] for tick in ticks]
    ticks = round_ticks(
        axis.low, axis.high, steps, column.kind == "integer" or column.distinct <= 2
    )
    return ticks, tick_labels(ticks)
