"""Match the names that a model or a setting uses to the columns of a table."""

import re
from collections.abc import Sequence

from auditor.errors import InputError, listing


def match_names(wanted: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """The column for each wanted name that has one: by the same name, else by a looser spelling."""
    present, taken = set(columns), set(wanted)
    spare: dict[str, list[str]] = {}
    for column in columns:
        if column not in taken:
            spare.setdefault(_loose(column), []).append(column)
    matches = {}
    for name in wanted:
        candidates = [name] if name in present else spare.pop(_loose(name), [])
        if len(candidates) > 1:
            raise InputError(
                f"The columns {listing(candidates)} could each be {name!r}. Rename all but one."
            )
        if candidates:
            matches[name] = candidates[0]
    return matches


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip().casefold())
