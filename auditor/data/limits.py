"""How large a table may be. Past a limit it is refused before it fills memory or disk."""

from dataclasses import dataclass

from auditor.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str

    def check(self, count: float, subject: str) -> None:
        if count > self.most:
            raise InputError(
                f"{subject} has more than {self.most:,} {self.unit}, which is the limit. "
                f"{self.remedy}."
            )


COLUMNS = Limit(20_000, "columns", "Give just the model's columns and the target")
ROWS = Limit(100_000_000, "rows", "Give a random sample of them")
CLASSES = Limit(1_000, "classes", "Audit a function that returns the scores of chosen classes")
LEVELS = Limit(1_000_000, "levels", "Store the column as text, or merge its rare levels")
DELIMITED_MB = Limit(20_000, "MB of text", "Save it as Parquet")
JSON_MB = Limit(500, "MB of JSON", "Save it as Parquet")
WORKBOOK_MB = Limit(100, "MB", "Save the sheet as CSV or Parquet")
LINE_MB = Limit(4, "MB in one line", "Give a table with one row to a line")
