"""A typed table that accounts for every row of its files."""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from endcap_services.errors import DataError
from endcap_training.data.roles import Kind, Role

EXAMPLE_LINES = 3
NAMES_SHOWN = 10


def listed(names: Sequence[str]) -> str:
    more = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def days_spanned(times: pl.Series) -> tuple[date, date] | None:
    """The first and last day in a column of times, or None if it has none."""
    days = times.drop_nulls().dt.date().unique().sort()
    return (days[0], days[-1]) if len(days) else None


@dataclass
class Table:
    """`frame` has `line` and a column for each role that was asked for. One that the file lacks is all null."""

    path: Path
    roles: Sequence[Role]
    frame: pl.DataFrame = field(default_factory=pl.DataFrame)
    #: Each file's name, and what was added to its line numbers so that they run on from the last file's.
    files: list[tuple[str, int]] = field(default_factory=list)
    #: For each role that any file has, the names of those files by their header for it.
    headers: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    rows_read: int = 0
    #: For each reason, the number of rows dropped and the first few of their line numbers.
    dropped: dict[str, tuple[int, list[int]]] = field(default_factory=dict)
    #: What else the user should know of this input.
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> dict[str, str]:
        """The first header that each role was found under."""
        return {role: next(iter(headers)) for role, headers in self.headers.items()}

    def place(self, line: int) -> str:
        """Where a row is, in words."""
        name, own_line = self._locate(line)
        return f"line {own_line}" + (f" of {name}" if len(self.files) > 1 else "")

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

    def describe_drops(self, but: Collection[str] = ()) -> str:
        return "; ".join(
            f"{count:,} {reason} (first at {self.place(lines[0])})"
            for reason, (count, lines) in self.dropped.items()
            if reason not in but
        )

    def account(self) -> dict[str, Any]:
        """The table's entry in a manifest."""
        dropped = []
        for reason, (rows, lines) in self.dropped.items():
            files, own_lines = zip(*map(self._locate, lines), strict=True)
            dropped.append({"reason": reason, "rows": rows, "lines": list(own_lines), "files": list(files)})
        days = days_spanned(self.frame["time"]) if "time" in self.frame.columns else None
        return {
            "file": self.path.name or str(self.path),
            "files": len(self.files),
            "columns": self.columns,
            "rows_read": self.rows_read,
            "rows_kept": self.frame.height,
            "dropped": dropped,
            "period": list(map(str, days or ())),
            "notes": self.notes,
            "profile": self._profile(),
        }

    def _locate(self, line: int) -> tuple[str, int]:
        name, offset = self.files[bisect_left(self.files, line, key=lambda file: file[1]) - 1]
        return name, line - offset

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
