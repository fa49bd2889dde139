"""Open the models that are compared with the audited one, on the very same rows."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auditor.data.columns import Expected
from auditor.data.labels import find_class
from auditor.data.table import TableSource
from auditor.errors import InputError, listing
from auditor.methods.comparison import Entrant
from auditor.methods.losses import row_losses
from auditor.methods.performance import Predictions
from auditor.models.libraries import read_model
from auditor.prepare import Prepared, prepare
from auditor.results.provenance import ModelSource


@dataclass(frozen=True)
class Challenger:
    model: Any
    source: ModelSource
    signature: Sequence[Expected] | None = None


def as_challengers(models: Any) -> list[Challenger]:
    return [
        model
        if isinstance(model, Challenger)
        else Challenger(model, ModelSource(name=f"challenger {number}"))
        for number, model in enumerate(models if isinstance(models, list | tuple) else [models], 1)
    ]


def enter(
    other: Challenger, data: TableSource, ours: Prepared, executor: Executor | None
) -> Entrant:
    """Few models record whether they take an offset, so a challenger gets the use that suits it."""
    entrants, errors = [], []
    for offset in dict.fromkeys([ours.settings.offset, None]):
        try:
            entrants.append(_entrant(other, data, ours, offset, executor))
        except InputError as error:
            errors.append(error)
    if not entrants:
        raise InputError(f"Cannot compare with {other.source.name}. {errors[0]}") from errors[0]

    def loss(entrant: Entrant) -> float:
        response = Predictions.of(entrant.model.for_losses(entrant.data), entrant.data).response
        return row_losses(ours.predictor.loss, entrant.data.y, response) @ entrant.data.weights

    return min(entrants, key=loss) if entrants[1:] else entrants[0]


def _entrant(
    other: Challenger,
    data: TableSource,
    ours: Prepared,
    offset: str | None,
    executor: Executor | None,
) -> Entrant:
    task, classes, positive = ours.predictor.task, ours.predictor.classes, ours.settings.positive
    native = read_model(other.model, offset is not None)
    if native.task not in (None, task):
        raise InputError(f"Its task is {native.task}, not {task}. Compare models of one outcome.")
    # Only the user can say which class a bare score stands for.
    if task == "binary" and native.classes is not None:
        positive = classes[-1]
    settings = ours.settings.replace(positive=positive, offset=offset, task=task)
    theirs = prepare(other.model, data, None, settings, other.signature, ours.predictor.features)
    found = [find_class(label, theirs.predictor.classes) for label in classes]
    same_classes = None not in found and len(found) == len(theirs.predictor.classes)
    if theirs.predictor.task != task or not same_classes:
        raise InputError(
            f"It predicts {listing(theirs.predictor.outputs)}, and the audited model "
            f"{listing(ours.predictor.outputs)}. Compare models of the same outcome."
        )
    if not np.array_equal(np.array(found)[ours.data.y] if classes else ours.data.y, theirs.data.y):
        raise InputError("A different sample of rows was drawn for it. Give fewer rows.")
    model = theirs.model(executor)
    model.for_losses(theirs.data)  # refuses an offset that the model has no link for
    return Entrant(model, replace(theirs.data, weights=ours.data.weights))
