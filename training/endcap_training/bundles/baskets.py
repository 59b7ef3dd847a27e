"""Orders as a sparse matrix, which is what every method learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Ragged
from endcap_training.bundles.neighbours import strongest
from endcap_training.bundles.products import Products
from endcap_training.data.ids import rows_of

#: A customer's history is their latest orders, up to the one that passes this many lines.
_HISTORY_ORDERS = 50
_HISTORY_LINES = 1000
_PROFILE_PRODUCTS = 500
#: Popularity has a half-life of a week or, in a quiet shop, of this many orders.
_POPULARITY_ORDERS = 300


@dataclass(frozen=True)
class Baskets:
    """Oldest first."""

    products: Products
    customer_ids: IdIndex
    #: (orders, products) ones, float32.
    matrix: sparse.csr_array
    #: (orders,) days since 1970, or zeros where the data has no times, so that nothing decays.
    days: NDArray[np.float64]
    #: (orders,) rows of `customer_ids`, or UNKNOWN.
    customers: NDArray[np.int32]

    @classmethod
    def of(cls, lines: pl.DataFrame, products: Products, customer_ids: IdIndex) -> "Baskets":
        """`lines` is from `read_transactions`. Products that `products` lacks are left out."""
        rows = lines.select(
            "order", "time", rows_of(lines["item"], products.ids), rows_of(lines["customer"], customer_ids)
        )
        orders = rows.group_by("order", maintain_order=True).agg(
            pl.col("item").filter(pl.col("item") != UNKNOWN).unique().sort(), pl.min("time"), pl.max("customer")
        )
        offsets = np.concatenate([[0], orders["item"].list.len().to_numpy().cumsum()]).astype(np.int32)
        items = orders["item"].explode().drop_nulls().to_numpy(writable=True)
        matrix = sparse.csr_array((np.ones(len(items), np.float32), items, offsets), (len(orders), len(products)))
        days = (orders["time"].dt.epoch("s") / 86_400).fill_null(strategy="min").fill_null(0).to_numpy()
        return cls(products, customer_ids, matrix, days, orders["customer"].to_numpy())

    def __len__(self) -> int:
        return len(self.days)

    def take(self, orders: slice | Rows) -> "Baskets":
        return replace(self, matrix=self.matrix[orders], days=self.days[orders], customers=self.customers[orders])

    @cached_property
    def sizes(self) -> Rows:
        return np.asarray(np.diff(self.matrix.indptr))

    @cached_property
    def ages(self) -> Floats:
        """(orders,) days before the latest, where a few orders dated far ahead by mistake do not count as that."""
        today = self.days[self.days <= np.quantile(self.days, 0.99, method="lower") + 30].max()
        return np.asarray(np.maximum(today - self.days, 0))

    @cached_property
    def sold(self) -> NDArray[np.bool_]:
        """(products,)"""
        return np.bincount(self.matrix.indices, minlength=len(self.products)) > 0

    def weights(self, half_life: float, damping: float = 0) -> NDArray[np.float32]:
        """(orders,) halved every `half_life` days, and divided by the order's size to the power of `damping`."""
        decay = np.exp2(-np.minimum(self.ages / half_life, 20))  # Never nothing: some products only sold long ago.
        return np.asarray(decay / np.maximum(self.sizes, 1) ** damping, np.float32)

    def ordinary(self) -> NDArray[np.float32]:
        """(orders,) 1 for a shopper's basket, and falling towards 0 for a bulk order."""
        return np.asarray(np.minimum(1, bulk_size(self.sizes) / np.maximum(self.sizes, 1)) ** 2, np.float32)

    def shares(self, weights: Floats) -> NDArray[np.float32]:
        """(products,) the weighted share of orders that hold each."""
        return np.asarray(weights @ self.matrix / weights.sum(), np.float32)

    @cached_property
    def popularity(self) -> NDArray[np.float32]:
        """(products,) the share of recent, ordinary orders that hold each."""
        half_life = max(7, self.ages[-_POPULARITY_ORDERS:][0])
        return self.shares(self.weights(half_life) * self.ordinary())

    @cached_property
    def best_sellers(self) -> Rows:
        return np.argsort(-self.popularity, kind="stable").astype(np.int32)

    def split_latest(self) -> tuple["Baskets", "Baskets"]:
        start = max(latest_period(self.days, self.sizes), 1)
        return self.take(slice(start)), self.take(slice(start, None))

    @cached_property
    def purchases(self) -> sparse.csr_array:
        """(customers, products) the number of orders."""
        return self._by_customer(np.ones(len(self), np.float32))

    @cached_property
    def profiles(self) -> sparse.csr_array:
        """(customers, products) ones, for what each has bought most of lately."""
        return strongest(self._by_customer(self.weights(half_life=120)), _PROFILE_PRODUCTS).sign()

    def histories(self) -> dict[str, NDArray[Any]]:
        """The arrays of the predictor's `Histories`."""
        orders = pl.DataFrame({"customer": self.customers, "size": self.sizes}).with_row_index("order").reverse()
        size = pl.col("size")
        orders = orders.filter(pl.col("customer") != UNKNOWN, size > 0).with_columns(
            position=pl.int_range(pl.len()).over("customer"), earlier_lines=(size.cum_sum() - size).over("customer")
        )
        orders = orders.filter(pl.col("position") < _HISTORY_ORDERS, pl.col("earlier_lines") < _HISTORY_LINES)
        order, customer, position = orders.sort("customer", "position")["order", "customer", "position"].to_numpy().T
        lines = self.matrix[order]
        offsets = customer.searchsorted(np.arange(len(self.customer_ids) + 1))
        return {
            **Ragged.pack("history_items", lines.indptr[offsets], lines.indices.astype(np.int32)),
            **Ragged.pack("history_orders", lines.indptr[offsets], position.astype(np.uint8).repeat(self.sizes[order])),
            **Ragged.pack("history_ages", offsets, self.ages[order].astype(np.float32)),
        }

    def _by_customer(self, weights: Floats) -> sparse.csr_array:
        known = np.flatnonzero(self.customers != UNKNOWN).astype(np.int32)
        owners = sparse.csr_array((weights[known], (self.customers[known], known)), (len(self.customer_ids), len(self)))
        return owners @ self.matrix


def bulk_size(sizes: Rows) -> int:
    """Orders of more products than this are restocking, not shopping. They hold most pairs, and say little of any."""
    return max(50, 3 * int(np.median(sizes)))


def latest_period(days: Floats, sizes: Rows) -> int:
    """The first order of the latest period: 30 days, but from 10% to 20% of the orders with several products."""
    several = np.flatnonzero(sizes > 1)
    if not len(several):
        return len(days)
    recent = np.count_nonzero(days[several] > days[-1] - 30)
    return int(several[-max(1, int(np.clip(recent, 0.1 * len(several), 0.2 * len(several))))])
