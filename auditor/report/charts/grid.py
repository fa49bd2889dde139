"""A heat map of the strength of association."""

from collections.abc import Sequence

import numpy as np

from auditor.report.charts.canvas import INK, WIDTH, Canvas
from auditor.report.charts.panel import Axis

SHADES = ("#f1f4f8", "#d3e1f2", "#9fc0e5", "#5590cf", "#174a86")


def heat_map(features: Sequence[str], strengths: np.ndarray, key: str) -> Canvas:
    """The lower triangle. Columns go by the numbers of the rows, so no name has to be tilted."""
    count = len(features)
    rows = Axis.of_rows([f"{name}  {at}" for at, name in enumerate(features, 1)])
    left = rows.label_width
    width, height = min((WIDTH - left) / count, 34), 17
    bottom = 24 + height * count
    canvas = Canvas(bottom + 18)
    shade = np.digitize(strengths, [0.2, 0.4, 0.6, 0.8])
    for at, color in enumerate(SHADES):
        row, column = np.nonzero(np.tril((shade == at) & ~np.isnan(strengths), -1))
        x, y = left + column * width, 24 + row * height
        canvas.boxes(x + 0.6, y + 0.6, x + width - 0.6, y + height - 0.6, color)
    for at, label in enumerate(rows.labels):
        canvas.text(left - 7, 24 + (at + 0.5) * height, label, "right", INK)
        if at < count - 1:
            canvas.text(left + (at + 0.5) * width, bottom + 9, at + 1, "center")
    bands = ["0–0.2", "0.2–0.4", "0.4–0.6", "0.6–0.8", "0.8–1"]
    canvas.legend(
        min(left, 60), 8, [("", "", key), *(("box", *e) for e in zip(SHADES, bands, strict=True))]
    )
    return canvas
