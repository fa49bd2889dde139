"""Which columns of a table a model reads, and what it expects of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from auditor.data.columns import Expected
from auditor.data.table import TableSource
from auditor.errors import InputError, listing
from auditor.models.native import Native
from auditor.results.settings import Settings


@dataclass(frozen=True)
class Inputs:
    expected: Sequence[Expected]
    """Named as the columns of a loaded table."""
    labels: Sequence[Any]
    """As the model calls them."""
    features: Sequence[str]
    """As the report calls them."""

    def select(self, table: pd.DataFrame, name: str) -> pd.DataFrame:
        columns = [column.name for column in self.expected]
        if absent := [column for column in columns if column not in table]:
            raise InputError(
                f"The model reads {listing(absent)}, which {name} lacks. "
                "Give a table with every column that the model was trained on."
            )
        return table[columns].set_axis(list(self.features), axis="columns")

    def like(self, table: pd.DataFrame) -> list[Expected]:
        """What to expect of a second table, given how the first was read."""
        return list(self.expected)


def with_fitted_levels(native: Native, signature: Sequence[Expected] | None) -> Native:
    """Add what the logged signature says of the columns to what the estimator itself knows."""
    return native if native.inputs or not signature else replace(native, inputs=signature)


def inputs_of(
    native: Native, table: pd.DataFrame, source: TableSource, settings: Settings
) -> Inputs:
    own = {str(label): label for label in getattr(source, "columns", ())}
    if native.inputs is not None:
        names = [column.name for column in native.inputs]
        # LightGBM turns spaces into underscores; readers know the column by its real name.
        spaced = {name.replace(" ", "_"): name for name in own if name not in names}
        labels = [own.get(name, name) for name in names]
        return Inputs(native.inputs, labels, [spaced.get(name, name) for name in names])

    roles = [settings.target, settings.weight, settings.offset, settings.group, settings.time]
    names = [name for name in table.columns if name not in roles]
    if native.input_count not in (None, len(names)) or not names:
        raise InputError(
            f"The model does not know its columns by name. It takes {native.input_count or 'some'}"
            f", and the data has {len(names)} beside the target: {listing(names)}. "
            "Give just the model's columns, in the order of training."
        )
    return Inputs([Expected(name) for name in names], [own.get(n, n) for n in names], names)
