"""Bars that run across the page, with intervals and with their figures at the right."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from auditor.report.charts.canvas import (
    INK,
    PALE_SERIES,
    SERIES,
    WIDTH,
    Canvas,
    shortened,
    text_width,
)
from auditor.report.charts.panel import Axis, Panel


def bars(
    labels: Sequence[str],
    series: Sequence[Mapping[str, Any]],
    axis: str,
    figures: Sequence[str] = (),
    reference: float | None = None,
    shares: bool = False,
) -> Canvas:
    """Each series has a `name` and `values`, and may have `low` and `high`. None leaves a gap.

    A series with `dots` is drawn as points on their ranges, and not from zero.
    """
    numbers = [
        {
            part: np.array(one[part], dtype=float)
            for part in ("values", "low", "high")
            if part in one
        }
        for one in series
    ]
    along = Axis.of_rows([str(label) for label in labels])
    extents = [values for one in numbers for values in one.values()]
    across = Axis.around(0, reference, *extents, shares=shares)
    top = 24 if len(series) > 1 else 4
    bottom = top + (11 + 6 * len(series)) * len(labels)
    canvas = Canvas(bottom + 36)
    left = max(along.label_width, 40)
    right = WIDTH - 12 - max((text_width(figure) for figure in figures), default=0)
    panel = Panel(canvas, (left, top, right, bottom), along, across, sideways=True)
    panel.frame()
    thickness = 0.72 / len(series)
    # Intervals are drawn over the bars, which must then be pale.
    colours = [*PALE_SERIES] * len(series) if "low" in numbers[0] else [*SERIES] * len(series)
    for at, (one, color) in enumerate(zip(numbers, colours, strict=False)):
        places = np.arange(len(labels)) + (at - (len(series) - 1) / 2) * thickness
        if series[at].get("dots"):
            panel.boxes(places, thickness / 3, one["low"], one["high"], color)
            panel.dots(places, one["values"], INK)
            continue
        panel.boxes(places, thickness * 0.46, 0, one["values"], color)
        if "low" in one:
            panel.spans(places, one["low"], one["high"], INK)
    if reference is not None:
        panel.rules([reference], INK, dashed=True)
    for row, figure in enumerate(figures):
        canvas.text(WIDTH - 1, panel.place(row, 0)[1], figure, "right")
    if len(series) > 1:
        key = [
            ("box", color, str(one["name"])) for one, color in zip(series, colours, strict=False)
        ]
        canvas.legend(min(left, 100) - 4, 8, key)
    axis = shortened(axis, WIDTH)
    canvas.text(
        min((left + right) / 2, WIDTH - text_width(axis) / 2), bottom + 28, axis, "center", INK
    )
    return canvas
