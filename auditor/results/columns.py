"""What is known of each input column."""

from typing import Literal

from auditor.results.base import Result

Kind = Literal["numeric", "integer", "boolean", "date", "categorical"]


class Column(Result):
    name: str
    kind: Kind
    identifier: bool
    """An identifier or free text. No output holds its values."""
    distinct: int
    missing_share: float

    @property
    def ordered(self) -> bool:
        return self.kind in ("numeric", "integer", "date")
