"""`endcap predict bundles`."""

from collections.abc import Iterator

import polars as pl

from endcap.v1.bundles_pb2 import Reason
from endcap_services.api.bundles import Api
from endcap_services.errors import DataError
from endcap_services.predictors.ids import UNKNOWN
from endcap_training.batch import Task, chunks
from endcap_training.data.roles import CUSTOMER, ITEM, Kind, Role
from endcap_training.data.table import Table

CART = Role("cart", Kind.ID, "cart_id cart basket_id order_id")
CARTS_A_PART = 5000
_COLUMNS = {
    "cart_id": pl.String,
    "rank": pl.Int32,
    "item_id": pl.String,
    "score": pl.Float32,
    "reason": pl.String,
    "source": pl.String,
}
_REASONS: dict[int, str] = {code: name.removeprefix("REASON_").lower() for name, code in Reason.items()}


def _complete_carts(api: Api, questions: Table, top: int | None = None) -> Iterator[pl.DataFrame]:
    offers, customers = api.offers(), api.predictor.customers
    shelf = offers.shelf
    ids = questions.frame["item"].unique()
    row = pl.col("item").replace_strict(ids, pl.Series(map(shelf.row, ids), dtype=pl.Int64), return_dtype=pl.Int64)
    carts = (
        questions.frame.with_columns(row=row)
        .group_by("cart", maintain_order=True)
        .agg(
            pl.first("given_cart"),
            pl.col("row").filter(pl.col("row") != UNKNOWN),
            pl.col("customer").drop_nulls().unique(),
        )
    )
    if len(shared := carts.filter(pl.col("customer").list.len() > 1)):
        raise DataError(f"{questions.path}: the cart {shared['given_cart'][0]!r} has more than one customer")
    for part in chunks(carts, CARTS_A_PART):
        lines = []
        for _, cart_id, cart, customer in part.iter_rows():
            choices, source = offers.for_cart(cart, customers.row(customer[0]) if customer else UNKNOWN, top)
            for rank, (item, score, reason) in enumerate(choices, 1):
                lines.append((cart_id, rank, shelf.item_id(item), score, _REASONS[reason], source))
        yield pl.DataFrame(lines, _COLUMNS, orient="row")


BUNDLES = Task("bundles", (CART, ITEM, CUSTOMER.optional()), _complete_carts)
