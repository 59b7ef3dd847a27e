"""`endcap predict bundles`."""

from collections.abc import Iterable, Mapping
from functools import cache

import polars as pl

from endcap.v1.bundles_pb2 import Reason
from endcap_services.api.bundles import Api
from endcap_services.errors import DataError
from endcap_services.predictors.ids import UNKNOWN
from endcap_training.batch import Task
from endcap_training.bundles.transactions import MAX_ORDER_PRODUCTS
from endcap_training.data.questions import Questions
from endcap_training.data.roles import CUSTOMER, ITEM, Kind, Role

CART = Role("cart", Kind.ID, "cart_id cart basket_id order_id")
_COLUMNS = {
    "cart_id": pl.String,
    "rank": pl.Int32,
    "item_id": pl.String,
    "score": pl.Float32,
    "reason": pl.String,
    "source": pl.String,
}
_REASONS: dict[int, str] = {code: name.removeprefix("REASON_").lower() for name, code in Reason.items()}


def _carts(questions: Questions) -> Iterable[pl.DataFrame]:
    carts = questions.grouped(
        "cart",
        given_cart=pl.first("given_cart"),
        items=pl.col("item").unique(),
        customers=pl.col("customer").drop_nulls().unique(),
    )
    faults = {
        "more than one customer": pl.col("customers").list.len() > 1,
        f"over {MAX_ORDER_PRODUCTS:,} products, which is the limit": pl.col("items").list.len() > MAX_ORDER_PRODUCTS,
    }
    for part in carts:
        for fault, is_faulty in faults.items():
            for cart, line in part.filter(is_faulty).select("given_cart", "line").iter_rows():
                raise DataError(f"{questions.table.path}, {questions.table.place(line)}: the cart {cart!r} has {fault}")
    return carts


def _complete_carts(api: Api, carts: pl.DataFrame, _: Mapping[str, str], top: int | None = None) -> pl.DataFrame:
    offers, customers = api.offers(), api.predictor.customers
    shelf, lines = offers.shelf, []
    row_of, item_id = cache(shelf.row), cache(shelf.item_id)
    for cart_id, items, customer in carts.select("given_cart", "items", "customers").iter_rows():
        cart = [row for row in map(row_of, items) if row != UNKNOWN]
        choices, source = offers.for_cart(cart, customers.row(customer[0]) if customer else UNKNOWN, top)
        for rank, (item, score, reason) in enumerate(choices, 1):
            lines.append((cart_id, rank, item_id(item), score, _REASONS[reason], source))
    return pl.DataFrame(lines, _COLUMNS, orient="row")


BUNDLES = Task("bundles", (CART, ITEM, CUSTOMER.optional()), _complete_carts, 2_000, _carts)
