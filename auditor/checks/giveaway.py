"""Rows whose outcome one column gives away: by being missing, zero, or at some level.

Honest columns have such rows too. They count only if the other columns leave their outcome open.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtr

from auditor.checks.study import Study, commonest, crowds_up
from auditor.data.columns import COMMON_LEVEL_ROWS
from auditor.data.display import text_of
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
MOST_CODES = 12
"""A numeric column with no more values than this may hold the codes of a category."""
LEVEL_COLUMNS = 3
EDGE_ROWS = 20


@dataclass(frozen=True)
class Subset:
    column: str
    rule: str
    rows: np.ndarray
    outcome: int
    """A class; for a numeric target, 1 stands for its commonest value, or for above the cut."""
    level: str | None = None


class Giveaways:
    def __init__(self, study: Study, cut: float | None = None) -> None:
        self.study, self.cut, self.y = study, cut, study.y
        if not study.classes:
            self.y = 1 * (study.y == commonest(study.y) if cut is None else study.y > cut)
        self.base = np.bincount(self.y, study.weights, max(study.classes, 2)) / study.weights.sum()

    def find(self, aside: list[str]) -> list[tuple[Subset, float]]:
        """Each column's most telling subset, with the purity that the other columns expect in it.

        All candidates leave the cheap model at once, since two leaks would explain each other.
        Pure levels come second and a few columns at a time: easy data has them in most columns.
        """
        if found := self._telling([s for s in self._candidates if s.column not in aside], aside):
            return found
        levels = [subset for subset in self._levels if subset.column not in aside]
        columns = list(dict.fromkeys(subset.column for subset in levels))[:LEVEL_COLUMNS]
        return self._telling([subset for subset in levels if subset.column in columns], aside)

    def _telling(self, candidates: list[Subset], aside: list[str]) -> list[tuple[Subset, float]]:
        if not candidates:
            return []
        chances = self.chances([*aside, *(subset.column for subset in candidates)])
        best: dict[str, tuple[Subset, float]] = {}
        for subset in sorted(candidates, key=lambda subset: -self.expected(subset, chances)):
            rate = self.expected(subset, chances) / self.study.weights[subset.rows].sum()
            if subset.rule == "level" and rate < (1 - self.base[subset.outcome]) / 4:
                continue  # the other columns mostly foretell it
            if self.unexplained(subset, chances, 2 * PURE):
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

    def _pure(
        self, name: str, parts: list[tuple[str, np.ndarray]], tries: int = 4
    ) -> Iterator[Subset]:
        if not self.study.classes and self.base[1] < 0.1:
            return  # no value of the target is common enough to be given away
        for rule, rows in parts:
            if not 5 <= rows.sum() <= len(rows) - 5:
                continue
            outcome = int(np.bincount(self.y[rows], self.study.weights[rows]).argmax())
            subset = Subset(name, rule, rows, outcome)
            tried = tries * len(self.study.names)
            if self._chance(subset, 1 - self.base[outcome], PURE) < CHANCE / tried:
                yield subset

    @cached_property
    def _candidates(self) -> list[Subset]:
        pure = (s for name in self.study.names for s in self._pure(name, self._two_ways(name)))
        return [subset for subset in pure if self._is_abrupt(subset)]

    @cached_property
    def _levels(self) -> list[Subset]:
        """Pure levels, those that remove the most errors of the base rate first."""
        study, found = self.study, []
        for name in study.names:
            codes, levels = pd.factorize(study.X[name])
            if name in study.identifiers or (name in study.numbers and len(levels) > MOST_CODES):
                continue
            for code in np.flatnonzero(np.bincount(codes + 1)[1:] >= COMMON_LEVEL_ROWS):
                pure = self._pure(name, [("level", codes == code)], max(len(levels), 4))
                found += [replace(subset, level=text_of(levels[code])) for subset in pure]
        return sorted(
            filter(self._is_abrupt, found),
            key=lambda subset: (self.base[subset.outcome] - 1) * study.mean(subset.rows),
        )

    def _is_abrupt(self, subset: Subset) -> bool:
        return not self._ends_a_trend(subset) and (self.cut is None or self._is_cut_off(subset))

    def _is_cut_off(self, subset: Subset) -> bool:
        """The marked rows begin at one value of the target, at half their full rate or more.

        An honest cause shifts the target instead, and its rows thin out towards their edge.
        """
        y, weights = self.study.y * (1 if subset.outcome else -1), self.study.weights
        own = np.sort(y[subset.rows & (self.y == subset.outcome)])
        if len(own) < 3 * EDGE_ROWS or not crowds_up(own - own[0]):
            return False
        beyond = y >= own[0]
        at_edge, overall = (
            np.average(subset.rows[rows], weights=weights[rows])
            for rows in (beyond & (y <= own[max(EDGE_ROWS, len(own) // 50)]), beyond)
        )
        return bool(at_edge >= overall / 2)

    def _ends_a_trend(self, subset: Subset) -> bool:
        """There is nothing special about zero if the values next to it are nearly as pure."""
        numbers = self.study.numbers.get(subset.column)
        if numbers is None or subset.rule not in ("zero", "usual", "level"):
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
