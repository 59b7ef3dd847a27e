"""The forms that a snapshot's tables take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.snapshot import Columns


def record_table(columns: Mapping[str, Any], missing: Mapping[str, float] | None = None, rest: float = np.nan) -> Any:
    """A record array, with a last row of `missing` values for what it does not hold."""
    table = np.empty(len(next(iter(columns.values()))) + 1, [(name, np.float32) for name in columns])
    for name, values in columns.items():
        table[name][:-1], table[name][-1] = values, (missing or {}).get(name, rest)
    return table


def keyed(name: str, keys: NDArray[np.int64], table: NDArray[Any]) -> Columns:
    return {name: table, f"{name}_keys": np.append(keys, np.iinfo(np.int64).max)}


def sums_by_key(name: str, keys: NDArray[np.int64], **columns: Floats) -> Columns:
    """A sparse table of sums by key."""
    used = next(iter(columns.values())) > 0
    distinct, rows = np.unique(keys[used], return_inverse=True)
    sums = {column: np.bincount(rows, values[used], len(distinct)) for column, values in columns.items()}
    return keyed(name, distinct, record_table(sums, rest=0))


def with_last_row(matrix: Floats, last: Any) -> Floats:
    return np.vstack([matrix, np.broadcast_to(last, matrix.shape[1])]).astype(np.float32)
