"""Bars that run across the page, with intervals and with their figures at the right."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from auditor.report.charts.canvas import INK, SERIES, WIDTH, Canvas
from auditor.report.charts.labels import text_width
from auditor.report.charts.panel import Axis, Panel


def bars(
    labels: Sequence[str],
    series: Sequence[Mapping[str, Any]],
    figures: Sequence[str] = (),
    reference: float | None = None,
    shares: bool = False,
    words: Mapping[str, str] | None = None,
    row: float = 17,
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
    right = WIDTH - 10 - max((text_width(figure) for figure in figures), default=0)
    along = Axis.of_rows([str(label) for label in labels], right / 2)
    extents = [values for one in numbers for values in one.values()]
    across = Axis.around(0, reference, *extents, steps=6, shares=shares)
    bottom = 2 + (row + 6 * (len(series) - 1)) * len(labels)
    canvas = Canvas(bottom + 19)
    panel = Panel(canvas, (max(along.label_width, 40), 2, right, bottom), along, across, True)
    panel.frame()
    thickness, colours = 0.72 / len(series), SERIES * len(series)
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
        canvas.key.append(("dashed", INK, words["overall"] if words else ""))
    for row, figure in enumerate(figures):
        canvas.text(WIDTH - 1, panel.place(row, 0)[1], figure, "right")
    if len(series) > 1:
        canvas.key += [
            ("box", color, str(one["name"])) for one, color in zip(series, colours, strict=False)
        ]
    return canvas
