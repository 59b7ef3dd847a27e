"""Ranks the products to offer with a product or a cart."""

from collections.abc import Sequence

import numpy as np

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Ragged, Texts
from endcap_services.predictors.ranking import Ranking, top_rows

#: How many candidates a ranking holds, where the catalogue has that many.
DEPTH = 100


class BundlePredictor:
    """Products and customers are rows of `items` and `customers`. Safe to call from many threads."""

    def __init__(self, artifact: Artifact) -> None:
        arrays = artifact.arrays
        self.items = IdIndex(arrays["item_ids"])
        self.customers = IdIndex(arrays["customer_ids"])
        self.names = Texts(arrays, "names")
        self.bundle_size: int = artifact.meta["bundle_size"]
        self._neighbours = arrays["neighbours"]  # (items, depth)
        self._weights = arrays["weights"]  # (items, depth)
        self._popularity = arrays["popularity"]  # (items,), sums to one
        self._purchases = Ragged(arrays, "purchases")  # by customer

    def bundle(self, item: int) -> Ranking:
        rows = self._neighbours[item]
        return Ranking(rows, self._weights[item], np.zeros(len(rows), np.uint8))

    def complete_cart(self, items: Sequence[int], customer: int = UNKNOWN) -> Ranking:
        """The products to add to `items`. An empty cart gets the best sellers."""
        cart = np.unique(np.asarray(items, np.int64))
        votes = np.bincount(self._neighbours[cart].ravel(), self._weights[cart].ravel(), len(self.items))
        scores = votes + 1e-3 * self._popularity
        if customer != UNKNOWN:
            scores[self._purchases[customer]] *= 2
        scores[cart] = -np.inf
        rows = top_rows(scores, DEPTH)
        return Ranking(rows, scores[rows].astype(np.float32), np.zeros(len(rows), np.uint8))
