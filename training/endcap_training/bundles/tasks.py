"""`endcap predict bundles`."""

from collections.abc import Iterator

import polars as pl

from endcap_services.api.bundles import Api
from endcap_services.predictors.ids import UNKNOWN
from endcap_training.batch import Task
from endcap_training.data.roles import CUSTOMER, ITEM, Kind, Role
from endcap_training.data.table import Table

CART = Role("cart", Kind.ID, "cart_id cart basket_id order_id")
_COLUMNS = {"cart_id": pl.String, "rank": pl.Int32, "item_id": pl.String, "score": pl.Float32, "source": pl.String}


def _complete_carts(api: Api, questions: Table, top: int | None = None) -> Iterator[pl.DataFrame]:
    predictor = api.predictor
    carts = questions.frame.group_by("cart", maintain_order=True).agg(
        pl.first("given_cart"), "item", pl.col("customer").drop_nulls().first()
    )
    rows = []
    for _, cart_id, item_ids, customer_id in carts.iter_rows():
        cart = sorted(set(predictor.items.rows(item_ids).tolist()) - {UNKNOWN})
        ranking = predictor.complete_cart(cart, predictor.customers.row(customer_id or ""))
        best = ranking.take(slice(top or predictor.bundle_size))
        for rank, (item_id, score) in enumerate(zip(predictor.items.at(best.rows), best.scores, strict=True), 1):
            rows.append((cart_id, rank, item_id, float(score), "model" if cart else "popularity"))
    yield pl.DataFrame(rows, _COLUMNS, orient="row")


BUNDLES = Task("bundles", (CART, ITEM, CUSTOMER.optional()), _complete_carts)
