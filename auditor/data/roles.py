"""Give a table's columns their roles: target, weight, offset, group and time."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from auditor.data.columns import Expected, is_ordered
from auditor.data.sample import Sample
from auditor.errors import InputError, listing
from auditor.results.settings import Settings


def role_columns(settings: Settings) -> list[Expected]:
    """The columns that the settings name."""
    numbers = [Expected(name, "number") for name in (settings.weight, settings.offset) if name]
    others = [settings.target, settings.group, settings.time, *settings.sensitive]
    return [*numbers, *(Expected(name) for name in others if name)]


def target_of(table: pd.DataFrame, inputs: Sequence[Expected] | None, settings: Settings) -> str:
    """The named target, or else the only column that has no other use."""
    if len(table) == 0:
        raise InputError("The data has no rows. Give a table with the rows to audit on.")
    if settings.target is not None:
        _column(table, settings.target, "target", "the data")
        return settings.target
    used = {column.name for column in [*(inputs or ()), *role_columns(settings)]}
    spare = [name for name in table.columns if name not in used]
    if inputs is not None and len(spare) == 1:
        return spare[0]
    if not spare:
        raise InputError(
            "The data holds the model's inputs but no outcome. Add the outcome as a column."
        )
    raise InputError(f"The target could be any of {listing(spare)}. Name it with --target.")


def sample_of(
    table: pd.DataFrame,
    name: str,
    X: pd.DataFrame,
    settings: Settings,
    encode: Callable[[pd.Series], np.ndarray],
) -> Sample:
    """The rows that have an outcome and a weight above zero."""
    target = _column(table, str(settings.target), "target", name)
    weights = np.ones(len(table))
    if settings.weight:
        weights = checked_weights(_column(table, settings.weight, "weight", name))
    kept = np.flatnonzero(target.notna().to_numpy() & (weights > 0))
    if len(kept) < 2:
        raise InputError(
            f"Only {len(kept)} of the {len(table)} rows of {name} have an outcome and a weight "
            "above zero. Give a table with more such rows."
        )
    if len(kept) < len(table):
        table, X = (frame.take(kept).reset_index(drop=True) for frame in (table, X))

    def role(column: str | None, what: str) -> pd.Series | None:
        return None if column is None else _column(table, column, what, name)

    offset, groups = role(settings.offset, "offset"), role(settings.group, "group")
    time = role(settings.time, "time")
    if time is not None and not is_ordered(time):
        raise InputError(f"The time column {time.name!r} holds text. Give dates or numbers.")
    return Sample(
        X,
        y=encode(table[settings.target]),
        weights=weights[kept],
        offset=None if offset is None else finite_numbers(offset, "offset"),
        groups=None if groups is None else groups.to_numpy(),
        time=time,
        others=pd.DataFrame({column: role(column, "sensitive") for column in settings.sensitive})
        if settings.sensitive
        else None,
    )


def checked_weights(values: pd.Series) -> np.ndarray:
    weights = finite_numbers(values, "weight")
    if (weights < 0).any() or not weights.any():
        raise InputError("Weights cannot be negative or all zero. Correct them.")
    return weights


def finite_numbers(values: pd.Series, role: str) -> np.ndarray:
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~np.isfinite(numbers)).any():
        named = "" if values.name is None else f" {values.name!r}"
        raise InputError(
            f"The {role}{named} must be a finite number in every row, but {bad.sum()} rows hold "
            f"values such as {str(values[bad].iloc[0])!r}. Correct or remove those rows."
        )
    return numbers


def _column(table: pd.DataFrame, column: str, role: str, name: str) -> pd.Series:
    if column not in table:
        raise InputError(
            f"The {role} column {column!r} is not in {name}, which has "
            f"{listing(table.columns, 20)}. Name one of these, or add the column."
        )
    return table[column]
