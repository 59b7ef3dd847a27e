"""A typed table that accounts for every row of its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from endcap_services.errors import DataError

EXAMPLE_LINES = 3


@dataclass
class Table:
    """`frame` has `line` and a column for each role that was asked for. One that the file lacks is all null."""

    path: Path
    frame: pl.DataFrame
    #: The file's header for each role that it has.
    columns: dict[str, str]
    rows_read: int
    #: For each reason, the number of rows dropped and the first few of their line numbers.
    dropped: dict[str, tuple[int, list[int]]] = field(default_factory=dict)

    def has(self, role: str) -> bool:
        """Whether any row has a value for the role."""
        return self.frame[role].null_count() < self.frame.height

    def drop(self, condition: pl.Expr, reason: str) -> None:
        """Remove the rows where `condition` is true, and record why. Every removal goes through here."""
        doomed = self.frame.with_columns(doomed=condition.fill_null(False))["doomed"]
        lines = self.frame["line"].filter(doomed)
        if len(lines):
            count, examples = self.dropped.get(reason, (0, []))
            self.dropped[reason] = (
                count + len(lines),
                sorted([*examples, *lines.bottom_k(EXAMPLE_LINES)])[:EXAMPLE_LINES],
            )
            self.frame = self.frame.filter(~doomed)

    def require_rows(self) -> None:
        if self.frame.is_empty():
            raise DataError(f"{self.path} has no usable rows" + (f": {self.describe_drops()}" if self.dropped else ""))

    def describe_drops(self) -> str:
        return "; ".join(
            f"{count:,} {reason} (first at line {lines[0]})" for reason, (count, lines) in self.dropped.items()
        )

    def account(self) -> dict[str, Any]:
        """The table's entry in a manifest."""
        return {
            "file": self.path.name,
            "columns": self.columns,
            "rows_read": self.rows_read,
            "rows_kept": self.frame.height,
            "dropped": [{"reason": why, "rows": rows, "lines": lines} for why, (rows, lines) in self.dropped.items()],
        }
