"""Fetch a model's files and describe where they came from."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from auditor.results.provenance import EnvManager, ModelSource
from auditor_mlflow.messages import without_credentials
from auditor_mlflow.pull.locate import Located, with_origin
from auditor_mlflow.pull.saved import Saved
from auditor_mlflow.store import Store


@dataclass(frozen=True)
class Pulled:
    located: Located
    saved: Saved
    source: ModelSource


def pull_model(
    located: Located,
    store: Store,
    env_manager: EnvManager,
    cleanup: ExitStack,
    find_run: bool = True,
) -> Pulled:
    """The files last until `cleanup` closes. None of the model's code runs here."""
    folder = located.files
    if isinstance(folder, str):
        remedy = "Check the path, and that the model's artifacts can be reached from here."
        with store.reading(f"the files of {located.uri}", remedy):
            folder = store.download(folder, scratch_folder(cleanup))
    saved = Saved.read(folder, located.uri)
    if find_run:
        located = with_origin(located, saved.meta.run_id, saved.meta.model_id, store)
    version = located.versions[0] if len(located.versions) == 1 else None
    in_store = located.run or located.logged or located.versions
    source = ModelSource(
        name=version.name if version else located.name,
        version=str(version.version) if version else None,
        uri=without_credentials(located.uri),
        model_id=located.model_id,
        run_id=located.run.info.run_id if located.run else None,
        tracking_uri=store.name if in_store else None,
        flavor=saved.flavor,
        sha256=saved.sha256,
        logged_versions=saved.versions,
        env_manager=env_manager,
    )
    return Pulled(located, saved, source)


def scratch_folder(cleanup: ExitStack) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="auditor-", ignore_cleanup_errors=True)
    return Path(cleanup.enter_context(folder))
