"""One feature's PD, ICE and ALE as a report shows them: at round positions and common levels."""

import numpy as np
import pandas as pd

from auditor.data.columns import COMMON_LEVEL_ROWS, as_numbers
from auditor.data.disclosure import SHOWN_LEVELS, DisclosurePolicy, in_own_order, merge_thin
from auditor.data.rounding import as_values
from auditor.data.sample import take
from auditor.methods.effects.curves import Effects
from auditor.methods.effects.grids import default_grid, nearest_point, with_missing
from auditor.models.engines.engine import Rows, every_value
from auditor.results.effects import Curve, Effect
from auditor.stats.bins import weighted_quantile

ICE_ROWS = 40


def shown_grid(policy: DisclosurePolicy, rows: Rows | None = None) -> pd.Series:
    """The points at which curves are computed and published.

    With `rows`, their model is tried on the points. One that reads numbers as the codes of levels
    refuses a rounded one, and gets the common values instead.
    """
    points = in_own_order(policy.fitted_levels[:SHOWN_LEVELS])
    if policy.column.ordered:
        rounded = _round_points(policy)
        points = rounded if len(points) < 2 or _accepts(rows, rounded) else points
    return with_missing(points, policy.values) if policy.may_show_missing else points


def _round_points(policy: DisclosurePolicy) -> pd.Series:
    """Five rows or more lie in each gap between points, and nearest to each point."""
    numbers = np.sort(as_numbers(policy.values.dropna()))
    points = merge_thin(default_grid(pd.Series(policy.places), policy.weights).to_numpy(), numbers)
    while len(points) > 2:
        rows = np.diff(np.searchsorted(numbers, (points[1:] + points[:-1]) / 2, "right"))
        if rows.min() >= COMMON_LEVEL_ROWS:
            break
        points = np.delete(points, rows.argmin() + 1)
    return as_values(points, policy.values)


def _accepts(rows: Rows | None, points: pd.Series) -> bool:
    if rows is None or points.empty:
        return True
    try:
        rows.mean_replaced(points.to_frame(), np.ones(len(rows.predict())))
    except Exception:  # Libraries differ in what they raise. Another fault will show again.
        return False
    return True


def describe_effect(
    effects: Effects, ice_rows: Rows, ice_count: int, policy: DisclosurePolicy
) -> Effect:
    column, feature = policy.column, policy.column.name
    grid = shown_grid(policy, effects.first_row)
    points = grid.dropna()
    withheld = 0 if column.ordered else column.distinct - len(points)
    if len(grid) < 2:
        constant = column.distinct + (column.missing_share > 0) < 2
        return Effect(
            feature=feature,
            partial_dependence=None,
            accumulated_local_effects=None,
            withheld_levels=withheld,
            note="constant" if constant else "identifier" if column.withheld else "rare levels",
        )
    dependence = effects.partial_dependence(feature, grid)
    if column.kind == "categorical" and not getattr(grid.dtype, "ordered", False):
        order = _by_effect(dependence, grid)
        grid = take(grid, order)
        dependence = dependence.replace(grid=grid.to_numpy(), values=dependence.values[order])
    ice = ice_rows.replaced(grid.to_frame(feature), every_value(grid, ice_count))
    local, sampled = None, effects.X[feature]
    if not column.ordered:  # a sample of the rows may lack a level
        points = points[points.isin(sampled)]
    if len(points) > 1 and (not column.ordered or _within(points, sampled)):
        edges = effects.supported(feature, points)
        local = place_curve(effects.accumulated_local_effects(feature, edges), policy)
    quantiles = _quantiles(policy) if column.ordered and len(points) else np.empty(0)
    return Effect(
        feature=feature,
        partial_dependence=place_curve(dependence.replace(ice=ice), policy),
        accumulated_local_effects=local,
        span=(quantiles[5], quantiles[-6]) if len(quantiles) else None,
        quantiles=quantiles,
        withheld_levels=withheld,
    )


def _within(points: pd.Series, values: pd.Series) -> bool:
    numbers, ends = as_numbers(values), as_numbers(points)[[0, -1]]
    return bool(((numbers >= ends[0]) & (numbers <= ends[1])).any())


def place_curve(curve: Curve, policy: DisclosurePolicy) -> Curve:
    grid = pd.Series(curve.grid, dtype=policy.values.dtype)
    nearest = nearest_point(grid, policy.values)
    shares = np.bincount(nearest + 1, policy.weights, len(grid) + 1)[1:] / policy.weights.sum()
    if policy.column.ordered:
        return curve.replace(positions=policy.placed(as_numbers(grid)), shares=shares)
    labels = [None if pd.isna(level) else str(level) for level in grid]
    return curve.replace(labels=labels, shares=shares)


def _quantiles(policy: DisclosurePolicy) -> np.ndarray:
    """At every fifth of a percent."""
    present = np.isfinite(policy.rounded_rows)
    weights, levels = policy.weights[present], np.linspace(0, 1, 501)
    return policy.placed(weighted_quantile(policy.rounded_rows[present], levels, weights))


def _by_effect(curve: Curve, grid: pd.Series) -> np.ndarray:
    """Levels without an order of their own read best from the highest effect down; missing last."""
    output = np.ptp(curve.values, axis=0).argmax()
    return np.lexsort([-curve.values[:, output], grid.isna()])
