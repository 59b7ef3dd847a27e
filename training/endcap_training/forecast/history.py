"""Sales totalled by period. The shops × items grid of zeros is implied, and never built."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from endcap_services.predictors.forecast.periods import Calendar
from endcap_services.predictors.forecast.snapshot import Columns
from endcap_services.predictors.forecast.traits import NEVER
from endcap_training.forecast.catalogue import Catalogue


@dataclass(frozen=True)
class History:
    """A *cell* is one pair in one period. Features are made from `before(period)`, so they cannot see that period."""

    catalogue: Catalogue
    calendar: Calendar
    clip: float | None
    #: (pairs,) each, ordered by item and then by shop.
    pair_items: NDArray[np.int32]
    pair_shops: NDArray[np.int32]
    #: (cells,) each, ordered by period and then by pair. `sold` is net units as the file has them, `units` the demand
    #: to learn from, and `uncapped` that demand without the clip. `available` is the share of days in stock. `price`,
    #: `promotion`, and `late`, the units of the period's last third, are there only if the file had them.
    cells: Columns
    #: (periods, items) each: `listed`, `units`, `sold`, `uncapped`, `selling_shops` and `best_shop`; with prices,
    #: `price`; with daily sales, `late`, and `first_day` as a share of the period.
    items: Columns
    #: (periods, shops) each: `open`; with daily sales, the share of `days` with a sale. A period is
    #: `estimated` where much of it stands in for an upload that is missing.
    shops: Columns
    #: period, item, shop (UNKNOWN for all shops), price and promotion. Plans are made ahead, so they run past the end.
    plans: pl.DataFrame
    #: The items and shops that sold in an unfinished period after the last whole one, and the shops that are late.
    selling_now: NDArray[np.int32]
    trading_now: NDArray[np.int32]
    #: The rows of the shops that the user says have closed.
    closed: Sequence[int] = field(default=(), kw_only=True)

    @property
    def periods(self) -> int:
        return len(self.items["listed"])

    @cached_property
    def launches(self) -> NDArray[np.int32]:
        """(items,) The period of each item's first sale."""
        listed = self.items["listed"]
        return np.where(listed.any(axis=0), listed.argmax(axis=0), NEVER).astype(np.int32)

    def span(self, start: int, stop: int) -> slice:
        """The cells of the periods from `start` up to `stop`."""
        return slice(*self.cells["period"].searchsorted(np.array([max(start, 0), stop], np.int16)))

    def before(self, period: int) -> "History":
        cells, nothing = self.span(0, period), np.empty(0, np.int32)
        return replace(
            self,
            cells={name: values[cells] for name, values in self.cells.items()},
            items={name: values[:period] for name, values in self.items.items()},
            shops={name: values[:period] for name, values in self.shops.items()},
            selling_now=nothing,
            trading_now=nothing,
        )

    def grid(
        self, period: int, items: NDArray[Any], shops: NDArray[Any], column: str = "units", empty: float = 0
    ) -> NDArray[np.float32]:
        """(items, shops) One column of a period's cells, padded with `empty`."""
        cells = self.span(period, period + 1)
        pairs = self.cells["pair"][cells]
        # Cells that were not asked for land in a spare last row or column.
        rows, columns = np.full(len(self.catalogue.items), -1), np.full(len(self.catalogue.shops), -1)
        rows[items], columns[shops] = np.arange(len(items)), np.arange(len(shops))
        grid = np.full((len(items) + 1, len(shops) + 1), empty, np.float32)
        grid[rows[self.pair_items[pairs]], columns[self.pair_shops[pairs]]] = self.cells[column][cells]
        return grid[:-1, :-1]

    def on_sale(self, period: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The items and the shops of a period's grid. Estimates inform later features, but are never a target."""
        known = self.shops["open"][period] > self.shops["estimated"][period]
        return np.flatnonzero(self.items["listed"][period]), np.flatnonzero(known)
