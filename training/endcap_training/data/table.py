"""A typed table that accounts for every row of its file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from endcap_services.errors import DataError
from endcap_training.data.roles import Kind, Role

EXAMPLE_LINES = 3


@dataclass
class Table:
    """`frame` has `line` and a column for each role that was asked for. One that the file lacks is all null."""

    path: Path
    frame: pl.DataFrame
    roles: Sequence[Role]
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
            "profile": self._profile(),
        }

    def _profile(self) -> dict[str, Any]:
        """What the gates compare from one version's data to the next. It names nobody."""
        columns = [(role.kind, self.frame[role.name]) for role in self.roles if self.has(role.name)]
        numbers = [cells.drop_nulls().sort() for kind, cells in columns if kind is Kind.NUMBER]
        latest_week = (pl.first() > pl.first().max() - pl.duration(days=7)).sum()
        weeks = [cells.to_frame().select(latest_week).item() for kind, cells in columns if kind is Kind.TIME]
        return {
            "distinct": {cells.name: cells.drop_nulls().n_unique() for kind, cells in columns if kind is Kind.ID},
            # Without the top and bottom hundredth, so that one mistyped order is no shift.
            "means": {
                cells.name: cells[len(cells) // 100 : len(cells) - len(cells) // 100].mean() for cells in numbers
            },
            "latest_week_rows": weeks[0] if weeks else 0,
        }
