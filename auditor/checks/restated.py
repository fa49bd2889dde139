"""Columns that restate the target: a copy, a monotone transform, a threshold or a formula."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise, product

import numpy as np
import pandas as pd
from scipy.special import gammaln

from auditor.checks.study import Study, commonest, mean_of_others
from auditor.methods.bins import ranks

EXCEPTIONS = 0.01
"""The share of a constant guess's errors that a restatement may still make."""
MOST_LEVELS = 50
MOST_TERMS = 8
PAIRED_COLUMNS = 12
COMBINED_COLUMNS = 6
PROBE_ROWS = 400


@dataclass(frozen=True)
class Restatement:
    form: str
    columns: list[str]
    agreement: float
    """The share of the rows on which it gives the target."""
    combined: np.ndarray | None = None
    """The one number per row that several columns make."""


def restatements(study: Study, aside: list[str]) -> list[Restatement]:
    """Every single column that does; failing that, one combination; failing that, the bands.

    A band is a column cut from a numeric target, which gives the target only roughly.
    """
    names = [name for name in study.names if name not in aside]
    single = _of_classes if study.classes else _of_numbers
    found = [match for name in names if study.alone[name] > 0.1 and (match := single(study, name))]
    if exact := [match for match in found if match.form != "band"]:
        return exact
    numeric = [name for name in names if name in study.numbers]
    match = _cut_of_several(study, numeric) if study.classes else _formula(study, numeric)
    return [match] if match else found


def _of_classes(study: Study, name: str) -> Restatement | None:
    missing = 1 * study.X[name].isna().to_numpy()
    if missing.any() and (share := _agreement(study, _by_level(missing, study.y, study.weights))):
        return Restatement("missing", [name], share)
    codes, levels = pd.factorize(study.X[name], use_na_sentinel=False)
    few = len(levels) <= max(min(MOST_LEVELS, len(codes) / 10), study.classes)
    if few and (share := _agreement(study, _by_level(codes, study.y, study.weights))):
        form = "copy" if len(levels) <= study.classes else "levels"
        return Restatement(
            "threshold" if name in study.numbers and form != "copy" else form, [name], share
        )
    if name in study.numbers:
        share = _agreement(study, _by_cuts(study.numbers[name], study.y, study.weights))
        return Restatement("threshold", [name], share) if share else None
    return None


def _of_numbers(study: Study, name: str) -> Restatement | None:
    x, y = study.numbers.get(name), study.y
    if x is not None and (share := _agreement(study, np.abs(x - y) <= _tolerance(y))):
        return Restatement("copy", [name], share)
    if x is not None:
        own, target = ranks(x, study.weights), study.outcome[:, 0]
        for mirrored in (own, 1 - own):
            if share := _agreement(study, np.abs(mirrored - target) <= EXCEPTIONS):
                return Restatement("monotone", [name], share)
    codes, levels = pd.factorize(study.X[name], use_na_sentinel=False)
    outcomes, distinct = pd.factorize(y)
    most = min(MOST_LEVELS, len(y) / 10)
    if len(distinct) <= most and len(levels) <= most:
        if share := _agreement(study, _by_level(codes, outcomes, study.weights)):
            return Restatement("levels", [name], share)
    elif len(distinct) <= most and x is not None:
        share = _agreement(study, _by_cuts(x, outcomes, study.weights))
        return Restatement("threshold", [name], share) if share else None
    if 1 < len(levels) <= most:
        share = _agreement(study, _by_cuts(y, codes, study.weights), codes)
        return Restatement("band", [name], share) if share else None
    return None


def _agreement(study: Study, right: np.ndarray, y: np.ndarray | None = None) -> float:
    """The share of rows that are right, or 0 unless it is nearly all and beyond chance.

    Errors count against those of always guessing the commonest outcome: with 0.1% positives,
    99.9% right is no feat.
    """
    y = study.y if y is None else y
    if study.mean(right) < 1 - EXCEPTIONS:
        return 0.0
    unusual = y != commonest(y)
    rows, rare = len(y), unusual.sum()
    arrangements = gammaln(rows + 1) - gammaln(rare + 1) - gammaln(rows - rare + 1)
    if rare < rows / 2 and arrangements < np.log(1e5 * len(study.names)):
        return 0.0
    return study.mean(right) if study.mean(~right) <= EXCEPTIONS * study.mean(unusual) else 0.0


def _by_level(codes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whether the other rows of the same level give each row's class."""
    return mean_of_others(codes, np.eye(y.max() + 1)[y], weights).argmax(axis=1) == y


def _by_cuts(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whether each row is right when each class gets one stretch of x, and missing one class."""
    missing = np.isnan(x)
    right = missing & (y == commonest(y[missing]))
    if missing.all():
        return right
    position = np.unique(x[~missing], return_inverse=True)[1]
    y, weights = y[~missing], weights[~missing]
    classes = np.unique(y)
    classes = classes[np.argsort([np.median(position[y == label]) for label in classes])]
    cuts = [
        np.cumsum(np.bincount(position, weights * (1 * (y == low) - (y == high)))).argmax()
        for low, high in pairwise(classes)
    ]
    right[~missing] = classes[np.searchsorted(np.sort(cuts), position)] == y
    return right


def _cut_of_several(study: Study, names: list[str]) -> Restatement | None:
    """A class cut from a sum, difference or ratio of the few columns that the model leans on."""
    leading = [name for name in study.context.by_importance() if name in names][:PAIRED_COLUMNS]
    # As many rows of each class, so that a rare class cannot be passed over.
    size = PROBE_ROWS // study.classes + 1
    probe = np.concatenate([np.flatnonzero(study.y == c)[:size] for c in range(study.classes)])
    with np.errstate(all="ignore"):
        for columns, combine in _combinations(leading):
            trial = combine(np.array([study.numbers[name][probe] for name in columns]))
            if _by_cuts(trial, study.y[probe], np.ones(len(probe))).mean() < 0.95:
                continue
            combined = combine(np.array([study.numbers[name] for name in columns]))
            right = _by_cuts(combined, study.y, study.weights)
            # Many formulas are tried, so a handful of rows is not enough.
            if (study.y != commonest(study.y)).sum() >= 20 and (share := _agreement(study, right)):
                return Restatement("combined threshold", list(columns), share, combined)
    return None


def _combinations(
    names: list[str],
) -> Iterator[tuple[tuple[str, ...], Callable[[np.ndarray], np.ndarray]]]:
    for size in range(2, COMBINED_COLUMNS + 1):
        for columns in combinations(names if size == 2 else names[:COMBINED_COLUMNS], size):
            for signs in product((1, -1) if size <= 3 else (1,), repeat=size - 1):
                yield columns, np.array([1.0, *signs]).__matmul__
            if size == 2:
                yield columns, lambda pair: pair[0] / pair[1]
                yield columns, lambda pair: pair[0] * pair[1]


def _formula(study: Study, names: list[str]) -> Restatement | None:
    """A weighted sum of a few columns, or of their logarithms. Missing counts as zero."""
    if not names:
        return None
    X, y = np.column_stack([study.numbers[name] for name in names]), study.y
    with np.errstate(all="ignore"):
        forms = [("sum", X, y, np.positive), ("product", np.log(X), np.log(y), np.exp)]
        for form, inputs, target, restore in forms:
            inputs = np.where(np.abs(inputs) < 1e100, inputs, 0)
            if not (terms := _sparse_fit(inputs, target)):
                continue
            columns, fitted = terms
            combined = restore(fitted)
            if form == "product":
                combined = combined * (X[:, columns] != 0).all(axis=1)
            if share := _agreement(study, np.abs(combined - y) <= _tolerance(y)):
                form = form if len(columns) > 1 else "monotone"
                return Restatement(form, [names[at] for at in columns], share, combined)
    return None


def _tolerance(y: np.ndarray) -> float:
    """Rounding: a thousandth of the target's spread, or its last digit if that is under 2%."""
    distinct = np.unique(y)
    if len(distinct) < 2:
        return 0.0
    spread = np.abs(distinct - np.median(distinct))
    spread = float(np.median(spread[spread > 0]))
    step = np.diff(distinct).min()
    return max(spread / 1_000, 1.01 * step if step < spread / 50 else 0)


def _sparse_fit(X: np.ndarray, y: np.ndarray) -> tuple[list[int], np.ndarray] | None:
    """Forward selection by least squares, again without the worst rows, then without idle terms."""
    usable = np.flatnonzero(np.isfinite(y))
    most = min(MOST_TERMS, len(np.unique(y[usable])) // 2, len(usable) // 8)
    if most < 1:
        return None
    rows = usable
    for _ in range(3):
        columns = _forward(X[rows], y[rows], most)
        errors = np.abs(_fitted(X[:, columns], y, rows) - y)[usable]
        if np.median(errors) > y[usable].std() / 5:
            return None
        rows = usable[errors <= np.quantile(errors, 1 - 2 * EXCEPTIONS)]

    def error(columns: list[int]) -> float:
        return float(np.std(_fitted(X[:, columns], y, rows)[rows] - y[rows]))

    enough = 1.5 * error(columns) + 1e-7 * y[rows].std()
    for column in columns[::-1]:
        if error(fewer := [other for other in columns if other != column]) <= enough:
            columns = fewer
    return (sorted(columns), _fitted(X[:, columns], y, rows)) if columns else None


def _forward(X: np.ndarray, y: np.ndarray, most: int) -> list[int]:
    X = X - X.mean(axis=0)
    X /= np.maximum(np.linalg.norm(X, axis=0), 1e-300)
    gram, with_target, chosen = X.T @ X, X.T @ (y - y.mean()), []
    for _ in range(most):
        left = np.diag(gram)
        gains = np.where(left > 1e-12, with_target**2 / np.maximum(left, 1e-12), 0)
        if gains[best := int(gains.argmax())] <= 0:
            break
        chosen.append(best)
        loadings = gram[best] / left[best]
        with_target = with_target - loadings * with_target[best]
        gram = gram - np.outer(loadings, gram[best])
    return chosen


def _fitted(X: np.ndarray, y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Least squares on these rows, evaluated on all."""
    X = (X - X[rows].mean(axis=0)) / np.maximum(X[rows].std(axis=0), 1e-300)
    design = np.column_stack([np.ones(len(X)), X])
    return design @ np.linalg.lstsq(design[rows], y[rows])[0]
