"""What a reader returns: the trees, and how their library turns its input into numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from auditor.trees.ensemble import RawTrees


@dataclass(frozen=True)
class Reading:
    trees: RawTrees
    precision: type[np.floating[Any]]
    """Values are rounded to this before they meet a threshold."""
    levels: Mapping[int, pd.Index] = field(default_factory=dict)
    """The columns that are coded by label. Other labels count as missing."""
    missing: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """For some columns, the ends of a range of values that count as missing."""
    absent: float = 0.0
    """What an entry stands for that a sparse matrix leaves out."""

    def select(self, encoded: Any, columns: np.ndarray) -> Any:
        """These columns as numbers, (rows, columns), still sparse if they were."""
        if sparse.issparse(encoded):
            return sparse.csr_array(encoded)[:, columns]
        if isinstance(encoded, pd.DataFrame):
            parts = [encoded.iloc[:, column] for column in columns]
        else:
            parts = list(np.asarray(encoded).T[columns])
        numbers = [self.numbers(*pair) for pair in zip(columns, parts, strict=True)]
        return np.array(numbers).reshape(len(columns), len(encoded)).T

    def numbers(self, column: int, values: pd.Series | np.ndarray) -> np.ndarray:
        if (levels := self.levels.get(column)) is not None:
            codes = levels.get_indexer(values)
        elif isinstance(values.dtype, pd.CategoricalDtype):
            codes = values.array.codes  # type: ignore[union-attr]
        else:
            with np.errstate(over="ignore"):
                return pd.array(values, values.dtype, copy=False).to_numpy(
                    self.precision, na_value=np.nan
                )
        return np.where(codes < 0, np.nan, codes)

    def table(self, selected: Any, columns: np.ndarray) -> np.ndarray:
        """Selected columns as the kernels take them."""
        if sparse.issparse(selected):
            entries = selected.tocoo()
            table = np.full(selected.shape[::-1], self.absent)
            table[entries.col, entries.row] = entries.data.astype(self.precision)
        else:
            table = np.array(selected.T, float, order="C")
        for column, values in zip(columns, table, strict=True) if self.missing else ():
            if ends := self.missing.get(column):
                values[(ends[0] <= values) & (values <= ends[1])] = np.nan
        return table
