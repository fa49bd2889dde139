"""The user's tracking store and registry, opened without changing them."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import mlflow
import requests
from mlflow.entities import Run
from mlflow.exceptions import MlflowException

from auditor.errors import InputError
from auditor_mlflow.forked import Fork, can_fork
from auditor_mlflow.messages import cause_of, without_credentials
from auditor_mlflow.mlflow_internals import Client, artifact_repository, may_be_migrated

SQLITE = "sqlite:///"
DATABASE = re.compile(r"(?:sqlite|postgresql|mysql|mssql)[+:]")
WORKSPACE = "MLFLOW_WORKSPACE"
_forks: dict["Store", Fork] = {}


class StoreUnreachable(InputError):
    """The server did not answer, which says nothing of the model: trying again may work."""


@dataclass(frozen=True)
class Store:
    uri: str
    registry_uri: str
    workspace: str | None = None

    @classmethod
    def at(cls, tracking_uri: str | None = None) -> "Store":
        """The given store, or else the one that MLflow itself would use."""
        default, registry = mlflow.get_tracking_uri(), mlflow.get_registry_uri()
        uri = tracking_uri or default
        if registry == _default_registry(default):
            registry = _default_registry(uri)
        return cls(_absolute(uri), _absolute(registry), os.environ.get(WORKSPACE) or None)

    @property
    def name(self) -> str:
        return without_credentials(self.uri)

    @property
    def is_server(self) -> bool:
        """Whether the store has web pages at an address that we know."""
        return self.is_databricks or self.uri.startswith(("http://", "https://", "azureml://"))

    @property
    def is_local(self) -> bool:
        """Whether it is a database or a folder, which `mlflow ui` can show."""
        return bool(DATABASE.match(self.uri) or self._folder)

    @property
    def _folder(self) -> Path | None:
        return None if self.is_databricks else local_path(self.uri)

    @property
    def is_databricks(self) -> bool:
        return self.uri.partition("://")[0] == "databricks"

    @property
    def is_unity_catalog(self) -> bool:
        return self.registry_uri.partition(":")[0] in ("databricks-uc", "uc")

    def version_tag(self, key: str) -> str:
        """The key as the registry has it. Unity Catalog refuses dots."""
        return key.replace(".", "_") if self.is_unity_catalog else key

    @property
    def exists(self) -> bool:
        if self._folder:
            return self._folder.is_dir()
        file = _sqlite_file(self.uri)
        return file is None or file.is_file()

    @property
    def client(self) -> Client:
        if not self.exists:
            raise InputError(
                f"There is no MLflow store at {self.name}. "
                "Name yours with --tracking-uri or MLFLOW_TRACKING_URI."
            )
        return _forks[self].proxy() if self in _forks else _connect(self)

    @contextmanager
    def opened_ahead(self) -> Iterator[None]:
        """Open a database in a fork, since its imports take as long as all of the audit's."""
        databases = DATABASE.match(self.uri) and DATABASE.match(self.registry_uri)
        imports_to_come = databases and self.exists and "alembic" not in sys.modules
        with ExitStack() as cleanup:
            if imports_to_come and can_fork():
                with suppress(OSError):  # without memory for a fork, it is opened here
                    _forks[self] = cleanup.enter_context(closing(Fork(partial(_connect, self))))
                    cleanup.callback(_forks.pop, self)
            yield

    def create(self) -> None:
        """Make a SQLite or folder store that is not there yet."""
        if not self.exists:
            Client(self.uri, self.registry_uri)

    def download(self, uri: str, folder: Path) -> Path:
        # No logged model has a quote in its name, and MLflow 3.1 fails as it searches for one.
        if quoted := re.fullmatch(r"runs:/(\w+)/([^/]*'.*)", uri):
            artifacts = self.artifacts_of(self.client.get_run(quoted[1]))
            return Path(artifacts.download_artifacts(quoted[2], str(folder)))
        if uri.startswith(("runs:", "models:")):
            _ = self.client  # MLflow opens the store to resolve these, so it must be checked first
        return Path(self._call(mlflow.artifacts.download_artifacts, uri, dst_path=str(folder)))

    def artifacts_of(self, run: Run) -> Any:
        """Not through the client, whose listing also searches for logged models, and may fail."""
        return artifact_repository(run.info.artifact_uri, self.uri, self._call)

    def _call(self, function: Callable[..., Any], uri: str, **options: Any) -> Any:
        """Call an artifact function for this store. In MLflow 3.1 they know only the global one."""
        if "registry_uri" in inspect.signature(function).parameters:
            return function(uri, tracking_uri=self.uri, registry_uri=self.registry_uri, **options)
        if (before := mlflow.get_tracking_uri()) == self.uri:
            return function(uri, **options)
        mlflow.set_tracking_uri(self.uri)
        try:
            return function(uri, **options)
        finally:
            mlflow.set_tracking_uri(before)

    @contextmanager
    def reading(self, what: str, remedy: str) -> Iterator[None]:
        """Turn whatever a store or its artifact library raises into one message."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            problem = f"Cannot read {without_credentials(what)}: {cause_of(error)}."
            if is_outage(error):
                raise StoreUnreachable(
                    f"{problem} Check that {self.name} and its artifact store are up."
                ) from error
            raise InputError(f"{problem} {remedy}") from error


def local_path(location: str) -> Path | None:
    """The file that a path or a `file:` URI names. None for any other URI."""
    parts = urlparse(location)
    if parts.scheme != "file":
        return Path(location) if len(parts.scheme) <= 1 else None  # one letter is a Windows drive
    share = f"//{parts.netloc}" if parts.netloc and os.name == "nt" else ""
    return Path(url2pathname(share + parts.path))


def is_missing(error: BaseException) -> bool:
    return isinstance(error, MlflowException) and error.error_code == "RESOURCE_DOES_NOT_EXIST"


def is_outage(error: BaseException | None) -> bool:
    """Whether a request found no server. MLflow wraps such errors, at times only their words."""
    outages = (requests.ConnectionError, requests.Timeout, requests.exceptions.RetryError)
    while error is not None:
        if isinstance(error, outages) or "Max retries exceeded" in str(error):
            return True
        error = error.__cause__ or error.__context__
    return False


@cache
def _connect(store: Store) -> Client:
    with store.reading(f"the store {store.name}", "Name another with --tracking-uri."):
        for uri in {store.uri, store.registry_uri}:
            if DATABASE.match(uri) and may_be_migrated(uri):
                raise InputError(
                    f"The store {without_credentials(uri)} does not seem to have the schema of "
                    f"MLflow {mlflow.__version__}, and opening it could migrate it for good. It "
                    "was left as it is. Serve it with its own version of `mlflow server` and pass "
                    "that address as --tracking-uri, or back it up and run `mlflow db upgrade`."
                )
        return Client(store.uri, store.registry_uri)


def _default_registry(uri: str) -> str:
    return re.sub(r"^databricks(?=$|://)", "databricks-uc", uri)


def _sqlite_file(uri: str) -> Path | None:
    if not uri.startswith(SQLITE):
        return None
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0]))


def _absolute(uri: str) -> str:
    """The URI with a relative SQLite path made absolute."""
    file = _sqlite_file(uri)
    if file is None or file.is_absolute():
        return uri
    return f"{SQLITE}{Path.cwd()}{os.sep}{uri.removeprefix(SQLITE)}"
