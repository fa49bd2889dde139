import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


@pytest.fixture(scope="module")
def loans():
    """A table with each kind of value that a text file can blur."""
    rng, rows = np.random.default_rng(0), 60
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "net income": np.where(np.arange(rows) % 9 == 3, np.nan, rng.normal(2e4, 3e4, rows)),
            "rate": rng.uniform(1, 9, rows).round(3),
            "zip": rng.choice(["007", "010", "123"], rows),
            "region": rng.choice(["NA", "EU", "Zürich, Süd"], rows),
            "owner": rng.random(rows) > 0.5,
            "opened": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 400, rows), "D"),
            "default": rng.choice(["good", "bad"], rows),
        }
    ).round({"net income": 2})


@pytest.fixture(scope="module")
def scorer(loans):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "net income", "rate"]),
        (OneHotEncoder(handle_unknown="ignore"), ["zip", "region", "owner"]),
        (FunctionTransformer(lambda X: X["opened"].dt.month.to_frame()), ["opened"]),
    )
    model = make_pipeline(columns, LogisticRegression(max_iter=500))
    return model.fit(loans.drop(columns="default"), loans["default"])


@pytest.fixture
def saved(tmp_path):
    """Write text, bytes or a frame to a file of this name."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif ".parquet" in name:
            content.rename(columns=str).to_parquet(path)
        elif ".xlsx" in name:
            content.to_excel(path, index=False)
        elif ".json" in name:
            options = {"lines": ".jsonl" in name, "date_format": "iso", "double_precision": 15}
            content.to_json(path, orient="records", **options)
        else:
            content.to_csv(path, index=False, sep="\t" if ".tsv" in name else ",")
        return path

    return save
