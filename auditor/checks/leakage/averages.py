"""Columns that average the outcome, each row's own included: over time, or over a group of rows.

Both show only among all rows, so these checks do not use the sample of the others.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtr

from auditor.checks.leakage.splits import leak
from auditor.context import Context
from auditor.data.columns import as_numbers, is_ordered
from auditor.data.sample import Sample, joined
from auditor.results.findings import Finding
from auditor.stats.sparse_fits import robust_errors

EXAMINED_COLUMNS = 10
MAX_LAGS = 100
MAX_WINDOW_ROWS = 1_500
EXACT = 0.02
"""The share of its error that a fit keeps if what it gained is the column's own definition."""
TOO_CLOSE = 0.05
"""Groups' means that keep under this share of their sampling variance have been looked up."""


def averaged_outcomes(context: Context) -> list[Finding]:
    rows, findings, classes = _as_series(context), [], len(context.model.predictor.classes)
    outcomes = [rows.y] if classes <= 2 else [rows.y == at for at in range(min(classes, 10))]
    named = {name for f in context.results.findings if f.topic == "leakage" for name in f.features}
    names = [n for n in context.ranked if is_ordered(rows.X[n]) and n not in named]
    stretch = None if rows.time is None else _stretch(rows)
    for name in filter(context.uses, names[:EXAMINED_COLUMNS]):
        x = np.where(np.abs(x := as_numbers(rows.X[name])) < 1e100, x, np.nan)
        window = None if stretch is None else _window(rows.take(stretch), x[stretch])
        if over := window or (any(_is_group_mean(x, y) for y in outcomes) and "group"):
            found = leak("outcome_averaged", "critical" if over == "past" else "warning", over=over)
            findings.append(found.replace(features=[name]))
    return findings


def is_history(context: Context, name: str) -> bool:
    """Earlier outcomes predict the column, and the row's own adds nothing to them."""
    rows = _as_series(context)
    if rows.time is None or not is_ordered(rows.X[name]):
        return False
    rows = rows.take(_stretch(rows))
    _, earlier, past, _ = _window_errors(rows, as_numbers(rows.X[name]))
    return bool((earlier < past / 0.9 + 1e-4).all())


def _window(rows: Sample, x: np.ndarray) -> str | None:
    """Whether x follows exactly from its last value and several outcomes, but not earlier ones.

    That holds for moving averages, sums, differences and exponential smoothing. The window covers
    the `past` up to the row itself, or reaches into the `future`.
    """
    own, earlier, *windows = _window_errors(rows, x)
    without = np.minimum(own, earlier)
    exact = [((without > 1e-4) & (errors < EXACT * without)).any() for errors in windows]
    return ("past", "future")[exact.index(True)] if any(exact) else None


def _window_errors(rows: Sample, x: np.ndarray) -> list[np.ndarray]:
    """Of x from the row's own outcome, from earlier ones, from both, and from later ones too."""
    frame = pd.DataFrame({"x": x, "y": rows.y})
    series = frame.groupby(_entities(rows))
    lags = int(min(MAX_LAGS, series.size().median() // 2, len(frame) // 15))
    earlier = [series.x.shift(), *(series.y.shift(lag) for lag in range(1, lags + 1))]
    later = [series.y.shift(-lead) for lead in range(1, lags // 3 + 1)]
    designs = [frame.y], earlier, [*earlier, frame.y], [*earlier, frame.y, *later]
    return [robust_errors(np.column_stack(design), frame.x.to_numpy()) for design in designs]


def _stretch(rows: Sample) -> np.ndarray:
    """The rows that are searched for windows, in the order of entity and time."""
    return np.lexsort([as_numbers(rows.time), _entities(rows)])[-MAX_WINDOW_ROWS:]


def _entities(rows: Sample) -> np.ndarray:
    return np.zeros(len(rows), int) if rows.groups is None else pd.factorize(rows.groups)[0]


def _as_series(context: Context) -> Sample:
    """All rows, grouped as declared or by the coarsest input that parts the rows of each time."""
    rows = joined(context.splits)
    if rows.groups is not None or rows.time is None or rows.time.is_unique:
        return rows
    coarse = sorted(context.described.values(), key=lambda column: column.distinct)
    keys = (rows.X[column.name] for column in coarse if column.distinct <= len(context.data) / 2)
    parting = (key for key in keys if pd.MultiIndex.from_arrays([rows.time, key]).is_unique)
    return replace(rows, groups=next((key.to_numpy() for key in parting), None))


def _is_group_mean(x: np.ndarray, y: np.ndarray) -> bool:
    """Target encoding: rows that share a value have that mean outcome, without sampling error.

    This is the F test for lack of fit, read from its other end.
    """
    present = ~np.isnan(x)
    values, codes, sizes = np.unique(x[present], return_inverse=True, return_counts=True)
    y, between, within = 1.0 * y[present], len(values) - 2, len(codes) - len(values)
    if min(between, within) < 3:
        return False
    means, values = np.bincount(codes, y) / sizes, values - np.average(values, weights=sizes)
    slope = (sizes * values) @ means / (sizes @ values**2)
    lack_of_fit = sizes @ (means - y.mean() - slope * values) ** 2 / between
    # One noisy group among exact ones must not set the measure.
    squares = np.bincount(codes, (y - means[codes]) ** 2)
    noise = (squares.sum() - squares.max()) / within
    close = noise > 1e-9 * y.var() and lack_of_fit < TOO_CLOSE * noise
    return bool(close and fdtr(between, within, lack_of_fit / noise) < 1e-6)
