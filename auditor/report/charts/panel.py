"""Axes and panels: from values to places on a canvas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from auditor.report.charts.canvas import FAINT, INK, MUTED, RULE, Box, Canvas
from auditor.report.charts.labels import text_width, told_apart
from auditor.report.numbers import tick_labels

MISSING_SLOT = 0.22
ROW, DENSITY = 14, 11


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[float] = ()
    labels: Sequence[str] = ()
    bend: float | None = None
    """Beyond about this size the axis turns logarithmic."""
    missing: str | None = None
    """The label of a slot at the far end, where NaN is drawn."""

    @classmethod
    def around(cls, *values: Any, steps: int = 5, least: float = 0, shares: bool = False) -> "Axis":
        """A straight axis that holds all the values, and spans at least `least`."""
        known = np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in values])
        known = known[np.isfinite(known)]
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
        pad = max(0.04 * (high - low), (least - high + low) / 2) or 0.05 * abs(high) or 1
        low, high = low - pad * (low != 0 or high == 0 or least > 0), high + pad
        if shares and 0 <= known.min(initial=0) <= known.max(initial=0) <= 1:
            low, high = max(low, -0.005), min(high, 1.005)
        ticks = round_ticks(low, high, steps)
        labels = [f"{x}%" for x in tick_labels(100 * ticks)] if shares else tick_labels(ticks)
        return cls(low, high, list(ticks), labels)

    @classmethod
    def of_shares(cls) -> "Axis":
        return cls(0, 1, [0, 0.5, 1], ["0%", "50%", "100%"])

    @classmethod
    def of_rows(cls, labels: Sequence[str], room: float = 150) -> "Axis":
        """One slot for each label, from the top down."""
        short = told_apart(labels, room)
        return cls(len(labels) - 0.5, -0.5, range(len(labels)), short)

    @property
    def label_width(self) -> float:
        return max(map(text_width, self.labels), default=0) + 10

    def share(self, values: Any) -> np.ndarray:
        """How far along the axis each value lies, from 0 to 1."""
        values = np.asarray(values, dtype=float)
        low, high, bent = (self._bent(part) for part in (self.low, self.high, values))
        shares = ((bent - low) / (high - low)).clip(-50, 50)
        if self.missing is None:
            return shares
        return np.where(np.isnan(values), 1 - 0.42 * MISSING_SLOT, shares * (1 - MISSING_SLOT))

    def holds(self, values: np.ndarray) -> np.ndarray:
        low, high = sorted([self.low, self.high])
        return (values >= low) & (values <= high) | np.isnan(values) & (self.missing is not None)

    def _bent(self, values: Any) -> Any:
        return np.arcsinh(values / self.bend) if self.bend else values


def round_ticks(low: float, high: float, steps: int, whole: bool = False) -> np.ndarray:
    ticks = np.array(MaxNLocator(steps, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]


@dataclass(frozen=True)
class Panel:
    """`along` is the axis of the data, and `across` that of the figure shown for it.

    A sideways panel runs `along` downwards, which leaves room for long labels.
    """

    canvas: Canvas
    box: Box
    along: Axis
    across: Axis
    sideways: bool = False

    @classmethod
    def filling(
        cls, along: Axis, across: Axis, width: float, height: float, drop: float = 0
    ) -> "Panel":
        """On a canvas of its own, with its frame drawn. Rows of labels turn it sideways."""
        sideways = along.low > along.high
        canvas = Canvas(height + drop + 25, width)
        left = max((along if sideways else across).label_width, 26)
        panel = cls(canvas, (left, 6, width - 6, height + 6), along, across, sideways)
        panel.frame(drop=drop)
        return panel

    @classmethod
    def for_feature(cls, along: Axis, across: Axis, width: float) -> "Panel":
        """Along an ordered feature it leaves room below for the density of the rows."""
        height = 30 + 0.28 * width
        if along.low > along.high:
            return cls.filling(
                along,
                across,
                width,
                max(ROW * len(along.ticks), min(height, 2.2 * ROW * len(along.ticks))),
            )
        return cls.filling(along, across, width, height, DENSITY)

    def place(self, along: Any, across: Any) -> tuple[np.ndarray, np.ndarray]:
        left, top, right, bottom = self.box
        x, y = np.broadcast_arrays(self.along.share(along), self.across.share(across))
        x, y = (y, x) if self.sideways else (x, y)
        return left + x * (right - left), bottom - y * (bottom - top)

    def frame(self, drop: float = 0) -> None:
        """Rules and labels. `drop` leaves room between the panel and the labels below it."""
        left, top, right, bottom = self.box
        below, beside = (self.across, self.along) if self.sideways else (self.along, self.across)
        self.rules(self.across.ticks, RULE)
        if self.across.low <= 0 <= self.across.high:
            self.rules([0], FAINT)
        for share, label in zip(beside.share(beside.ticks), beside.labels, strict=True):
            color = INK if self.sideways else MUTED
            self.canvas.text(left - 6, bottom - share * (bottom - top), label, "right", color)
        marks = list(zip(below.ticks, below.labels, strict=True))
        marks += [] if below.missing is None else [(np.nan, below.missing)]
        edge, kept = np.inf, list[float]()
        for tick, label in reversed(marks):
            x, half = left + float(below.share(tick)) * (right - left), text_width(label) / 2
            if x + half < edge - 4:
                self.canvas.text(
                    np.clip(x, half, self.canvas.width - half), bottom + drop + 12, label, "center"
                )
                edge, kept = x - half, [*kept, x]
        if not self.sideways:
            self.canvas.lines(np.array(kept)[:, None], bottom + drop + np.array([0, 3]), FAINT)

    def rules(self, values: Sequence[float], color: str, dashed: bool = False) -> None:
        left, top, right, bottom = self.box
        x, y = self.place(0, np.array(values)[:, None])
        xs, ys = (x, [top, bottom]) if self.sideways else ([left, right], y)
        self.canvas.lines(xs, ys, color, dashed=dashed)

    def lines(
        self, along: Any, across: Any, color: str, width: float, dashed: bool = False
    ) -> None:
        self.canvas.lines(*self.place(along, across), color, width, dashed, self._clip)

    def dots(
        self, along: Any, across: Any, color: str, size: float = 6, hollow: bool = False
    ) -> None:
        along, across = np.asarray(along, dtype=float), np.asarray(across)
        inside = self.along.holds(along) & self.across.holds(across)
        self.canvas.dots(*self.place(along[inside], across[inside]), color, size, hollow)

    def cloud(self, along: np.ndarray, across: np.ndarray, colors: np.ndarray) -> None:
        """Outliers across the panel are drawn at its edge."""
        inside = self.along.holds(along)
        across = across[inside].clip(self.across.low, self.across.high)
        self.canvas.cloud(*self.place(along[inside], across), colors[inside])

    def boxes(self, along: Any, half: float, start: Any, end: Any, color: str) -> None:
        self.canvas.boxes(*self.place(along - half, start), *self.place(along + half, end), color)

    def spans(self, along: Any, low: Any, high: Any, color: str, width: float = 1.2) -> None:
        ends = np.column_stack([low, high]).astype(float)
        self.canvas.lines(
            *self.place(np.asarray(along)[:, None], ends), color, width, clip=self.box
        )

    @property
    def _clip(self) -> Box:
        left, top, right, bottom = self.box
        slot = 0 if self.along.missing is None else MISSING_SLOT * (right - left)
        return left, top, right - slot, bottom
