"""Audit a fitted tabular model: what it relies on, and what that cannot show about causation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from auditor.api import Audit, audit
    from auditor.errors import InputError, OutputError
    from auditor.explain import (
        accumulated_local_effects,
        partial_dependence,
        permutation_importance,
        shapley_values,
    )

__all__ = [
    "Audit",
    "InputError",
    "OutputError",
    "accumulated_local_effects",
    "audit",
    "partial_dependence",
    "permutation_importance",
    "shapley_values",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `auditor --help` does not wait for pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'auditor' has no attribute {name!r}")
    homes = {"Audit": "api", "audit": "api", "InputError": "errors", "OutputError": "errors"}
    return getattr(import_module(f"auditor.{homes.get(name, 'explain')}"), name)
