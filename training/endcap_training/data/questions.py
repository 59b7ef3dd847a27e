"""Rows that each need an answer. They wait on disk, so any number of them take the same memory."""

from dataclasses import dataclass

import polars as pl

from endcap_training.data.spool import PART_ROWS, Spool
from endcap_training.data.table import Table

#: Groups that start within this many lines of each other stay in one part.
_STRETCH_LINES = 64


@dataclass
class Questions:
    #: Says what was read. Its frame is empty.
    table: Table
    #: `line`, each role, and `given_ROLE`, which keeps a cell as it was spelled. There is at least one part.
    parts: Spool

    def grouped(self, key: str, **measures: pl.Expr) -> Spool:
        """A row for each `key`, however far apart its rows are, in the order in which they first appear."""
        by_key, groups, by_line = Spool(), Spool(), Spool()
        for part in self.parts:
            _deal(part, pl.col(key).hash() % len(self.parts), by_key)
        # In a shuffled file most groups start near the top, so a part goes by its groups' rows, and not by lines.
        stretch, sizes = pl.col("line") // _STRETCH_LINES, list[pl.DataFrame]()
        for part in by_key:
            part = part.group_by(key).agg(pl.min("line"), rows=pl.len(), **measures)
            sizes = [pl.concat([*sizes, part.select(stretch, "rows")]).group_by("line").sum()]
            groups.add(part.drop("rows"))
        shelves = sizes[0].sort("line").with_columns(pl.col("rows").cum_sum() // PART_ROWS)
        for part in groups:
            _deal(part, stretch.replace_strict(shelves["line"], shelves["rows"], default=0), by_line)
        return Spool(part.sort("line") for part in by_line)


def _deal(frame: pl.DataFrame, shelf: pl.Expr, spool: Spool) -> None:
    shelves = frame.with_columns(shelf=shelf).partition_by("shelf", as_dict=True, include_key=False)
    for (number,), rows in (shelves or {(0,): frame}).items():
        spool.add(rows, number)
