"""The single methods, for any fitted model or function, without an audit around them."""

from typing import Any

import pandas as pd

from auditor.data.table import load_table
from auditor.models.libraries import read_model
from auditor.models.model import Model
from auditor.models.predictor import bind
from auditor.data.names import match_names


def open_model(
    model: Any,
    X: pd.DataFrame,
    background: pd.DataFrame | None = None,
    positive: Any = None,
    offset: bool = False,
) -> tuple[Model, pd.DataFrame]:
    native = read_model(model, offset)
    labels = list(X.columns)
    if native.inputs:
        labels = [column.name for column in native.inputs]
        X = load_table(X, native.inputs)[labels]
    predictor = bind(native, X, labels, positive)
    return Model.of(predictor, X, background), X
