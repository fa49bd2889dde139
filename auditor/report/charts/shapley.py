"""Shapley values of many rows (a beeswarm) and of one (a waterfall)."""

from collections.abc import Mapping, Sequence

import numpy as np

from auditor.report.charts.canvas import (
    ACCENT,
    FAINT,
    INK,
    LOW_TO_HIGH,
    MISSING,
    MUTED,
    SERIES,
    WIDTH,
    Canvas,
    shortened,
)
from auditor.report.charts.panel import Axis, Panel
from auditor.report.numbers import number, signed

SWARM_ROW, WATERFALL_ROW = 22, 17
LEVELS = "#86a8a0"


def beeswarm(
    features: Sequence[str],
    values: np.ndarray,
    points: Sequence[np.ndarray | None],
    axis: str,
    words: Mapping[str, str],
) -> Canvas:
    """`values` is (rows, features). Features with levels have no low or high, and one colour."""
    along, across = Axis.of_rows(features), Axis.around(0, values, steps=7)
    bottom = 22 + SWARM_ROW * len(features)
    canvas = Canvas(bottom + 36)
    panel = Panel(canvas, (along.label_width, 22, WIDTH - 12, bottom), along, across, sideways=True)
    panel.frame()
    rng = np.random.default_rng(0)
    places, colors, ordered = np.empty(values.shape), np.full(values.shape, LEVELS), []
    for at, column in enumerate(values.T):
        cell = (across.share(column) * 90).astype(int)
        crowd = np.sqrt(np.bincount(cell))
        places[:, at] = at + 0.4 * rng.uniform(-1, 1, len(cell)) * crowd[cell] / crowd.max()
        if (own := points[at]) is not None and own.dtype != object:
            ordered.append(own)
            colors[:, at] = colours_of(own)
    panel.cloud(places, values, colors)
    key = [("", "", words["value"]), *colour_key(np.concatenate([[0.0], *ordered]), words)]
    key = key * bool(ordered) + [("dot", LEVELS, words["levels"])] * (len(ordered) < len(features))
    canvas.legend(min(along.label_width, 100), 8, key)
    canvas.text((along.label_width + WIDTH) / 2, bottom + 28, shortened(axis, 420), "center", INK)
    return canvas


def colours_of(values: np.ndarray) -> np.ndarray:
    return np.array([*LOW_TO_HIGH, MISSING])[_shades(values)]


def colour_key(by: np.ndarray, words: Mapping[str, str]) -> list[tuple[str, str, str]]:
    low, _, high = LOW_TO_HIGH
    if by.dtype == bool:
        return [("dot", high, shortened(words["level"], 115)), ("dot", low, words["other"])]
    gaps = [("dot", MISSING, words["missing"])] * bool(np.isnan(by).any())
    return [("dot", low, words["low"]), ("dot", high, words["high"]), *gaps]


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
    labels: Sequence[str], steps: Sequence[float], start: float, ends: Sequence[str], axis: str
) -> Canvas:
    """From the baseline in the first row to the prediction in the last."""
    reached = start + np.cumsum([0, *steps])
    along, across = Axis.of_rows([ends[0], *labels, ends[1]], 260), Axis.around(reached, steps=4)
    bottom = 4 + WATERFALL_ROW * len(along.ticks)
    canvas = Canvas(bottom + 36)
    left = max(along.label_width, 215)
    panel = Panel(canvas, (left, 4, WIDTH - 72, bottom), along, across, sideways=True)
    panel.frame()
    rows, rises = np.arange(1, len(reached)), np.array(steps) > 0
    panel.lines(np.arange(len(reached))[:, None] + [0, 1], reached[:, None], FAINT, 1)
    for chosen, color in ((rises, ACCENT), (~rises, SERIES[1])):
        panel.boxes(rows[chosen], 0.33, reached[:-1][chosen], reached[1:][chosen], color)
    panel.dots([0, len(reached)], reached[[0, -1]], INK)
    for row, figure in enumerate([number(start), *map(signed, steps), number(reached[-1])]):
        color = MUTED if row in rows else INK
        canvas.text(WIDTH - 1, panel.place(row, 0)[1], figure, "right", color)
    canvas.text((left + WIDTH - 72) / 2, bottom + 28, shortened(axis, 390), "center", INK)
    return canvas
