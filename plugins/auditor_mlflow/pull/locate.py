"""Resolve what the user typed to one model's files, its run and its registered versions."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlparse

from mlflow.entities import LoggedModel, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.store.artifact.utils.models import get_model_name_and_version
from mlflow.utils.file_utils import local_file_uri_to_path

from auditor.errors import InputError, listing
from auditor_mlflow.store import Store, is_missing

FORMS = "models:/NAME/VERSION, models:/NAME@ALIAS, runs:/RUN_ID/NAME, a run id or a model folder"


@dataclass(frozen=True)
class Located:
    uri: str
    """Names this very model for good: never an alias or a stage."""
    files: str | Path
    """A folder on this machine, or an artifact URI."""
    name: str
    """Within its run."""
    run: Run | None = None
    logged: LoggedModel | None = None
    versions: tuple[ModelVersion, ...] = ()
    copied_from: "Located | None" = None
    """The logged model that these files name but differ from. It lends its rows, and no more."""
    stands_for: str | None = None
    """The id under which the run keeps the status, where the logged model is to get no tag."""

    @property
    def model_id(self) -> str | None:
        return self.logged.model_id if self.logged else None


def locate(reference: str, store: Store) -> Located:
    with store.reading(f"the model {reference!r}", f"Give {FORMS}."):
        located = _resolve(reference, store)
        return located if located.versions else with_versions(located, store)


def models_of(run: Run, store: Store) -> list[Located]:
    """The models that a run logged to the end. MLflow 2 lists them in a tag."""
    outputs = run.outputs.model_outputs if run.outputs else []
    found = [_logged(model_id, store, run) for model_id in {o.model_id: 0 for o in outputs}]
    ready = [one for one in found if one and one.logged and one.logged.status == "READY"]
    history = json.loads(run.data.tags.get("mlflow.log-model.history", "[]"))
    paths = dict.fromkeys(entry["artifact_path"] for entry in history)
    return ready or [_run_artifact(run, path) for path in paths]


def origin_of(meta: Model, store: Store) -> Located | None:
    """The logged model that a file MLmodel names, if this store holds it."""
    if meta.model_id and (logged := _logged(meta.model_id, store)):
        return logged
    run = _run(meta.run_id, store)
    return _run_artifact(run, meta.artifact_path or "") if run else None


def _resolve(reference: str, store: Store) -> Located:
    scheme = urlparse(reference).scheme
    if scheme == "models":
        return _from_registry(reference, store)
    if scheme == "runs":
        run_id, _, path = reference.removeprefix("runs:").strip("/").partition("/")
        return _from_run(store.client.get_run(run_id), path, store)
    if len(scheme) > 1 and scheme != "file":  # one letter is a Windows drive
        return Located(reference, reference, Path(urlparse(reference).path).name)
    folder = Path(local_file_uri_to_path(reference)).resolve()
    if folder.is_dir():
        return Located(str(folder), folder, folder.name)
    if re.fullmatch(r"(m-)?[0-9a-f]{32}", reference):
        return _resolve(f"{'models' if '-' in reference else 'runs'}:/{reference}", store)
    raise InputError(f"{reference!r} is neither a model URI nor a folder. Give {FORMS}.")


def _from_registry(reference: str, store: Store) -> Located:
    match get_model_name_and_version(store.client, reference.rstrip("/")):
        case (name, number):
            return _from_version(store.client.get_model_version(name, number), store)
        case (model_id,) if located := _logged(model_id, store):
            return located
    raise InputError(f"{store.name} has no model {reference!r}. Give {FORMS}.")


def _from_version(version: ModelVersion, store: Store) -> Located:
    uri, source = f"models:/{version.name}/{version.version}", version.source or ""
    if source.startswith(("models:", "runs:")):
        with suppress(InputError):  # the files can outlive the entry that they were logged under
            return replace(_resolve(source, store), uri=uri, versions=(version,))
    files = store.client.get_model_version_download_uri(version.name, version.version)
    run = _run(version.run_id, store)
    name = source.removeprefix(f"{run.info.artifact_uri}/") if run else version.name
    logged = _logged(version.model_id, store, run) if version.model_id else None
    return replace(logged or Located(uri, files, name, run), uri=uri, versions=(version,))


def _from_run(run: Run, path: str, store: Store) -> Located:
    models = models_of(run, store)
    if path:
        named = [model for model in models if model.name == path]
        # Of models logged under one name, MLflow itself loads the newest.
        named.sort(key=lambda model: model.logged.creation_timestamp if model.logged else 0)
        return named[-1] if named else _run_artifact(run, path)
    if len(models) == 1:
        return models[0]
    if not models:
        raise InputError(f"The run {run.info.run_id} has logged no model. Give {FORMS}.")
    choices = listing(f"{model.uri} ({model.name})" for model in models)
    raise InputError(f"The run {run.info.run_id} has several models. Give one of {choices}.")


def _run_artifact(run: Run, path: str) -> Located:
    return Located(f"runs:/{run.info.run_id}/{path}", f"{run.info.artifact_uri}/{path}", path, run)


def _logged(model_id: str, store: Store, run: Run | None = None) -> Located | None:
    try:
        logged = store.client.get_logged_model(model_id)
    except MlflowException as error:
        if is_missing(error):
            return None
        raise
    run = run or _run(logged.source_run_id, store)
    return Located(f"models:/{model_id}", logged.artifact_location, logged.name, run, logged)


def _run(run_id: str | None, store: Store) -> Run | None:
    try:
        return store.client.get_run(run_id) if run_id else None
    except MlflowException as error:
        if is_missing(error):
            return None
        raise


def with_versions(located: Located, store: Store) -> Located:
    if located.run is None:
        return located
    run_id = located.run.info.run_id
    found: dict[tuple[str, str], ModelVersion] = {}
    # A store may have no registry, or keep it from this user. A version need not name its run.
    for query in (f"run_id = '{run_id}'", f"source_path LIKE 'runs:/{run_id}/%'"):
        with suppress(MlflowException):
            found |= {(v.name, v.version): v for v in store.client.search_model_versions(query)}
    sources = {located.uri, str(located.files), f"models:/{located.model_id}"}
    if (
        not located.logged
        or _from_run(located.run, located.name, store).model_id == located.model_id
    ):
        sources.add(f"runs:/{run_id}/{located.name}")
    versions = tuple(v for v in found.values() if (v.source or "").rstrip("/") in sources)
    return replace(located, versions=versions)
