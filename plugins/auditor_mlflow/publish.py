"""Put an audit where MLflow shows it: files, metrics, a link, and last of all the status."""

import hashlib
import io
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mlflow.entities import Metric, Run, RunTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from auditor.errors import OutputError
from auditor.report.files import HTML, JSON
from auditor.results.record import STATUSES
from auditor_mlflow.messages import cause_of, without_credentials
from auditor_mlflow.pull.locate import Located
from auditor_mlflow.store import Store

if TYPE_CHECKING:
    from auditor import Audit

STATUS, REASON, REPORT = "auditor.status", "auditor.reason", "auditor.report"
LOCAL_UI = "http://127.0.0.1:5000"
KEY_LENGTH, DESCRIPTION_LENGTH = 240, 5_000
OUR_LINE = re.compile(r"^\[Audit report: \w+\]\(#/experiments/\S+/artifacts/audit/\S+\)", re.M)


@dataclass(frozen=True)
class Published:
    run: Run
    folder: str
    """Among the run's artifacts."""
    files: list[str]
    store: Store

    @property
    def page(self) -> str:
        """The report's address within the MLflow UI."""
        run = f"experiments/{self.run.info.experiment_id}/runs/{self.run.info.run_id}"
        return f"#/{run}/artifacts/{self.folder}/{HTML}"

    @property
    def link(self) -> str:
        """For a store without a server, it works once `mlflow ui` runs."""
        return f"{self.store.name.rstrip('/') if self.store.is_server else LOCAL_UI}/{self.page}"


def publish(
    audit: "Audit", files: Sequence[Path], model: Located, store: Store, log_metrics: bool = True
) -> Published:
    """Raises OutputError, and then has written no status on a version."""
    try:
        run = _run_for(model, store)
        published = Published(run, f"audit/{audit.record.id}", [f.name for f in files], store)
        _upload(files, published)
        if log_metrics:
            now, values = int(time.time() * 1000), metrics_of(audit).items()
            metrics = [Metric(key, x, now, step=0, model_id=model.model_id) for key, x in values]
            store.client.log_batch(run.info.run_id, metrics, synchronous=True)
        for version in model.versions:
            _link_from(version, published, audit.status)
        failed = [step for step in audit.record.steps if step.status == "failed"]
        reason = "; ".join(f"{step.name}: {step.reason}" for step in failed)
        report = f"runs:/{run.info.run_id}/{published.folder}"
        _write_status(model, run, store, audit.status, {REPORT: report, REASON: reason})
    except (Exception, KeyboardInterrupt) as error:
        raise OutputError(
            f"The audit could not be published to {store.name}: {cause_of(error)}."
        ) from error
    return published


def mark_incomplete(model: Located, store: Store, reason: str, found: str = "clear") -> None:
    """Say that the latest attempt left no report. `found` is the status that it had reached."""
    run = model.run if _accepts_writes(model.run) else None
    _write_status(model, run, store, worst(["incomplete", found]), {REASON: reason})


def worst(statuses: Iterable[str]) -> str:
    seen = set(statuses)
    return next((status for status in STATUSES if status in seen), "incomplete")


def metrics_of(audit: "Audit") -> dict[str, float]:
    return {metric_key(name): float(value) for name, value in audit.metrics().items()}


def metric_key(name: str) -> str:
    """A key that MLflow accepts. A name that had to change gets a hash, so no two share a key."""
    key = f"auditor.{name}"
    valid = re.sub(r"[^\w.\- ]", "_", key)[:KEY_LENGTH]
    return key if valid == key else f"{valid}-{_short_hash(name)}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _accepts_writes(run: Run | None) -> bool:
    return run is not None and run.info.lifecycle_stage == "active"


def _run_for(model: Located, store: Store) -> Run:
    """The model's own run, or a new one."""
    if model.run and _accepts_writes(model.run):
        return model.run
    store.create()
    client = store.client
    experiment_id = os.environ.get("MLFLOW_EXPERIMENT_ID")
    if not experiment_id:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "auditor")
        known = client.get_experiment_by_name(name)
        experiment_id = known.experiment_id if known else client.create_experiment(name)
    tags = {"auditor.model": without_credentials(model.uri)}
    run = client.create_run(experiment_id, run_name=f"audit of {model.name}"[:250], tags=tags)
    with redirect_stdout(io.StringIO()):  # MLflow prints the run's address, password and all
        client.set_terminated(run.info.run_id)
    return run


def _upload(files: Sequence[Path], published: Published) -> None:
    store = published.store
    artifacts = get_artifact_repository(published.run.info.artifact_uri, tracking_uri=store.uri)
    try:
        # audit.json goes last, so that a folder which a kill cut short is plainly no audit.
        for file in sorted(files, key=lambda file: file.name == JSON):
            artifacts.log_artifact(str(file), published.folder)
    except BaseException:
        with suppress(Exception):
            artifacts.delete_artifacts(published.folder)
        raise


def _link_from(version: ModelVersion, published: Published, status: str) -> None:
    """Add our line to the version's description, or renew it. The user's own text stays."""
    client, line = published.store.client, f"[Audit report: {status}]({published.page})"
    text = client.get_model_version(version.name, version.version).description or ""
    renewed, lines = OUR_LINE.subn(lambda _: line, text)
    description = renewed if lines else f"{text}\n\n{line}" if text else line
    if len(description) <= DESCRIPTION_LENGTH:
        client.update_model_version(version.name, version.version, description)


def _write_status(
    model: Located, run: Run | None, store: Store, status: str, notes: Mapping[str, str]
) -> None:
    """The versions' status comes last: it is what tells `watch` that the audit is whole."""
    client = store.client
    notes = {key: without_credentials(text)[:2_000] for key, text in notes.items()}
    if run:
        own = f"{STATUS}.{model.model_id or model.stands_for or _short_hash(model.name)}"
        tags = [RunTag(key, text) for key, text in {**notes, own: status}.items() if text]
        client.log_batch(run.info.run_id, tags=tags, synchronous=True)
        _settle_run_status(run.info.run_id, store)
    if model.model_id:
        client.set_logged_model_tags(model.model_id, {STATUS: status})
    for version in model.versions:
        for key, text in {**notes, STATUS: status}.items():
            if text:
                client.set_model_version_tag(version.name, version.version, key, text)
            elif key in version.tags:
                client.delete_model_version_tag(version.name, version.version, key)


def _settle_run_status(run_id: str, store: Store) -> None:
    """The worst of the run's models. Read again after writing: another audit may end meanwhile."""
    while True:
        tags = store.client.get_run(run_id).data.tags
        of_models = {text for key, text in tags.items() if key.startswith(f"{STATUS}.")}
        if REASON in tags and of_models.isdisjoint({"critical", "incomplete"}):
            store.client.delete_tag(run_id, REASON)
        if tags.get(STATUS) == worst(of_models):
            return
        store.client.set_tag(run_id, STATUS, worst(of_models), synchronous=True)
