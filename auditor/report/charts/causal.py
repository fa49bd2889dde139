"""A plain trend against the model's curve, and the owner's causal graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from auditor.report.charts.canvas import (
    ACCENT,
    INK,
    MISSING,
    MUTED,
    PALE,
    RULE,
    SERIES,
    WIDTH,
    Canvas,
)
from auditor.report.charts.feature_axis import feature_axis, slots
from auditor.report.charts.labels import shortened, text_width
from auditor.report.charts.panel import Axis, Panel
from auditor.results.causal import Reversal
from auditor.results.columns import Column

NODE_HEIGHT, ROW_GAP, PADDING, GAP = 22, 26, 7, 12
NAME_ROOM = 130


def reversal(found: Reversal, column: Column, names: Sequence[str]) -> Canvas:
    """`names` are those of the plain trend and of the model's curve."""
    along = feature_axis(found.trend, column, "", WIDTH)
    across = Axis.around(found.trend.values, found.curve.values, steps=4)
    panel, places = Panel.for_feature(along, across, WIDTH), slots(found.trend, found.trend)
    colors, sideways = (SERIES[1], ACCENT), panel.sideways
    for curve, color in zip((found.trend, found.curve), colors, strict=True):
        if not sideways:
            panel.lines(places, curve.values[:, 0], color, 2, dashed=curve is found.trend)
        panel.dots(places, curve.values[:, 0], color, hollow=sideways and curve is found.trend)
    marks = ("ring", "dot") if sideways else ("dashed", "line")
    panel.canvas.key = list(zip(marks, colors, names, strict=True))
    return panel.canvas


@dataclass(eq=False)
class Node:
    """A name, or without one a place where an arrow passes through a row."""

    name: str | None
    width: float = 0
    x: float = 0
    above: list["Node"] = field(default_factory=list)
    below: list["Node"] = field(default_factory=list)


def causal_graph(
    causes: Mapping[str, Sequence[str]], target: str, unrecorded: Collection[str]
) -> Canvas:
    """Arrows run downwards. `causes` holds every name, causes before their effects."""
    rows = layered(causes, WIDTH)
    canvas = Canvas(len(rows) * (NODE_HEIGHT + ROW_GAP) - ROW_GAP + 4)
    for number, row in enumerate(rows):
        top = 2 + number * (NODE_HEIGHT + ROW_GAP)
        bottom = top + NODE_HEIGHT
        for node in row:
            for child in node.below:
                start, end = _port(node, child, node.below), _port(child, node, child.above)
                _arrow(canvas, (start, bottom), (end, bottom + ROW_GAP), child.name is not None)
            left, right = node.x - node.width / 2, node.x + node.width / 2
            if node.name is None:
                canvas.lines([node.x, node.x], [top, bottom], MUTED)
                continue
            if node.name in unrecorded:
                xs, ys = [left, right, right, left, left], [top, top, bottom, bottom, top]
                canvas.lines(xs, ys, MISSING, 1.2, dashed=True)
            else:
                canvas.boxes(left, top, right, bottom, PALE if node.name == target else RULE)
            label = shortened(node.name, NAME_ROOM)
            canvas.text(node.x, top + NODE_HEIGHT / 2, label, "center", INK)
    return canvas


def layered(causes: Mapping[str, Sequence[str]], width: float) -> list[list[Node]]:
    """Rows of nodes, ordered to keep crossings few (Sugiyama, Tagawa and Toda 1981)."""
    nodes = {n: Node(n, text_width(shortened(n, NAME_ROOM)) + 2 * PADDING) for n in causes}
    for name, node in nodes.items():  # room for the heads of its arrows
        heads = sum(name in effects for effects in causes.values())
        node.width = max(node.width, min(10 * heads, NAME_ROOM))
    # From the bottom up, each name goes into the lowest row above its effects that has room.
    rows: list[list[Node]] = []
    level: dict[str, int] = {}
    for name in reversed(list(causes)):
        at = max((level[effect] + 1 for effect in causes[name]), default=0)
        while at < len(rows) and _needed([*rows[at], nodes[name]]) > 0.85 * width:
            at += 1
        rows += [[]] * (at == len(rows))
        rows[at].insert(0, nodes[name])
        level[name] = at
    for name, effects in causes.items():
        # A name's arrows share one line through the rows that they pass, and branch off it.
        upper = nodes[name]
        for at in range(
            level[name] - 1, min((level[e] for e in effects), default=len(rows)) - 1, -1
        ):
            lower = [nodes[effect] for effect in effects if level[effect] == at]
            if any(level[effect] < at for effect in effects):
                lower.append(Node(None))
                rows[at].append(lower[-1])
            upper.below = lower
            for node in lower:
                node.above.append(upper)
            upper = lower[-1]
    rows.reverse()
    for row in rows:
        _spread(row, width)
    for sweep in range(7):
        for row in reversed(rows) if sweep % 2 else rows:
            row.sort(
                key=lambda n: np.mean([o.x for o in (n.below if sweep % 2 else n.above) or [n]])
            )
            _spread(row, width)
    for row in [*rows, *reversed(rows)] * 6:
        _straighten(row, width)
    return rows


def _needed(row: Sequence[Node]) -> float:
    return sum(node.width + GAP for node in row)


def _spread(row: Sequence[Node], width: float) -> None:
    gap = (width - sum(node.width for node in row)) / len(row)
    edge = gap / 2
    for node in row:
        node.x, edge = edge + node.width / 2, edge + node.width + gap


def _straighten(row: Sequence[Node], width: float) -> None:
    """Move each node toward its neighbours, as far as the order and the room allow."""
    if _needed(row) > width:
        return
    wanted = np.array([np.mean([o.x for o in n.above + n.below or [n]]) for n in row])
    rooms = np.array([node.width + (3 * GAP if _needed(row) < width / 2 else GAP) for node in row])
    rooms = rooms * min(width / rooms.sum(), 1)
    packed = np.cumsum(rooms) - rooms / 2
    shifts = wanted - packed
    shifts = (np.maximum.accumulate(shifts) + np.minimum.accumulate(shifts[::-1])[::-1]) / 2
    for node, x in zip(row, packed + shifts.clip(0, width - rooms.sum()), strict=True):
        node.x = x


def _port(node: Node, other: Node, fellows: Sequence[Node]) -> float:
    """Where the arrow to or from `other` meets the node: all are spread along its side."""
    place = sorted(fellows, key=lambda fellow: fellow.x).index(other)
    return node.x + node.width * ((place + 0.5) / len(fellows) - 0.5) * 0.9


def _arrow(
    canvas: Canvas, start: tuple[float, float], end: tuple[float, float], head: bool
) -> None:
    """An S that leaves and arrives straight down."""
    steps = np.linspace(0, 1, 17)
    stem = 6 * head
    xs = start[0] + (end[0] - start[0]) * steps**2 * (3 - 2 * steps)
    ys = start[1] + (end[1] - stem - start[1]) * (1.5 * steps * (1 - steps) + steps**3)
    canvas.lines([*xs, end[0]], [*ys, end[1]], MUTED)
    if head:
        canvas.lines(end[0] + np.array([-3, 0, 3]), end[1] - np.array([5.5, 0.5, 5.5]), MUTED, 1.3)
