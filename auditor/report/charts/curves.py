"""Small panels in a grid: curves along features, and calibration."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from auditor.report.charts.canvas import ACCENT, FAINT, INK, SERIES, WIDTH, Canvas, shortened
from auditor.report.charts.feature_axis import feature_axis, slots
from auditor.report.charts.panel import Axis, Panel
from auditor.results.performance import Calibration

CELL = 158


def curves(panels: Sequence[Mapping[str, Any]], names: Sequence[str], missing: str) -> Canvas:
    """Each panel has a `title`, a `column`, an `output` and its `curves`, one for each name."""
    top = 22 * (len(names) > 1)
    alongs = [feature_axis(p["curves"][0], p["column"], missing, p.get("span"), 4) for p in panels]
    needs = [max(CELL, 56 + 15 * len(axis.ticks) * (axis.low > axis.high)) for axis in alongs]
    heights = [max(needs[at : at + 2]) for at in range(0, len(panels), 2)]
    canvas = Canvas(top + sum(heights))
    for at, (spec, along) in enumerate(zip(panels, alongs, strict=True)):
        output, first = spec["output"], spec["curves"][0]
        parts = [p for c in spec["curves"] for p in (c.values, c.low, c.high) if p is not None]
        sideways, places = first.labels is not None, slots(first, first)
        shown = along.holds(places)
        across = Axis.around(*(part[shown, output] for part in parts), steps=4)
        x, y = at % 2 * WIDTH / 2, top + sum(heights[: at // 2])
        left = x + max((along if sideways else across).label_width, 40)
        box = left, y + 20, x + WIDTH / 2 - 16, y + heights[at // 2] - 32
        panel = Panel(canvas, box, along, across, sideways)
        panel.frame()
        canvas.text(x, y + 7, shortened(spec["title"], WIDTH / 2 - 16), color=INK)
        apart = np.isnan(places) | sideways
        for curve, color in reversed(list(zip(spec["curves"], SERIES * 9, strict=False))):
            if curve.low is not None:
                band = np.stack([curve.low, curve.high])[:, ~apart, output]
                panel.lines(places[~apart], band, color, 0.9, dashed=True)
            panel.lines(places[~apart], curve.values[~apart, output], color, 2)
            panel.dots(places[apart], curve.values[apart, output], color)
    if len(names) > 1:
        canvas.legend(0, 8, [("line", *entry) for entry in zip(SERIES * 9, names, strict=False)])
    return canvas


def calibration(
    outputs: Sequence[Calibration], titles: Sequence[str], shares: bool, x_name: str, y_name: str
) -> Canvas:
    columns = min(len(outputs), 3)
    width, height = (380, 200) if columns == 1 else (WIDTH / columns, CELL)
    bottom = 16 + height * -(-len(outputs) // columns)
    canvas, margin = Canvas(bottom + 12), (WIDTH - width * columns) / 2
    canvas.text(margin, 7, y_name, color=INK)
    for at, (one, title) in enumerate(zip(outputs, titles, strict=True)):
        extents = [0, 1] if columns > 1 else [one.predicted, one.low, one.high, one.observed]
        axis = Axis.around(*extents, shares=shares)
        x, y = margin + at % columns * width, 16 + at // columns * height
        box = x + axis.label_width, y + (6 if columns == 1 else 20), x + width - 16, y + height - 24
        panel = Panel(canvas, box, axis, axis)
        panel.frame()
        if columns > 1:
            canvas.text(box[0], y + 10, shortened(title, width - 50), color=INK)
        panel.lines([axis.low, axis.high], [axis.low, axis.high], FAINT, 1.2, dashed=True)
        panel.spans(one.predicted, one.low, one.high, ACCENT)
        panel.dots(one.predicted, one.observed, ACCENT)
    canvas.text(WIDTH / 2 + 10, bottom + 4, x_name, "center", INK)
    return canvas
