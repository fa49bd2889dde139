"""Shapley values: of all features (a beeswarm), along one, and of one row (a waterfall)."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from auditor.report.charts.canvas import (
    FAINT,
    INK,
    LOW_TO_HIGH,
    MISSING,
    MUTED,
    SERIES,
    WIDTH,
    Canvas,
    Mark,
)
from auditor.report.charts.feature_axis import feature_axis
from auditor.report.charts.labels import text_width
from auditor.report.charts.panel import Axis, Panel
from auditor.report.numbers import to_same_place
from auditor.results.columns import Column
from auditor.results.effects import Curve

SWARM_ROW, WATERFALL_ROW = 23, 16
OUTLIERS = [0.005, 0.995]
LEVELS = SERIES[2]


def beeswarm(
    features: Sequence[str],
    values: np.ndarray,
    points: Sequence[np.ndarray | None],
    words: Mapping[str, str],
) -> Canvas:
    """`values` is (rows, features). Features with levels have no low or high, and one colour."""
    along, across = (
        Axis.of_rows(features, 120),
        Axis.around(0, np.quantile(values, OUTLIERS, axis=0)),
    )
    bottom = 2 + SWARM_ROW * len(features)
    canvas = Canvas(bottom + 19)
    panel = Panel(canvas, (along.label_width, 2, WIDTH - 6, bottom), along, across, sideways=True)
    panel.frame()
    rng = np.random.default_rng(0)
    places, colors, ordered = np.empty(values.shape), np.full(values.shape, LEVELS), []
    for at, column in enumerate(values.T):
        cell = (across.share(column).clip(0, 1) * 90).astype(int)
        crowd = np.sqrt(np.bincount(cell))
        places[:, at] = at + 0.4 * rng.uniform(-1, 1, len(cell)) * crowd[cell] / crowd.max()
        if (own := points[at]) is not None and own.dtype != object:
            ordered.append(own)
            colors[:, at] = _colours(own)
    panel.cloud(places, values, colors)
    canvas.key = _key(colors, words) + [("dot", LEVELS, words["levels"])] * (LEVELS in colors)
    return canvas


def dependence(
    curve: Curve,
    column: Column,
    points: np.ndarray,
    values: np.ndarray,
    partner: np.ndarray | None,
    least: float,
    words: Mapping[str, str],
) -> Canvas:
    """One feature's Shapley values along the axis of its curve, coloured by a partner's values."""
    along = feature_axis(curve, column, words["missing"], WIDTH)
    if curve.labels is not None:
        slot = {label: at for at, label in enumerate(curve.labels)}
        points = np.array([slot.get(label, -2) for label in points], dtype=float)
        points += np.random.default_rng(0).uniform(-0.27, 0.27, len(points))
    elif len(steps := np.diff(np.unique(points[~np.isnan(points)]))) in range(1, 12):
        points = points + np.random.default_rng(0).uniform(-0.15, 0.15, len(points)) * steps.min()
    drawn = values[along.holds(points)]
    across = Axis.around(0, np.quantile(drawn, OUTLIERS) if len(drawn) else 0, least=least, steps=4)
    panel = Panel.for_feature(along, across, WIDTH)
    if partner is None:
        panel.cloud(points, values, np.full(len(points), SERIES[0]))
        return panel.canvas
    colours = _colours(partner)
    panel.cloud(points, values, colours)
    if partner.dtype == bool:
        words = {**words, "low": words["not_level"], "high": words["level"]}
    panel.canvas.key = _key(colours, words)
    return panel.canvas


def _colours(values: np.ndarray) -> np.ndarray:
    return np.array([*LOW_TO_HIGH, MISSING])[_shades(values)]


def _key(colours: np.ndarray, words: Mapping[str, str]) -> list[Mark]:
    names = zip((*LOW_TO_HIGH, MISSING), ("low", "middle", "high", "missing"), strict=True)
    return [("dot", colour, words[name]) for colour, name in names if colour in colours]


def _shades(by: np.ndarray) -> np.ndarray:
    """0 to 2 from low to high, and 3 for missing."""
    if by.dtype == bool:
        return 2 * by
    present = by[~np.isnan(by)]
    low, high = np.quantile(present, [1 / 3, 2 / 3]) if len(present) else (0, 0)
    if low == high:  # one value fills the middle, and is the lowest or the highest if it is an end
        middle = (
            0 if low == present.min(initial=np.inf) else 2 if low == present.max(initial=0) else 1
        )
        return np.select([np.isnan(by), by < low, by > high], [3, 0, 2], middle)
    return np.select([np.isnan(by), by <= low, by >= high], [3, 0, 2], 1)


def waterfall(
    labels: Sequence[str],
    steps: Sequence[float],
    start: float,
    largest: float,
    words: Mapping[str, str],
) -> Canvas:
    """From the baseline in the first row to the prediction in the last, rounded by `largest`."""
    reached = start + np.cumsum([0, *steps])
    first, last, *figures = to_same_place([start, reached[-1], *steps], largest)
    figures = [
        first,
        *("+" * bool(s > 0 and f.strip("0.")) + f for s, f in zip(steps, figures, strict=True)),
        last,
    ]
    right = WIDTH - 8 - max(map(text_width, figures))
    along = Axis.of_rows([words["average"], *labels, words["this_row"]], 165)
    bottom = 2 + WATERFALL_ROW * len(along.ticks)
    canvas = Canvas(bottom + 2)
    across = replace(Axis.around(reached), ticks=(), labels=())
    panel = Panel(canvas, (175, 2, right, bottom), along, across, sideways=True)
    panel.frame()
    rows, rises = np.arange(1, len(reached)), np.array(steps) > 0
    panel.lines(np.arange(len(reached))[:, None] + [0, 1], reached[:, None], FAINT, 1)
    for chosen, color, name in ((rises, SERIES[0], "raises"), (~rises, SERIES[1], "lowers")):
        panel.boxes(rows[chosen], 0.33, reached[:-1][chosen], reached[1:][chosen], color)
        canvas.key.append(("box", color, words[name]))
    panel.dots([0, len(reached)], reached[[0, -1]], INK)
    for row, figure in enumerate(figures):
        canvas.text(
            WIDTH - 1, panel.place(row, 0)[1], figure, "right", MUTED if row in rows else INK
        )
    return canvas
