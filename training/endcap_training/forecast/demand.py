"""Units sold → demand to learn from. Each period is corrected from itself and earlier ones, never from later ones."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: A cell is an outlier if it is this many times any other that its item has had, and the item has had enough others.
OUTLIER_RATIO = 10
OUTLIER_EVIDENCE = 5
#: A pair's earlier rate counts as this share of a period in stock.
EARLIER_RATE_WEIGHT = 0.15


def _by_period(periods: NDArray[Any]) -> Iterator[slice]:
    edges = periods.searchsorted(np.arange(periods[-1] + 2))
    return (slice(start, stop) for start, stop in pairwise(edges))


def trim_outliers(periods: NDArray[Any], items: NDArray[Any], units: NDArray[np.float32]) -> NDArray[np.float32]:
    """Cut a lone, huge cell, such as a mistyped quantity, to the larger of its item's record and a big usual sale."""
    units = units.copy()
    record, seen = np.zeros(items.max() + 1, np.float32), np.zeros(items.max() + 1, np.int64)
    for cells in _by_period(periods):
        item, now = items[cells], units[cells]
        if not now.any():
            continue
        seen += np.bincount(item[now > 0], minlength=len(seen))
        order = np.lexsort((now, item))
        largest = order[np.append(np.diff(item[order]) > 0, True)]
        np.maximum.at(record, np.delete(item, largest), np.delete(now, largest))
        item, big = item[largest], np.quantile(now[now > 0], 0.99, method="lower")
        lone = (now[largest] > OUTLIER_RATIO * record[item]) & (seen[item] > OUTLIER_EVIDENCE)
        now[largest] = np.where(lone, np.minimum(now[largest], np.maximum(record[item], big)), now[largest])
        record[item] = np.maximum(record[item], now[largest])
    return units


def fill_stockouts(
    periods: NDArray[Any], pairs: NDArray[Any], units: NDArray[np.float32], available: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Add what the days out of stock would have sold: at the rate of the days in stock, or else of earlier periods."""
    units = units.copy()
    total, weight = np.zeros(pairs.max() + 1), np.zeros(pairs.max() + 1)
    for cells in _by_period(periods):
        pair, now, share = pairs[cells], units[cells], available[cells]
        earlier = total[pair] / np.maximum(weight[pair], 1)
        trust = EARLIER_RATE_WEIGHT
        now += (1 - share) * (now + trust * np.where(weight[pair] > 0, earlier, now)) / (share + trust)
        total, weight = total / 2, weight / 2 + (weight > 0)
        total[pair] += now
        weight[pair] = np.maximum(weight[pair], 1)
    return units
