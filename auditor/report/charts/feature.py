"""One feature: PD, ICE and ALE beside its Shapley values, on one scale, over the data's density."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditor.report.charts.canvas import ACCENT, FAINT, INK, PALE, WIDTH, Canvas, shortened
from auditor.report.charts.feature_axis import feature_axis, slots
from auditor.report.charts.panel import Axis, Panel
from auditor.report.charts.shapley import colour_key, colours_of
from auditor.results.columns import Column
from auditor.results.effects import Curve, Effect

HEIGHT, ROW, GAP, DENSITY = 96, 17, 18, 14
ICE, DOTS, BACKDROP = "#cdd4dd", "#5f97d3", "#f8fafc"


@dataclass(frozen=True)
class _Lines:
    """One output's curves, each centred on its own mean over the data."""

    dependence: np.ndarray
    ice: np.ndarray
    local: np.ndarray | None

    @classmethod
    def of(cls, effect: Effect, output: int) -> "_Lines":
        curve, ale = effect.partial_dependence, effect.accumulated_local_effects
        assert curve is not None and curve.ice is not None and curve.shares is not None
        dependence, ice = _centred(curve, curve.values[:, output]), curve.ice[..., output]
        if ale is None:
            return cls(dependence, _centred(curve, ice).T, None)
        # ALE leaves out the rows without a value, so it is levelled with PD on the others.
        present = np.isin(slots(curve, curve), slots(ale, curve))
        level = np.average(dependence[present], weights=curve.shares[present] + 1e-12)
        return cls(dependence, _centred(curve, ice).T, _centred(ale, ale.values[:, output]) + level)


def feature(
    effect: Effect,
    column: Column,
    outputs: Mapping[int, str],
    values: np.ndarray | None,
    points: np.ndarray | None,
    partner: np.ndarray | None,
    shift: np.ndarray | None,
    ale_leads: bool,
    least: float,
    words: Mapping[str, str],
) -> Canvas:
    """`values` are Shapley values, as (rows, outputs), of rows that lie at `points`.

    One output has its two panels side by side. Several have a column each.
    """
    curve, several = effect.partial_dependence, len(outputs) > 1
    assert curve is not None
    sideways = curve.labels is not None
    along = feature_axis(curve, column, words["missing"], effect.span, 3 if several else 5)
    lines = {output: _Lines.of(effect, output) for output in outputs}
    drawn = values if values is None or points is None or sideways else values[along.holds(points)]
    across = _shared_scale(effect, along, list(lines.values()), drawn, list(outputs), least)
    height = max(ROW * len(along.ticks), 2.4 * ROW) if sideways else HEIGHT - 20 * several
    drop = 0 if sideways else DENSITY
    head = 40 + 14 * several
    band = head + height + drop + 22
    canvas = Canvas(band * (2 if several and values is not None else 1) + 14)
    left = max((along if sideways else across).label_width, 30)
    count = len(outputs) if several else 1 + (values is not None)
    width = (WIDTH - 10 - left - GAP * (count - 1)) / count

    def panel(at: int, row: int, title: str) -> Panel:
        x, y = left + at * (width + GAP), row * band + head
        made = Panel(canvas, (x, y, x + width, y + height), along, across, sideways)
        canvas.boxes(*made.box, BACKDROP)
        made.frame(left_labels=at == 0, drop=drop)
        if several:
            canvas.text(x, y - 9, shortened(title, width), color=INK)
        if not sideways:
            _density(made, effect, column)
        return made

    for at, (output, title) in enumerate(outputs.items()):
        _curves(panel(at, 0, title), effect, lines[output], ale_leads)
        if values is not None and points is not None:
            second = panel(at, 1, title) if several else panel(1, 0, title)
            _dependence(second, curve, points, values[:, output], partner)
            if shift is not None:
                shifted = curve.values[:, output] - shift[output]
                _trace(second, slots(curve, curve), shifted, INK, 0.9, hollow=True)

    marks = ("dot", "ring", "dot") if sideways else ("line", "dashed", "line")
    colours = (INK, ACCENT, FAINT) if ale_leads else (ACCENT, INK, FAINT)
    key = list(zip(marks, colours, (words["pd"], words["ale"], words["ice"]), strict=True))
    title = words["curves"] if sideways else words["centred"]
    canvas.text(left, 8, shortened(title, WIDTH - left if several else width + 10), color=INK)
    key, until = key if effect.accumulated_local_effects else key[::2], float(WIDTH)
    if values is not None:
        x, y = (left, band + 8) if several else (left + width + GAP, 8)
        canvas.text(x, y, words["shapley"], color=INK)
        dots = [("ring" if sideways else "line", INK, words["pd"])] * (shift is not None)
        if partner is not None:
            dots = [("", "", shortened(words["partner"], 110) + ":"), *colour_key(partner, words)]
        start = canvas.legend(x, y + 16, dots)
        until = WIDTH if several else start - 10
    canvas.legend(left - 4, 24, key, until)
    label = words["scale"] if sideways else words["axis"] + words["bent"] * bool(along.bend)
    canvas.text(
        (left + WIDTH) / 2, canvas.height - 8, shortened(label, WIDTH - left), "center", INK
    )
    return canvas


def _centred(curve: Curve, values: np.ndarray) -> np.ndarray:
    return values - np.average(values, axis=0, weights=curve.shares)


def _shared_scale(
    effect: Effect,
    along: Axis,
    lines: Sequence[_Lines],
    values: np.ndarray | None,
    outputs: Sequence[int],
    least: float,
) -> Axis:
    curve, ale = effect.partial_dependence, effect.accumulated_local_effects
    assert curve is not None

    def shown(part: Curve) -> np.ndarray:
        return along.holds(slots(part, curve))

    extents = [line.dependence[shown(curve)] for line in lines]
    extents += [np.quantile(line.ice[:, shown(curve)], [0.05, 0.95], axis=0) for line in lines]
    extents += [line.local[shown(ale)] for line in lines if ale and line.local is not None]
    if values is not None and len(values):
        extents.append(np.quantile(values[:, outputs], [0.005, 0.995], axis=0))
    return Axis.around(0, *extents, least=least, steps=4 if len(outputs) > 1 else 5)


def _curves(panel: Panel, effect: Effect, lines: _Lines, ale_leads: bool) -> None:
    curve, ale = effect.partial_dependence, effect.accumulated_local_effects
    assert curve is not None
    places = slots(curve, curve)
    apart = np.isnan(places) | panel.sideways
    if not panel.sideways:
        panel.lines(places[~apart], lines.ice[:, ~apart], ICE, 0.6)
    # Between levels no line may suggest an order, so single rows show as short strokes.
    x, y = panel.place(places[apart], lines.ice[:, apart].clip(panel.across.low, panel.across.high))
    stroke = np.array([-4, 4])
    x, y = x.reshape(-1, 1), y.reshape(-1, 1)
    if x.size:
        x, y = (x, y + stroke) if panel.sideways else (x + stroke, y)
        panel.canvas.lines(x, y, ICE, 0.9)
    first, second = (INK, ACCENT) if ale_leads else (ACCENT, INK)
    _trace(panel, places, lines.dependence, first, 1.1 if ale_leads else 2.2)
    if ale is not None and panel.sideways:
        panel.dots(slots(ale, curve), lines.local, second, 8.5, hollow=True)
    elif ale is not None:
        panel.lines(ale.positions, lines.local, second, 2.2 if ale_leads else 1.3, dashed=True)


def _trace(
    panel: Panel,
    places: np.ndarray,
    values: np.ndarray,
    color: str,
    width: float,
    hollow: bool = False,
) -> None:
    apart = np.isnan(places) | panel.sideways
    if not panel.sideways:
        panel.lines(places[~apart], values[~apart], color, width)
    dotted = apart | (len(places) <= 12)
    if dotted.any():
        panel.dots(places[dotted], values[dotted], color, 8 if hollow else 3.6 + width, hollow)


def _dependence(
    panel: Panel, curve: Curve, points: np.ndarray, values: np.ndarray, partner: np.ndarray | None
) -> None:
    if curve.labels is not None:
        slot = {label: at for at, label in enumerate(curve.labels)}
        points = np.array([slot.get(label, -1) for label in points], dtype=float)
        points += np.random.default_rng(0).uniform(-0.27, 0.27, len(points))
    colours = np.full(len(points), DOTS) if partner is None else colours_of(partner)
    panel.cloud(points, values, colours)


def _density(panel: Panel, effect: Effect, column: Column) -> None:
    curve = effect.partial_dependence
    assert curve is not None and curve.positions is not None and curve.shares is not None
    left, _, right, bottom = panel.box
    x, missing = panel.place(curve.positions, 0)[0], np.isnan(curve.positions)
    shown = panel.along.holds(curve.positions) & ~missing
    centres, shares, half = x[shown], curve.shares[shown], 2.0
    if column.distinct > len(x):
        edges = np.linspace(centres[0], centres[-1] + 1e-6, 25)
        counts = np.histogram(panel.place(effect.quantiles, 0)[0], edges)[0]
        shares = counts / len(effect.quantiles) * curve.shares[~missing].sum()
        centres, half = (edges[1:] + edges[:-1]) / 2, max(np.diff(edges)[0] / 2 - 0.4, 1)
    centres, shares = np.append(centres, x[missing]), np.append(shares, curve.shares[missing])
    floor = bottom + DENSITY
    heights = np.maximum((DENSITY - 3) * shares / shares.max(), 0.9 * (shares > 0))
    panel.canvas.boxes(centres - half, floor - heights, centres + half, floor, PALE)
    panel.canvas.lines([left, right], [floor + 0.4] * 2, FAINT, 0.8)
