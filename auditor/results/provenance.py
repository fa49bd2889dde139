"""Where the model and the data came from."""

from auditor.results.base import Result


class ModelSource(Result):
    name: str
    """What readers call the model, such as its registered name."""
    version: str | None = None
    uri: str | None = None
    """A URI that names this very model for good: never an alias, never with a credential."""
    model_id: str | None = None
    run_id: str | None = None
    tracking_uri: str | None = None
    flavor: str | None = None
    sha256: str | None = None
    logged_versions: dict[str, str] = {}
    """The versions of the libraries that the model was saved with."""


class DataSource(Result):
    location: str | None = None
    """A path or URI without credentials; null for a table passed in memory."""
    found_by: str = "given"
    """How the table was found, in a few words."""
    sha256: str | None = None
    rows: int = 0
    rows_without_target: int = 0
    """Left out, since no loss can be computed for them."""


class Provenance(Result):
    model: ModelSource
    data: DataSource | None = None
    """The held-out rows. Null where the audit had only training rows."""
    train: DataSource | None = None
    compared: list[ModelSource] = []
    target_inferred: bool = False
    versions: dict[str, str] = {}
