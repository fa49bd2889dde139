"""The run's part: it keeps the state of each of its models, and shows the worst of them whole."""

import io
import json
import math
import os
import sys
import time
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import fields
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Metric, Run, RunTag
from mlflow.exceptions import MlflowException

from auditor.api import Audit
from auditor.report.files import JSON
from auditor.results.record import AuditRecord
from auditor_mlflow.messages import without_credentials
from auditor_mlflow.publish.metrics import FINDINGS, PREFIX, metrics_of, short_hash
from auditor_mlflow.publish.state import REASON, REPORT, STATUS, WORST_FIRST, State
from auditor_mlflow.pull.locate import Located
from auditor_mlflow.store import Store

STATE = "mlflow.auditor."
"""Begins the tags that hold the states. MLflow's pages hide tags that begin with `mlflow.`."""
PASSES = 4
UNCOUNTED = sys.float_info.max
"""Stands for a count of findings where NaN would pass a search for runs that have none."""


def key_of(model: Located) -> str:
    return model.model_id or model.stands_for or short_hash(model.name)


def state_in(run: Run, model: Located) -> State | None:
    return next((state for state in _states(run).values() if state.model == key_of(model)), None)


def new_run(model: Located, store: Store) -> Run:
    """For a model that has no run to write to."""
    store.create()
    experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID") or _experiment(store)
    tags = {"auditor.model": without_credentials(model.uri)}
    run = store.client.create_run(experiment_id, run_name=f"audit of {model.name}"[:250], tags=tags)
    with redirect_stdout(io.StringIO()):  # MLflow prints the run's address, password and all
        store.client.set_terminated(run.info.run_id)
    return run


def _experiment(store: Store) -> str:
    """A deleted experiment keeps its name and takes no runs, so the next free name is used."""
    wanted = os.environ.get("MLFLOW_EXPERIMENT_NAME", "auditor")
    name, numbers = wanted, count(2)
    while known := store.client.get_experiment_by_name(name):
        if known.lifecycle_stage == "active":
            return known.experiment_id
        name = f"{wanted}-{next(numbers)}"
    return store.client.create_experiment(name)


def read_record(state: State, run: Run, store: Store) -> AuditRecord | None:
    """The audit.json that a state links to, if it is still there and this release can read it."""
    folder = state.report.removeprefix(f"runs:/{run.info.run_id}/")
    with suppress(Exception), TemporaryDirectory(prefix="auditor-") as scratch:
        file = store.artifacts_of(run).download_artifacts(f"{folder}/{JSON}", scratch)

        return AuditRecord.model_validate_json(Path(file).read_bytes())
    return None


def show_on_run(
    run_id: str,
    model: Located,
    state: State,
    metrics: Mapping[str, float],
    store: Store,
    log_metrics: bool = True,
) -> None:
    """Record a model's state, with its tags and metrics in one request.

    Without `log_metrics`, the caller is about to log `metrics` at step 0.
    """
    known: dict[str, Mapping[str, float]] = {"": {}, state.report: metrics}
    # Another audit in this run may end meanwhile, so read again until nothing is left to write.
    for again in range(PASSES):
        run = store.client.get_run(run_id)
        states = _states(run)
        if not again:
            states[_tag_for(model, states)] = state
        shown = max(states.values(), key=_precedence)
        if shown.report not in known:
            record = read_record(shown, run, store)
            known[shown.report] = metrics_of(Audit(record)) if record else {}
        present = {m.key: m for m in run.data.to_proto().metrics if m.key.startswith(PREFIX)}
        step = 1 + max((metric.step for metric in present.values()), default=-1)
        values = {key: metric.value for key, metric in present.items()}
        batch = []
        if not again and log_metrics and model.model_id:
            # What is logged for a model lands on the run too, where the next step corrects it.
            batch = _metrics(metrics, step, model.model_id, state.dataset)
            values, step = values | dict(metrics), step + bool(metrics)
        elif not log_metrics and not values and shown == state:
            values = dict(metrics)
        elif not again and not log_metrics:
            values, step = values | dict.fromkeys(metrics, -math.inf), max(step, 1)
        # A metric cannot be deleted. NaN says that the audit on show has no such figure.
        wanted = {key: math.nan for key, x in values.items() if not _is_blank(key, x)}
        wanted |= known[shown.report]
        blank = [key for key, x in values.items() if math.isnan(x) and key not in wanted]
        uncounted = dict.fromkeys(_counts_found_as_zero(blank, run, store), UNCOUNTED)
        batch += _metrics(uncounted, step - 1)  # in the NaN's place
        batch += _metrics({key: x for key, x in wanted.items() if values.get(key) != x}, step)
        tags = _tags(run, states, shown)
        changed = [RunTag(key, x) for key, x in tags.items() if run.data.tags.get(key, "") != x]
        if not (batch or changed):
            return
        store.client.log_batch_as_given(run_id, batch, changed)
        for emptied in (tag.key for tag in changed if not tag.value):
            with suppress(MlflowException):  # an empty tag says nothing false
                store.client.delete_tag(run_id, emptied)


def _is_blank(key: str, value: float) -> bool:
    return math.isnan(value) or (key.startswith(FINDINGS) and value == UNCOUNTED)


def _counts_found_as_zero(blank: list[str], run: Run, store: Store) -> list[str]:
    """Older SQL stores search NaN as 0. The client's version says nothing of the server's."""
    if counts := [key for key in blank if key.startswith(FINDINGS)]:
        query = f"metrics.`{counts[0]}` = 0 and run_id = '{run.info.run_id}'"
        with suppress(MlflowException):  # a store that cannot be searched passes no run
            if store.client.search_runs([run.info.experiment_id], query):
                return counts
    return []


def _precedence(state: State) -> tuple[int, int, str, str]:
    return -WORST_FIRST.index(state.status), state.waived, state.time, state.model


def _metrics(
    values: Mapping[str, float], step: int, model_id: str | None = None, dataset: str = ""
) -> list[Metric]:
    now, digest = int(time.time() * 1000), "auditor" if dataset else None
    return [
        Metric(key, x, now, step, model_id, dataset_name=dataset or None, dataset_digest=digest)
        for key, x in values.items()
    ]


def _tags(run: Run, states: Mapping[str, State], shown: State) -> dict[str, str]:
    tags = {tag: json.dumps(vars(state), ensure_ascii=False) for tag, state in states.items()}
    logged = {output.model_id for output in run.outputs.model_outputs} if run.outputs else ()
    for state in states.values():
        own = f"{STATUS}.{state.model}"
        if len(states) > 1 or len(logged) > 1 or own in run.data.tags:
            tags[own] = state.status
    return tags | shown.tags


def _tag_for(model: Located, states: Mapping[str, State]) -> str:
    """By the model's name if that is free, so that the runs of an experiment share their tags."""
    own = (tag for tag, state in states.items() if state.model == key_of(model))
    by_name = STATE + short_hash(model.name)
    return next(own, STATE + key_of(model) if by_name in states else by_name)


def _states(run: Run) -> dict[str, State]:
    """By the tag that holds each. Of an audit by 0.1.0, a run has only the tags that it shows."""
    tags, names, states = run.data.tags, {field.name for field in fields(State)}, {}
    for tag, text in tags.items():
        if tag.startswith(STATE):
            states[tag] = State(**{k: value for k, value in json.loads(text).items() if k in names})
    recorded = {state.model for state in states.values()}
    own = {k.removeprefix(f"{STATUS}."): x for k, x in tags.items() if k.startswith(f"{STATUS}.")}
    for model, status in own.items():
        if model not in recorded and status in WORST_FIRST:
            sure = len(own) == 1 and not states and REASON not in tags
            report = tags.get(REPORT, "") if sure else ""
            states[STATE + model] = State(model, status, "", report=report, for_versions=False)
    return states
