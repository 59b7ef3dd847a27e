"""Divides a chain by shop, so that a job on a cluster gets the sales of its own shops and builds only their grid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.forecast.snapshot import Columns, Snapshot
from endcap_training.forecast.history import History
from endcap_training.forecast.summary.shops import PAIR_TABLES
from endcap_training.workers import current_cluster

#: About the most pairs of a period's grid, and the most cells of history, that one job on a cluster holds.
PARTITION_SIZE = 4_000_000


def partition_count(history: History) -> int:
    """It depends on the data and not on the number of workers, since each partition draws its own sample."""
    if not current_cluster():
        return 1
    shops = len(history.catalogue.shops)
    size = max(shops * len(history.catalogue.items), len(history.cells["pair"]))
    return min(-(-size // PARTITION_SIZE), shops)


@dataclass(frozen=True)
class Partition:
    """The pairs and cells of every `count`th shop, from shop `number` on."""

    number: int
    count: int
    pair_items: NDArray[np.int32]
    pair_shops: NDArray[np.int32]
    cells: Columns

    def before(self, period: int) -> "Partition":
        stop = self.cells["period"].searchsorted(np.int16(period))
        return replace(self, cells={name: values[:stop] for name, values in self.cells.items()})

    def within(self, history: History) -> History:
        """The whole chain's totals, with the pairs and cells of these shops alone."""
        return replace(history, pair_items=self.pair_items, pair_shops=self.pair_shops, cells=self.cells)


def split_history(history: History, count: int) -> list[Partition]:
    if count == 1:
        return [Partition(0, 1, history.pair_items, history.pair_shops, history.cells)]
    partitions, own_row = [], np.empty(len(history.pair_shops), np.int32)
    groups = _rows_by_partition(history.pair_shops, count)
    for number, rows in enumerate(_rows_by_partition(history.pair_shops[history.cells["pair"]], count)):
        pairs, cells = groups[number], {name: values[rows] for name, values in history.cells.items()}
        own_row[pairs] = np.arange(len(pairs))
        cells["pair"] = own_row[cells["pair"]]
        partitions.append(Partition(number, count, history.pair_items[pairs], history.pair_shops[pairs], cells))
    return partitions


def without_pairs(history: History) -> History:
    """What every partition needs."""
    return replace(history, pair_items=np.empty(0, np.int32), pair_shops=np.empty(0, np.int32), cells={})


def split_snapshot(snapshot: Snapshot, count: int) -> tuple[Snapshot, Iterator[Columns]]:
    """What every partition needs, and each one's own tables."""
    tables = dict(snapshot.tables)
    own = {name: tables.pop(name) for table in PAIR_TABLES for name in (table, f"{table}_keys")}
    if count == 1:
        return replace(snapshot, tables=tables), iter([own])
    # The low half of a key is its shop, plus one. The last row stands for what a table lacks, so each part gets it.
    groups = {table: _rows_by_partition((own[f"{table}_keys"][:-1] & 0xFFFFFFFF) - 1, count) for table in PAIR_TABLES}
    parts = (
        {name: values[np.append(groups[name.removesuffix("_keys")][number], -1)] for name, values in own.items()}
        for number in range(count)
    )
    return replace(snapshot, tables=tables), parts


def _rows_by_partition(shops: NDArray[Any], count: int) -> list[NDArray[np.intp]]:
    numbers = (shops % count).astype(np.min_scalar_type(count))
    return np.split(np.argsort(numbers, kind="stable"), np.bincount(numbers, minlength=count).cumsum()[:-1])
