"""What a report may show of a column's values. Every output asks here.

An identifier's values are never shown. A level is named if five rows have it. A position is
rounded, and has five rows at or beyond it; a band has five rows in it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from auditor.data.columns import (
    COMMON_LEVEL_ROWS,
    MAX_CODES,
    as_numbers,
    describe_columns,
    is_ordered,
)
from auditor.data.rounding import SECONDS_PER_DAY, Rounding
from auditor.phrases import phrase
from auditor.results.columns import Column

SHOWN_LEVELS = 15
MAX_CODE = 99_999
MASS_SHARE = 0.02
QUOTE_ROWS = 5_000
MIN_TELLING_ROWS = 500
"""Without the training rows, fewer audited rows do not show that a class is rare."""


@dataclass(frozen=True)
class Bands:
    """Band k holds the values above edge k - 1, up to and including edge k."""

    edges: np.ndarray
    """As `as_numbers` counts. Publish `labels`, or the edges through `DisclosurePolicy.placed`."""
    labels: list[str]

    def codes(self, values: pd.Series) -> np.ndarray:
        """The band of each value; -1 for missing."""
        numbers = as_numbers(values)
        return np.where(np.isnan(numbers), -1, np.searchsorted(self.edges, numbers))


@dataclass(frozen=True)
class DisclosurePolicy:
    column: Column
    values: pd.Series
    """The audited rows, against which rarity and percentiles are judged."""
    weights: np.ndarray
    training: pd.Series | None = None
    """The same column of the training rows, where they are known."""

    @classmethod
    def of(cls, values: pd.Series, weights: np.ndarray | None = None) -> "DisclosurePolicy":
        """For a derived column, such as a prediction, of which the settings say nothing."""
        column = describe_columns(values.to_frame(str(values.name)))[str(values.name)]
        return cls(column, values, np.ones(len(values)) if weights is None else weights)

    # Levels

    @cached_property
    def common_levels(self) -> pd.Series:
        """The levels that may be named, commonest first."""
        codes = pd.factorize(self.values)[0]
        present = np.flatnonzero(codes >= 0)
        # Codes count up as the levels first appear.
        first = np.flatnonzero(np.diff(np.maximum.accumulate(codes[present]), prepend=-1))
        rows = np.bincount(codes[present])
        order = np.argsort(-np.bincount(codes[present], self.weights[present]), kind="stable")
        common = order[rows[order] >= COMMON_LEVEL_ROWS][: 0 if self.column.withheld else None]
        return self.values.take(present[first[common]]).reset_index(drop=True)

    @cached_property
    def fitted_levels(self) -> pd.Series:
        """The common levels whose effect may be shown. One that was fitted to a handful of
        training rows would tell their outcomes."""
        if self.training is None:
            return self.common_levels
        rows = self.training[self.training.isin(self.common_levels)].value_counts()
        thin = rows.index[(rows > 0) & (rows < COMMON_LEVEL_ROWS)]
        return self.common_levels[~self.common_levels.isin(thin)].reset_index(drop=True)

    @cached_property
    def may_show_missing(self) -> bool:
        """Whether the effect of a missing value may be shown, as for `fitted_levels`."""
        trained = 0 if self.training is None else self.training.isna().sum()
        return self.may_name(None) and not 0 < trained < COMMON_LEVEL_ROWS

    @cached_property
    def varies_widely(self) -> bool:
        """False where a model learnt the column from a handful of rows, as with a rare flag."""
        rows = (self.values if self.training is None else self.training).value_counts(dropna=False)
        return not 0 < rows.sum() - rows.max() < COMMON_LEVEL_ROWS

    def may_name(self, level: Any) -> bool:
        """Missing is a level too, and gives no identifier away."""
        if pd.isna(level):
            return bool(self.values.isna().sum() >= COMMON_LEVEL_ROWS)
        return bool(self.common_levels.isin([level]).any())

    def share_of(self, value: Any) -> float:
        same = (self.values == value).to_numpy(dtype=bool, na_value=False)
        return np.average(same, weights=self.weights) if same.sum() >= COMMON_LEVEL_ROWS else 0.0

    # Groups of rows

    def groups(self, most: int) -> dict[str | None, np.ndarray]:
        """The rows of each band, code or common level, in the column's own order.

        The missing rows come last, under None. Rows of no group are withheld.
        """
        if self.column.ordered and self._has_few_codes(most):
            labels = [self.text(code) for code in self._codes]
            masks = [self._numbers == code for code in self._codes]
        elif self.column.ordered:
            bands = self.bands(most)
            labels, codes = bands.labels, bands.codes(self.values)
            masks = [codes == code for code in range(len(labels))]
        else:
            levels = in_own_order(self.common_levels[:most])
            labels = [level_label(level) for level in levels]
            masks = [self.values.isin([level]).to_numpy() for level in levels]
        groups = zip([*labels, None], [*masks, self.values.isna().to_numpy()], strict=True)
        return {label: rows for label, rows in groups if rows.sum() >= COMMON_LEVEL_ROWS}

    def _has_few_codes(self, most: int) -> bool:
        return not self.column.withheld and len(self._codes) > 1 and self.column.distinct <= most

    def bands(self, most: int, edges: Sequence[float] | None = None) -> Bands:
        """At most `most` bands of an ordered column, of about equal rows, or those between an
        owner's `edges`. A band of fewer than five rows joins the next."""
        numbers = np.sort(self._numbers[~np.isnan(self._numbers)])
        if edges is None:
            places = np.sort(self.places[~np.isnan(self.places)])
            cuts = np.unique(places)
            if len(cuts) > most:
                # Ties at the top would otherwise swallow the edge that parts them from the rest.
                cuts = np.minimum(places[np.arange(1, most) * len(places) // most - 1], cuts[-2])
            else:
                cuts = cuts[: most - 1]
        else:
            cuts = np.array(edges, dtype=float)
        bounds = merge_thin(np.array([-np.inf, *np.unique(cuts), np.inf]), numbers)
        ends = np.searchsorted(numbers, bounds[1:-1], "right")
        parts = zip(pairwise(bounds), np.split(numbers, ends), strict=True)
        return Bands(bounds[1:-1], [self._band_label(*span, held) for span, held in parts])

    def _band_label(self, low: float, high: float, held: np.ndarray) -> str:
        alike = len(held) >= COMMON_LEVEL_ROWS and held[0] == held[-1]
        if alike and not self.column.withheld and self.rounded(held[:1]) == held[0]:
            return self.text(held[0])
        if np.isinf(low):
            return phrase("band_of_all" if np.isinf(high) else "band_up_to", high=self.text(high))
        key = "band_over" if np.isinf(high) else "band_between"
        return phrase(key, low=self.text(low), high=self.text(high))

    # Positions on an ordered column, counted as `as_numbers` does

    def rounded(self, numbers: np.ndarray, direction: int = 0) -> np.ndarray:
        """Common codes stay as they are. So do an identifier's values, for `placed` to hide."""
        if self.column.withheld:
            return numbers
        return np.where(np.isin(numbers, self._codes), numbers, self.rounding(numbers, direction))

    @cached_property
    def ends(self) -> tuple[float, float] | None:
        """The outermost round numbers with five rows at or beyond them, if there are any."""
        distinct, rows = self._counts
        if self._is_coded:
            return self._codes[0], self._codes[-1]
        # One person may have many rows, so a value counts once unless it is a code or a mass.
        shared = np.isin(distinct, self._codes) | (rows >= MASS_SHARE * rows.sum())
        counted = np.repeat(distinct, np.where(shared, rows.clip(max=COMMON_LEVEL_ROWS), 1))
        if len(counted) < COMMON_LEVEL_ROWS:
            return None
        inner = counted[[COMMON_LEVEL_ROWS - 1, -COMMON_LEVEL_ROWS]]
        low, high = self.rounded(inner[:1], 1)[0], self.rounded(inner[1:], -1)[0]
        return (low, high) if low <= high else None

    @cached_property
    def places(self) -> np.ndarray:
        """For each row, a number near its own that may be published; NaN where there is none."""
        if self._is_coded:  # A model may know no value between two codes.
            return np.where(np.isin(self._numbers, self._codes), self._numbers, np.nan)
        return self.rounded_rows

    @cached_property
    def rounded_rows(self) -> np.ndarray:
        """The audited rows' `positions`, before they are `placed`."""
        return self._within_ends(self._numbers)

    def placed(self, numbers: np.ndarray) -> np.ndarray:
        """Rounded numbers on the published axis. An identifier's is in percentiles."""
        if self.column.withheld:
            return np.round(100 * self._percentiles(numbers), 2)
        if self.rounding.single_precision:
            return numbers.astype(np.float32).astype(str).astype(float)
        return numbers

    def positions(self, values: pd.Series) -> np.ndarray:
        """Where to draw these rows: rounded, and no further out than the ends."""
        return self.placed(self._within_ends(as_numbers(values)))

    def _within_ends(self, numbers: np.ndarray) -> np.ndarray:
        if self.ends is None:
            return np.full(len(numbers), np.nan)
        return self.rounded(numbers).clip(*self.ends)

    def is_outlying_value(self, numbers: np.ndarray) -> np.ndarray:
        """Whether each number repeats a value that has fewer than five rows at or beyond it.

        A model that has learnt its training rows by heart predicts such values.
        """
        values = self.values if self.training is None else self.training
        known = np.sort(as_numbers(values.dropna()))
        below, through = (np.searchsorted(known, known, side) for side in ("left", "right"))
        outlying = known[np.minimum(through, len(known) - below) < COMMON_LEVEL_ROWS]
        # Far from all others, the three digits that a report prints are enough to know it by.
        low, high = np.quantile(known, [0.05, 0.95]) if len(known) else (0, 0)
        far = np.maximum(low - outlying, outlying - high) > 3 * (high - low)
        slack = np.abs(outlying) * np.where(far, 1e-2, 1e-6)
        return (np.abs(numbers[:, None] - outlying) <= slack).any(axis=1)

    def text(self, number: float) -> str:
        """A rounded number as readers would write it."""
        (place,) = self.placed(np.array([number]))
        if self.column.withheld:
            return phrase("band_percentile", share=f"{place:g}")
        if self.column.kind == "date" and np.isfinite(place):
            return text_of(pd.Timestamp(round(place * SECONDS_PER_DAY), unit="s"))
        written = f"{place:,.12g}" if abs(place) >= 1e4 else f"{place:.12g}"
        return phrase("band_days", days=written) if self.values.dtype.kind == "m" else written

    def percentiles(self, values: pd.Series) -> np.ndarray:
        """The share of rows below each value, with ties counting half."""
        return self._percentiles(as_numbers(values))

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding.of(self.values, *self._counts)

    def _percentiles(self, numbers: np.ndarray) -> np.ndarray:
        known, reached = self._distribution
        below, through = (np.searchsorted(known, numbers, side) for side in ("left", "right"))
        return np.where(np.isnan(numbers), np.nan, (reached[below] + reached[through]) / 2)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return as_numbers(self.values)

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self._numbers[np.isfinite(self._numbers)], return_counts=True)

    @cached_property
    def _codes(self) -> np.ndarray:
        """The common values of a column that has few, and any short whole number that is common."""
        distinct, rows = self._counts
        short = (distinct % 1 == 0) & (np.abs(distinct) <= MAX_CODE) & (self.column.kind != "date")
        return distinct[(rows >= COMMON_LEVEL_ROWS) & (short | (len(distinct) <= MAX_CODES))]

    @cached_property
    def _is_coded(self) -> bool:
        """The column has few values, and beside the commonest nearly all rows have a common one."""
        distinct, rows = self._counts
        if not len(self._codes) or len(distinct) > MAX_CODES:
            return False
        return bool(rows[rows < COMMON_LEVEL_ROWS].sum() <= (rows.sum() - rows.max()) / 20)

    @cached_property
    def _distribution(self) -> tuple[np.ndarray, np.ndarray]:
        numbers = self._numbers
        order = np.argsort(numbers, kind="stable")[: np.count_nonzero(~np.isnan(numbers))]
        reached = np.cumsum(np.append(0, self.weights[order]))
        return numbers[order], reached / (reached[-1] or 1)


def class_stand_ins(
    classes: Sequence[Any], outcomes: Sequence[np.ndarray], training_known: bool
) -> dict[str, str]:
    """A neutral name for each of three or more classes that under five of the known rows have."""
    if len(classes) < 3:
        return {}
    rows = np.bincount(np.concatenate(outcomes), minlength=len(classes))
    if not training_known and rows.sum() < MIN_TELLING_ROWS:
        return {}
    rare = [str(classes[int(at)]) for at in np.flatnonzero((rows > 0) & (rows < COMMON_LEVEL_ROWS))]
    words = [label for label in rare if any(map(str.isalpha, label))]  # a bare code tells nothing
    return {label: phrase("rare_class", number=at) for at, label in enumerate(words, 1)}


def may_quote(name: str, values: pd.Series, cell: Any) -> bool:
    """Whether an error message may quote this cell of a column that is not declared private.

    A stray word among amounts may be quoted, since the user has to find it.
    """
    present = values.dropna().iloc[:QUOTE_ROWS].rename(name)
    if DisclosurePolicy.of(pd.Series([cell], name=name)).column.may_identify:
        return False
    numbers = pd.to_numeric(present, errors="coerce")
    typed = numbers if numbers.notna().mean() > 0.5 else present
    return not DisclosurePolicy.of(typed).column.may_identify


def merge_thin(
    edges: np.ndarray, numbers: np.ndarray, least: int = COMMON_LEVEL_ROWS
) -> np.ndarray:
    """Drop inner edges until each bin holds `least` of the sorted `numbers`. Both ends stay.

    A bin includes its upper edge, and the first its lower edge too.
    """
    if len(edges) < 3:
        return edges
    reached = np.searchsorted(numbers, edges, "right")
    kept, last = [0], np.searchsorted(numbers, edges[0], "left")
    for at in range(1, len(edges) - 1):
        if min(reached[at] - last, reached[-1] - reached[at]) >= least:
            kept.append(at)
            last = reached[at]
    return edges[[*kept, -1]]


def in_own_order(levels: pd.Series) -> pd.Series:
    """As the categories are listed; else numbers by size, also those within text."""
    if isinstance(levels.dtype, pd.CategoricalDtype) or is_ordered(levels):
        return levels.sort_values(ignore_index=True)

    def padded(level: Any) -> str:
        return re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), str(level))

    keys = np.array([padded(level) for level in levels], dtype=object)
    return levels.take(np.argsort(keys, kind="stable")).reset_index(drop=True)


def level_label(level: Any) -> str:
    """A level's name, in quotes where it could be taken for a label of ours, such as missing."""
    text = text_of(level)
    ours = text.strip().lower() in phrase("own_labels").split(", ")
    return phrase("quoted_level", level=text) if ours else text


def text_of(value: Any) -> str:
    """A single value as readers would write it."""
    if isinstance(value, float | np.floating):
        return f"{value:.7g}" if abs(float(value)) < 1e6 else f"{value:.0f}"
    return str(value).removesuffix(" 00:00:00")
