"""Bring a model and its tables together: which column is what, and what the labels mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from auditor.data.columns import Expected
from auditor.data.roles import role_columns, sample_of, target_of
from auditor.data.sample import Sample
from auditor.data.table import TableSource, load_table
from auditor.errors import InputError
from auditor.models.inputs import Inputs, inputs_of, with_fitted_levels
from auditor.models.libraries import read_model
from auditor.models.outcomes import encode_target, settle_outcome
from auditor.models.predictor import Predictor, bind
from auditor.results.settings import Settings


@dataclass(frozen=True)
class Prepared:
    predictor: Predictor
    data: Sample
    """The rows to audit on: the training rows where there are no others."""
    train: Sample | None
    """Training rows beside `data`; None where they are unknown or are `data` itself."""
    settings: Settings
    """With the target filled in."""
    rows_read: tuple[int, ...]
    """Of `data`, then of `train` if there is one."""


def prepare(
    model: Any,
    data: TableSource,
    train: TableSource | None,
    settings: Settings,
    signature: Sequence[Expected] | None = None,
) -> Prepared:
    native = with_fitted_levels(read_model(model, offset=settings.offset is not None), signature)
    roles = role_columns(settings)
    declared = [*(native.inputs or ()), *roles]
    table = load_table(data, declared)
    settings = settings.replace(target=target_of(table, native.inputs, settings))
    inputs = inputs_of(native, table, data, settings)
    X = inputs.select(table, "the data")
    labels = table[settings.target].dropna()
    if labels.nunique() < 2:
        found = f"only {labels.iloc[0]!s}" if len(labels) else "no values"
        raise InputError(
            f"The target {settings.target!r} holds {found}, so there is nothing to predict. "
            "Give rows with at least two different outcomes."
        )
    native, positive = settle_outcome(native, X, inputs.labels, labels, settings.positive)
    predictor = bind(native, X, inputs.labels, positive)
    if settings.offset is not None and predictor.scale == "probability":
        raise InputError("An offset cannot be added to a probability. Leave out --offset.")

    tables = {"the data": table}
    if train is not None:
        target = Expected(str(settings.target))
        tables["the training data"] = load_table(train, [*inputs.like(table), target, *roles])
    samples = [_sample(rows, name, inputs, predictor, settings) for name, rows in tables.items()]
    audited, *training = _share_levels(samples)
    sizes = tuple(map(len, tables.values()))
    return Prepared(predictor, audited, next(iter(training), None), settings, sizes)


def _sample(
    table: pd.DataFrame, name: str, inputs: Inputs, predictor: Predictor, settings: Settings
) -> Sample:
    X = inputs.select(table, name)
    return sample_of(table, name, X, settings, lambda labels: encode_target(labels, predictor))


def _share_levels(samples: list[Sample]) -> list[Sample]:
    frames = share_dtypes([sample.X for sample in samples])
    return [replace(sample, X=X) for sample, X in zip(samples, frames, strict=True)]


def share_dtypes(frames: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Give each column one dtype in all frames, so that their rows can be mixed."""
    dtypes: dict[str, Any] = {}
    for name in frames[0]:
        columns = [frame[name] for frame in frames]
        if all(column.dtype == columns[0].dtype for column in columns):
            continue
        if isinstance(columns[0].dtype, pd.CategoricalDtype):
            levels = [column.astype("category").cat.categories.to_series() for column in columns]
            dtypes[name] = pd.CategoricalDtype(pd.concat(levels).unique(), columns[0].cat.ordered)
        else:
            dtypes[name] = pd.concat([column.iloc[:1] for column in columns]).dtype
    return [frame.astype(dtypes) if dtypes else frame for frame in frames]
