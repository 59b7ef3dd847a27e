"""All that was known of sales at the start of one period, as small tables that features are joined from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.forecast.periods import Calendar

Columns = dict[str, NDArray[Any]]


def cross_key(outer: Rows, inner: Rows | int) -> NDArray[np.int64]:
    """One sortable number for two row numbers, either of which may be UNKNOWN."""
    return ((outer.astype(np.int64) + 1) << 32) + inner + 1


@dataclass(frozen=True)
class Snapshot:
    """Each table is a record array with one extra, last row: the values for what it does not hold."""

    tables: Mapping[str, NDArray[Any]]
    calendar: Calendar
    #: The first period that the snapshot has not seen.
    origin: int
    #: The mean units of a pair that sells in a period. It makes smoothing independent of the unit of measure.
    typical: float

    def take(self, table: str, rows: Rows) -> Columns:
        records = self.tables[table].take(rows)
        return {name: records[name] for name in records.dtype.names or ()}

    def find(self, table: str, outer: Rows, inner: Rows | int) -> Rows:
        """Rows of a sparse table, which is keyed by two row numbers."""
        keys, wanted = self.tables[f"{table}_keys"], cross_key(outer, inner)
        rows = keys.searchsorted(wanted)  # The last key is the largest integer, so each row is in range.
        return np.where(keys[rows] == wanted, rows, -1)

    def lookup(self, table: str, outer: Rows, inner: Rows | int) -> Columns:
        return self.take(table, self.find(table, outer, inner))
