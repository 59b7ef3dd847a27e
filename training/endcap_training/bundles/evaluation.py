"""Scores a predictor on orders that it has not seen, beside popularity."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.ids import UNKNOWN
from endcap_training.bundles.baskets import bulk_size
from endcap_training.bundles.measures import Tally
from endcap_training.bundles.questions import filled

#: Each kind of question, and the number of answers that count unless the user says otherwise.
TASKS = {"bundle": 5, "cart": 10, "personal cart": 10}
#: More held-out orders than this are sampled: they would narrow the intervals by little.
MAX_ORDERS = 10_000


class Order(NamedTuple):
    buyer: str
    customer: int
    #: Rows of the predictor's products. Each that it does not know has a negative number of its own.
    items: list[int]
    hidden: int


@dataclass
class Scoreboard:
    """Tallies by task, for a model and for popularity. It may be given one model a fold."""

    top: int | None = None
    seed: int = 0
    model: dict[str, Tally] = field(init=False)
    popularity: dict[str, Tally] = field(init=False)

    def __post_init__(self) -> None:
        self.model, self.popularity = ({task: Tally(self.top or k) for task, k in TASKS.items()} for _ in range(2))

    def score(self, predictor: BundlePredictor, lines: pl.DataFrame) -> None:
        """Each product of an order is asked for the rest of it, and the order less one product for that one.

        Products that the model has never seen are asked about and expected like any other, as they are in the shop.
        """
        for tally in (*self.model.values(), *self.popularity.values()):
            tally.start_model(len(predictor.items))
        best_sellers = predictor.best_sellers.rows

        def ask(task: str, buyer: str, given: list[int], wanted: set[int], customer: int = UNKNOWN) -> None:
            cart: Rows = np.array([row for row in given if row >= 0], np.intp)
            ranked = predictor.complete_cart(cart.tolist(), customer).rows
            for tally, rows in ((self.model[task], ranked), (self.popularity[task], ranked[:0])):
                tally.add(buyer, filled(rows, cart, best_sellers, tally.k), wanted)

        for buyer, customer, items, hidden in _orders(predictor, lines, self.seed):
            for item in items:
                ask("bundle", buyer, [item], set(items) - {item})
            cart = [item for item in items if item != hidden]
            ask("cart", buyer, cart, {hidden})
            if len(predictor.customers):
                ask("personal cart", buyer, cart, {hidden}, customer)


def _orders(predictor: BundlePredictor, lines: pl.DataFrame, seed: int) -> Iterator[Order]:
    """The orders of several products, other than bulk orders."""
    orders = lines.group_by("order", maintain_order=True).agg(pl.col("item").unique().sort(), pl.max("customer"))
    if orders.is_empty():
        return
    sizes = orders["item"].list.len().to_numpy()
    rng = np.random.default_rng(seed)
    chosen = np.sort(rng.permutation(np.flatnonzero((sizes > 1) & (sizes <= bulk_size(sizes))))[:MAX_ORDERS])
    for order, item_ids, customer_id in orders[chosen].iter_rows():
        rows = predictor.items.rows(item_ids)
        items = np.where(rows == UNKNOWN, -1 - np.arange(len(rows)), rows).tolist()
        buyer = f"customer {customer_id}" if customer_id else f"guest {order}"
        yield Order(buyer, predictor.customers.row(customer_id or ""), items, items[rng.integers(len(items))])
