"""Which products a caller will accept."""

from dataclasses import dataclass
from functools import reduce
from operator import and_

import numpy as np
from numpy.typing import NDArray

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api import fields
from endcap_services.api.bundles.shelf import Shelf
from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.catalog import key_of

MAX_CATEGORIES = 100


@dataclass(frozen=True)
class Filter:
    excluded: frozenset[int] = frozenset()
    categories: tuple[int, ...] = ()
    #: Lowest and highest, in ten-thousandths.
    prices: tuple[int, int] | None = None
    stock: int = pb.STOCK_FILTER_UNSPECIFIED

    @classmethod
    def parse(cls, message: pb.ItemFilter, shelf: Shelf) -> "Filter":
        excluded = fields.id_list("filter.exclude_item_ids", message.exclude_item_ids, fields.MAX_BATCH, least=0)
        fields.check_length("filter.categories", message.categories, MAX_CATEGORIES, least=0)
        lowest = fields.decimal("filter.min_price", message.min_price or "0")
        highest = fields.decimal("filter.max_price", message.max_price or str(fields.MAX_AMOUNT))
        if lowest > highest:
            raise InvalidArgumentError("filter.min_price", "is above filter.max_price")
        if message.stock not in pb.StockFilter.values():
            raise InvalidArgumentError("filter.stock", f"{message.stock} is not a StockFilter")
        return cls(
            frozenset(map(shelf.row, excluded)),
            tuple(key_of("category", category) for category in message.categories),
            (lowest, highest) if message.min_price or message.max_price else None,
            message.stock,
        )

    def passing(self, shelf: Shelf, rows: Rows) -> NDArray[np.bool_] | None:
        """Which of the products pass all but `excluded`. None means all, which is the usual case and costs nothing."""
        tests = []
        if (blocked := shelf.live_column("blocked", rows)) is not None:
            tests.append(blocked != 1)
        if self.stock == pb.STOCK_FILTER_IN_STOCK:
            tests.append(shelf.column("stock", rows) > 0)
        elif self.stock != pb.STOCK_FILTER_ANY and (stock := shelf.live_column("stock", rows)) is not None:
            tests.append(stock != 0)
        if self.categories:
            tests.append(np.logical_or.reduce(np.equal.outer(self.categories, shelf.column("category", rows))))
        if self.prices:
            prices = shelf.column("price", rows)  # ABSENT is below any price.
            tests += [prices >= self.prices[0], prices <= self.prices[1]]
        return reduce(and_, tests) if tests else None


NO_FILTER = Filter()
