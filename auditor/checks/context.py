"""What the checks may look at."""

from dataclasses import dataclass

from auditor.data.sample import Sample
from auditor.methods.permutation import Shuffler
from auditor.models.model import Model
from auditor.results.columns import Column
from auditor.results.importance import PermutationImportance
from auditor.results.settings import Settings


@dataclass(frozen=True)
class Context:
    model: Model
    data: Sample
    """All audited rows."""
    train: Sample | None
    """All training rows, where they are known and are not `data` itself."""
    held_out: bool
    """False where the audit runs on training rows for want of others."""
    columns: dict[str, Column]
    settings: Settings
    shuffler: Shuffler | None
    importance: PermutationImportance | None
    """None, like `shuffler`, where that step failed."""
