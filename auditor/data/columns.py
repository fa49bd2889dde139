"""Tell the kinds of column apart, and recognise identifiers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from auditor.data.identifiers import is_impersonal, may_identify
from auditor.results.columns import Column, Kind

COMMON_LEVEL_ROWS = 5
"""A level is named in a report only if at least this many rows have it."""
MAX_CODES = 100
"""The common values of a column that has no more are published as they are."""

ValueType = Literal["number", "integer", "boolean", "text", "date", "label", "time"]
"""A label is text or a whole number. A time is a date or a number, of which only order counts."""


@dataclass(frozen=True)
class ColumnSpec:
    """What a model says of one of its input columns. None means that it does not say."""

    name: str
    type: ValueType | None = None
    levels: tuple[Any, ...] | None = None
    """May hold the model's mark for missing, None or NaN. Without a type they are only a hint."""
    as_category: bool = False
    """The model needs pandas' category dtype."""
    dtype: Any = None
    """What a file's spelling cannot tell: the width of a float, or a time zone."""
    private: bool = False
    """An identifier, whose values no message may quote."""
    required: bool = False
    """It was never missing in training, so in a column of text "NA" is a word."""


def kind_of(values: pd.Series) -> Kind:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "categorical"
    inferred = types.infer_dtype(values, skipna=True)
    if inferred == "boolean":
        return "boolean"
    if inferred in ("datetime64", "datetime", "date"):
        return "date"
    if inferred == "integer":
        return "integer"
    if inferred in ("floating", "mixed-integer-float", "decimal", "timedelta64"):
        return "numeric"
    return "categorical"


def is_ordered(values: pd.Series) -> bool:
    return kind_of(values) in ("numeric", "integer", "date")


def as_numbers(values: pd.Series) -> np.ndarray:
    """An ordered or boolean column as floats, with NaN for missing. Dates become days from 1970."""
    if kind_of(values) == "date":
        values = pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")
    if types.is_timedelta64_dtype(values):
        values = values / pd.Timedelta(days=1)
    return values.to_numpy(dtype=float, na_value=np.nan)


def describe_columns(
    X: pd.DataFrame, identifiers: Collection[str] = (), doubtful: Collection[str] = ()
) -> dict[str, Column]:
    """`identifiers` are known to be such. Other rows suggest that the `doubtful` ones may be."""
    return {
        name: _describe(values, name in identifiers, name in doubtful) for name, values in X.items()
    }


def _describe(values: pd.Series, private: bool, doubtful: bool) -> Column:
    name, kind, present = str(values.name), kind_of(values), values.dropna()
    numbers = None if kind == "categorical" else as_numbers(present)
    doubtful = doubtful or (
        kind not in ("boolean", "date") and may_identify(name, present, numbers)
    )
    distinct = present.nunique()
    looks = _looks_like_identifier(present, distinct)
    # A few amounts that recur are published unrounded, and in a panel each may be one person's.
    excusable = numbers is None or (looks and distinct > min(MAX_CODES, len(present) / 2))
    return Column(
        name=name,
        kind=kind,
        identifier=private or looks,
        may_identify=doubtful,
        impersonal=excusable and not (private or doubtful) and is_impersonal(name, numbers),
        distinct=distinct,
        missing_share=values.isna().mean(),
    )


def _looks_like_identifier(values: pd.Series, distinct: int) -> bool:
    kind, rows = kind_of(values), len(values)
    if kind == "categorical":
        mostly_unique = distinct >= 10 and distinct > rows / 2
        return mostly_unique or (distinct > 100 and values.value_counts().iloc[0] < rows / 50)
    if kind not in ("integer", "numeric") or distinct < 20:
        return False
    numbers = as_numbers(values)
    if not np.isfinite(numbers).all() or (numbers != numbers.round()).any():
        return False
    # Measured whole numbers collide now and then, and large ones are rounded or vary in length.
    # Issued ones do neither.
    expected_collisions = min(rows**2 / (2 * np.ptp(numbers) + 2), rows)
    unique = expected_collisions > 7 and rows - distinct < expected_collisions / 10
    widths = np.unique(np.log10(np.abs(numbers) + 0.5).astype(int)) + 1
    fixed_width = len(widths) == 1 and widths[0] >= 7 and np.mean(numbers % 10 == 0) < 0.5
    return bool(unique or fixed_width)
