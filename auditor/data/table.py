"""Load a table from a file or a frame, with its values typed as the model expects them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from auditor.data.columns import Expected
from auditor.data.names import match_names

TableSource = pd.DataFrame | str | Path


def load_table(source: TableSource, expected: Sequence[Expected]) -> pd.DataFrame:
    """Every column of the table, under text names and a range index.

    A column that matches an expected one takes its name and type. Absent ones are not an error.
    """
    if isinstance(source, str | Path):
        parquet = Path(source).suffix == ".parquet"
        source = pd.read_parquet(source) if parquet else pd.read_csv(source)
    table = pd.DataFrame(source).rename(columns=str).reset_index(drop=True)
    matches = match_names([column.name for column in expected], list(table.columns))
    table = table.rename(columns={found: name for name, found in matches.items()})
    return table.astype({c.name: "category" for c in expected if c.as_category and c.name in table})


def sha256_of(source: TableSource) -> str:
    """The hash of a file's bytes, or of a frame's names and values."""
    if isinstance(source, str | Path):
        with Path(source).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    rows = pd.util.hash_pandas_object(source, index=False).to_numpy()
    return hashlib.sha256(repr(list(source.columns)).encode() + rows.tobytes()).hexdigest()
