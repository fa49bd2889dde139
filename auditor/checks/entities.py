"""Identifiers that carry signal, and entities whose rows sit on both sides of the split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.checks.study import Study, mean_of_others
from auditor.methods.bins import coarse, effective_rows
from auditor.methods.cheap_model import Targets, draw_folds, out_of_fold
from auditor.methods.predictability import SQUARED_ERROR, explained_share

FEWEST_ENTITIES = 15
SIGNAL = 0.02
REMEMBERED = 0.1
"""The share of the outcome's variance that knowing the entity must add to the other columns."""
MOST_CANDIDATES = 3


@dataclass(frozen=True)
class Entity:
    column: str
    remembered: float
    fixed: list[str]
    """The columns that never change within an entity."""


def identifier_signals(study: Study, aside: list[str]) -> dict[str, float]:
    """For identifiers that the model uses: the share of the outcome that their order predicts."""
    signals = {}
    for name in study.names:
        values = study.X[name]
        if name in aside or name not in study.identifiers or not study.context.uses(name):
            continue
        present = values.notna().to_numpy()
        if values.nunique() < 0.9 * present.sum() or present.sum() < 20:
            continue
        order = (
            pd.Series(study.numbers[name]) if name in study.numbers else values.astype(str).rank()
        )
        codes = coarse(order[present], int(np.clip(present.sum() ** 0.5 / 2, 4, 40)))
        outcome, weights = study.outcome[present], study.weights[present]
        share = explained_share(outcome, mean_of_others(codes, outcome, weights), weights)
        if share >= SIGNAL + 15 / effective_rows(weights):
            signals[name] = share
    return signals


def discover_entity(study: Study, aside: list[str]) -> Entity | None:
    """A column that behaves like an entity's key: its rows share what nothing else predicts."""
    codes = {name: pd.factorize(study.X[name])[0] for name in study.names if name not in aside}
    repeated = [name for name, own in codes.items() if _repeats(own)]
    signal = {name: _remembered(study, codes[name], _centred(study)) for name in repeated}
    keys = []
    for name in sorted(repeated, key=lambda name: -signal[name])[: 4 * MOST_CANDIDATES]:
        if signal[name] < REMEMBERED:
            break
        fixed = [other for other in codes if other != name and _fixes(codes[name], codes[other])]
        if name in study.identifiers or len(fixed) >= 2 or _is_arbitrary_number(study, name):
            keys.append((name, fixed))
    found = []
    for name, fixed in keys[:MOST_CANDIDATES]:
        inputs = study.inputs.select([other for other in codes if other != name])
        folds = draw_folds(len(study.y), study.rng, codes[name])
        expected = out_of_fold(inputs, Targets(study.outcome, SQUARED_ERROR, study.weights), folds)
        # Fixed columns let the cheap model memorise too, which can make it worse than a constant.
        share = min(_remembered(study, codes[name], study.outcome - expected), signal[name])
        if share >= REMEMBERED:
            found.append(Entity(name, share, fixed))
    return max(found, key=lambda entity: entity.remembered, default=None)


def seen_in_training(
    audited: pd.Series, training: pd.Series, weights: np.ndarray
) -> tuple[float, int]:
    """The share of audited rows whose entity has training rows, and the number of such entities."""
    codes = pd.factorize(pd.concat([audited, training]))[0]
    own = codes[: len(audited)]
    seen = (own >= 0) & np.isin(own, codes[len(audited) :])
    return float(np.average(seen, weights=weights)), len(np.unique(own[seen]))


def _repeats(codes: np.ndarray) -> bool:
    """Many values, none of them common, and most rows share theirs with another."""
    sizes = np.bincount(codes[codes >= 0])
    if len(sizes) < FEWEST_ENTITIES:
        return False
    return bool(sizes.max() <= len(codes) / 10 and sizes[sizes > 1].sum() >= len(codes) / 4)


def _centred(study: Study) -> np.ndarray:
    return study.outcome - np.average(study.outcome, axis=0, weights=study.weights)


def _remembered(study: Study, codes: np.ndarray, errors: np.ndarray) -> float:
    """The share of the outcome's variance by which an entity's other rows reduce these errors."""
    own = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
    left = errors - mean_of_others(own, errors, study.weights)
    gain, total = (study.weights @ part for part in (errors**2 - left**2, _centred(study) ** 2))
    return float(gain.sum() / max(total.sum(), 1e-300))


def _fixes(key: np.ndarray, other: np.ndarray) -> bool:
    """Rows with the same key agree in a coarser column, which otherwise varies."""
    rows = np.flatnonzero(key >= 0)
    first = np.empty(key.max() + 1, dtype=int)
    first[key[rows]] = rows
    rows = rows[first[key[rows]] != rows]
    changes = np.mean(other[rows] != other[first[key[rows]]])
    by_chance = 1 - np.sum((np.bincount(other + 1) / len(other)) ** 2)
    return bool(other.max() < key.max() and by_chance > 0.1 and changes <= 0.02 * by_chance)


def _is_arbitrary_number(study: Study, name: str) -> bool:
    """Whole numbers whose neighbours have unrelated outcomes: labels, not amounts."""
    if study.context.columns[name].kind != "integer":
        return False
    present = ~np.isnan(study.numbers[name])
    codes = np.unique(study.numbers[name][present], return_inverse=True)[1]
    weights, centred = study.weights[present], _centred(study)[present]
    means = np.array([np.bincount(codes, weights * output) for output in centred.T])
    means = means / np.bincount(codes, weights)
    return bool(np.sum(means[:, 1:] * means[:, :-1]) < 0.3 * np.sum(means**2))
