"""All that we rely on of MLflow's internals. Each is looked up on use, and fails safe."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from importlib.resources import files
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, RunTag


def evaluator_was_named() -> bool:
    """Whether the calling `can_evaluate` was asked by `_evaluate`, which asks named evaluators."""
    return sys._getframe(2).f_code.co_name == "_evaluate"


def env_manager_of(model: Any) -> str:
    """What built the environment of a model that `evaluate` serves from another process."""
    return getattr(model, "env_manager", "local")


def may_be_migrated(uri: str) -> bool:
    """Whether MLflow may change a database's schema on opening it. In doubt, it may."""
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory

    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as database:
        if not sqlalchemy.inspect(database).get_table_names():
            return False
        revision = MigrationContext.configure(database).get_current_revision()
    try:
        return ScriptDirectory(str(files("mlflow.store.db_migrations"))).get_heads() != [revision]
    except Exception:
        return True


def artifact_repository(uri: str, tracking_uri: str, call: Callable[..., Any]) -> Any:
    """`call` adds the store. Without this nothing is found or published, and the error says so."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
    from mlflow.utils.uri import add_databricks_profile_info_to_artifact_uri as with_profile

    return call(get_artifact_repository, with_profile(uri, tracking_uri))


def databricks_host(uri: str) -> str:
    """The address of a workspace's pages. Without it, links are relative to them."""
    with suppress(Exception):
        from mlflow.utils import databricks_utils as databricks

        # On a cluster, the credentials name an inner address, and only the first the workspace.
        inside = databricks.get_workspace_url() if uri == "databricks" else None
        return (inside or databricks.get_databricks_host_creds(uri).host).rstrip("/")
    return ""


class Client(MlflowClient):
    """What reaches inside the client is a method, so that it also works through a fork."""

    def log_batch_as_given(
        self, run_id: str, metrics: Sequence[Metric], tags: Sequence[RunTag]
    ) -> None:
        """The public call adds the active model, whichever that is, to metrics that name none."""
        store = getattr(getattr(self, "_tracking_client", None), "store", None)
        if store is None or len(tags) > 100:  # the public call also splits long batches
            self.log_batch(run_id, metrics, tags=tags, synchronous=True)
        else:
            store.log_batch(run_id=run_id, metrics=list(metrics), params=[], tags=list(tags))


def catalog_search(client: MlflowClient) -> Callable[..., Any]:
    """For registered models. MLflow 3.1's public call adds a filter that Unity Catalog refuses."""
    with suppress(AttributeError):
        return client._get_registry_client().store.search_registered_models
    return client.search_registered_models


def after_registration(hook: Callable[[MlflowClient, Any], None] | None) -> None:
    """Call `hook` with each version that this process registers, or with None stop that."""
    if (create := getattr(MlflowClient, "_create_model_version", None)) is None:
        return
    create = getattr(create, "without_auditor", create)

    @wraps(create)
    def create_and_tell(client: MlflowClient, *arguments: Any, **options: Any) -> Any:
        version = create(client, *arguments, **options)
        if hook:
            hook(client, version)
        return version

    create_and_tell.without_auditor = create  # type: ignore[attr-defined]
    MlflowClient._create_model_version = create_and_tell if hook else create  # type: ignore[method-assign,assignment]
