"""Rows whose outcome one column gives away: by being missing, zero, or off its usual value.

Honest columns have such rows too. They count only if the other columns leave their outcome open.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtr

from auditor.checks.study import Study, commonest
from auditor.methods.bins import effective_rows
from auditor.methods.cheap_model import Targets, out_of_fold
from auditor.results.model import Loss

PURE = 0.05
"""A subset is pure if it has at most this share of the exceptions that are expected."""
CHANCE = 1e-3
"""Of any such subset in a table without one."""
SECOND_CHANCE = 0.01
"""That the other columns explain a subset, which has already passed the first test."""
MATERIAL = 0.02
"""The share of all expected errors that a subset must remove."""


@dataclass(frozen=True)
class Subset:
    column: str
    rule: str
    rows: np.ndarray
    outcome: int
    """A class; for a numeric target, 1 stands for its commonest value and 0 for any other."""


class Giveaways:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.y = study.y if study.classes else 1 * (study.y == commonest(study.y))
        self.base = np.bincount(self.y, study.weights, max(study.classes, 2)) / study.weights.sum()

    def find(self, aside: list[str]) -> list[tuple[Subset, float]]:
        """Each column's most telling subset, with the purity that the other columns expect in it.

        All candidates leave the cheap model at once, since two leaks would explain each other.
        """
        candidates = [subset for subset in self._candidates if subset.column not in aside]
        if not candidates:
            return []
        chances = self.chances([*aside, *(subset.column for subset in candidates)])
        best: dict[str, tuple[Subset, float]] = {}
        for subset in sorted(candidates, key=lambda subset: -self.expected(subset, chances)):
            if self.unexplained(subset, chances, 2 * PURE):
                rate = self.expected(subset, chances) / self.study.weights[subset.rows].sum()
                best.setdefault(subset.column, (subset, 1 - rate))
        return list(best.values())

    def certain_end(self, name: str, aside: Collection[str]) -> Subset | None:
        """A level or an end of the column's range with next to no exceptions."""
        study, chances = self.study, self.chances(aside)
        codes = study.inputs.select([name]).codes[:, 0]
        parts = [("level", codes == code) for code in np.unique(codes)]
        if name in study.numbers and (present := codes[codes > 0]).size:
            cuts = np.quantile(present, [0.3, 0.1, 0.05, 0.7, 0.9, 0.95])
            parts = [("low", (codes > 0) & (codes <= cut)) for cut in cuts[:3]]
            parts += [("high", codes >= cut) for cut in cuts[3:]]
        subsets = self._pure(name, parts)
        return next((s for s in subsets if self.unexplained(s, chances, PURE / 2)), None)

    def chances(self, aside: Collection[str]) -> np.ndarray:
        """(rows, outcomes), from the columns that are not set aside."""
        study = self.study
        if study.classes:
            chances = study.without(aside)
        else:
            targets = Targets(1.0 * self.y[:, None], Loss(name="log loss"), study.weights)
            inputs = study.inputs.select([name for name in study.names if name not in aside])
            chances = out_of_fold(inputs, targets, study.folds)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def expected(self, subset: Subset, chances: np.ndarray) -> float:
        """The weight of the exceptions that the other columns expect in the subset."""
        return self.study.weights[subset.rows] @ (1 - chances[subset.rows, subset.outcome])

    def purity(self, subset: Subset) -> float:
        weights = self.study.weights[subset.rows]
        return float(np.average(self.y[subset.rows] == subset.outcome, weights=weights))

    def unexplained(self, subset: Subset, chances: np.ndarray, allowed: float) -> bool:
        weights, expected = self.study.weights, self.expected(subset, chances)
        everywhere = weights @ (1 - chances[np.arange(len(weights)), self.y])
        rate = expected / weights[subset.rows].sum()
        material = expected >= MATERIAL * everywhere
        return material and self._chance(subset, rate, allowed) < SECOND_CHANCE

    def _chance(self, subset: Subset, rate: float, allowed: float) -> float:
        """Of so few exceptions at this rate; 1 if there are more than the allowed share of it."""
        rows, exceptions = effective_rows(self.study.weights[subset.rows]), 1 - self.purity(subset)
        if exceptions > allowed * rate:
            return 1.0
        return bdtr(round(exceptions * rows), int(np.ceil(rows)), np.clip(rate, 0, 1))

    def _pure(self, name: str, parts: list[tuple[str, np.ndarray]]) -> Iterator[Subset]:
        if not self.study.classes and self.base[1] < 0.1:
            return  # no value of the target is common enough to be given away
        for rule, rows in parts:
            if not 5 <= rows.sum() <= len(rows) - 5:
                continue
            outcome = int(np.bincount(self.y[rows], self.study.weights[rows]).argmax())
            subset = Subset(name, rule, rows, outcome)
            tried = 4 * len(self.study.names)
            if self._chance(subset, 1 - self.base[outcome], PURE) < CHANCE / tried:
                yield subset

    @cached_property
    def _candidates(self) -> list[Subset]:
        pure = (s for name in self.study.names for s in self._pure(name, self._two_ways(name)))
        return [subset for subset in pure if not self._ends_a_trend(subset)]

    def _ends_a_trend(self, subset: Subset) -> bool:
        """There is nothing special about zero if the values next to it are nearly as pure."""
        numbers = self.study.numbers.get(subset.column)
        if numbers is None or subset.rule not in ("zero", "usual"):
            return False
        rest = np.flatnonzero(~subset.rows & np.isfinite(numbers))
        if not len(rest) or not np.isfinite(value := numbers[subset.rows][0]):
            return False
        distances = np.abs(numbers[rest] - value)
        near = rest[distances <= np.quantile(distances, 0.1)]
        exceptions = np.average(self.y[near] != subset.outcome, weights=self.study.weights[near])
        return exceptions < (1 - self.base[subset.outcome]) / 4

    def _two_ways(self, name: str) -> list[tuple[str, np.ndarray]]:
        codes = pd.factorize(self.study.X[name])[0]
        present = codes >= 0
        parts = [("missing", ~present), ("present", present)]
        if name in self.study.numbers and (zero := self.study.numbers[name] == 0).any():
            parts += [("zero", zero), ("not zero", present & ~zero)]
        usual = present & (codes == commonest(codes[present]))
        if usual.sum() >= present.sum() / 5:
            parts += [("usual", usual), ("unusual", present & ~usual)]
        return parts
