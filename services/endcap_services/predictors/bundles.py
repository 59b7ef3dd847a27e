"""Ranks the products to offer with a product or a cart."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Ragged, Texts
from endcap_services.predictors.ranking import Ranking, top_rows
from endcap_services.predictors.text import TextIndex

#: How many candidates a ranking holds, where the catalogue has that many.
DEPTH = 100


class Reason(IntEnum):
    """The codes of the API's Reason."""

    BOUGHT_TOGETHER = 1
    SIMILAR_CUSTOMERS = 2
    BOUGHT_BEFORE = 3
    SIMILAR_PRODUCT = 4
    POPULAR = 5
    BOUGHT_NEXT = 6


class BundlePredictor:
    """Products and customers are rows of `items` and `customers`. Safe to call from many threads."""

    def __init__(self, artifact: Artifact) -> None:
        arrays = artifact.arrays
        self.items = IdIndex(arrays["item_ids"])
        self.customers = IdIndex(arrays["customer_ids"])
        self.names = Texts(arrays, "names")
        self.categories = Texts(arrays, "categories")
        self.parents = Texts(arrays, "parents")
        self.prices = arrays["prices"]
        self.costs = arrays["costs"]
        self._content = TextIndex(arrays, "content")
        self._bundle_size: int = artifact.meta["bundle_size"]
        self._neighbours = arrays["neighbours"]  # (items, depth)
        self._weights = arrays["weights"]  # (items, depth)
        self._popularity = arrays["popularity"]  # (items,), sums to one
        self._purchases = Ragged(arrays, "purchases")  # by customer

        self.best_sellers = _ranked(self._popularity, Reason.POPULAR, len(self.items))

    def find(self, item_id: str) -> int:
        return self.items.row(item_id)

    def source(self, item: int) -> str:
        return "model"

    def bundle_size(self, item: int) -> int:
        return self._bundle_size

    def bundle(self, item: int) -> Ranking:
        rows = self._neighbours[item]
        return Ranking(rows, self._weights[item], np.full(len(rows), Reason.BOUGHT_TOGETHER, np.uint8))

    def similar(self, item: int) -> Ranking:
        ranking = self.similar_to_text(self.names[item], self.prices[item])
        return ranking.take(ranking.rows != item)

    def similar_to_text(self, name: str, price: int) -> Ranking:
        scores = self._content.similarities(name)
        return _ranked(np.where(scores > 0, scores, -np.inf), Reason.SIMILAR_PRODUCT)

    def next_items(self, items: Sequence[int], customer: int = UNKNOWN) -> Ranking:
        return self.complete_cart(items, customer)

    def complete_cart(self, items: Sequence[int], customer: int = UNKNOWN) -> Ranking:
        """The products to add to `items`. An empty cart gets the best sellers."""
        cart = np.unique(np.asarray(items, np.int64))
        votes = np.bincount(self._neighbours[cart].ravel(), self._weights[cart].ravel(), len(self.items))
        scores = votes + 1e-3 * self._popularity
        if customer != UNKNOWN:
            scores[self._purchases[customer]] *= 2
        scores[cart] = -np.inf
        return _ranked(scores, Reason.BOUGHT_TOGETHER)


def _ranked(scores: NDArray[Any], reason: Reason, depth: int = DEPTH) -> Ranking:
    rows = top_rows(scores, depth)
    return Ranking(rows, scores[rows].astype(np.float32), np.full(len(rows), reason, np.uint8))
