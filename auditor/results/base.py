"""What every result is built from."""

from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

Held = TypeVar("Held")

Numbers = Annotated[
    np.ndarray,
    PlainValidator(lambda values: np.asarray(values, dtype=float)),
    PlainSerializer(lambda values: values.tolist()),
    WithJsonSchema({"type": "array", "items": {"type": ["number", "null", "array"]}}),
]
"""An array of aggregates. audit.json holds it as nested lists, with null for NaN."""

Number = Annotated[
    float,
    PlainValidator(lambda value: np.nan if value is None else float(value)),
    WithJsonSchema({"type": ["number", "null"]}),
]
"""A float that may be NaN, which audit.json holds as null."""

PerRow = Annotated[Held, SkipJsonSchema(), Field(exclude=True, repr=False)]
"""Marks what describes single rows: kept for the charts, left out of audit.json."""


class Result(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        defer_build=True,
        protected_namespaces=(),
    )

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Estimate(Result):
    """A value with its 95% interval."""

    value: Number
    low: Number
    high: Number
