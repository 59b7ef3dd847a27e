"""Every question that a bundle model answers."""

from collections.abc import Sequence

import numpy as np

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles.carts import best_of, load_cart_model, purchase_rates
from endcap_services.predictors.bundles.content import content_similarity
from endcap_services.predictors.bundles.reasons import Reason
from endcap_services.predictors.bundles.tables import DEPTH, Histories, Links, Rankings
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Texts
from endcap_services.predictors.ranking import Ranking
from endcap_services.predictors.text import TextIndex


class BundlePredictor:
    """Products and customers are rows of `items` and `customers`. Safe to call from many threads.

    A ranking holds only the products that there is evidence for, so it can be short. Callers fill it from
    `best_sellers`.
    """

    def __init__(self, artifact: Artifact) -> None:
        arrays = artifact.arrays
        self.items = IdIndex(arrays["item_ids"])
        self.customers = IdIndex(arrays["customer_ids"])
        self.names, self.categories, self.parents = (Texts(arrays, name) for name in ("names", "categories", "parents"))
        #: (products,) as in `money`.
        self.prices, self.costs = arrays["prices"], arrays["costs"]
        #: Every product, by its share of recent orders.
        self.best_sellers = Ranking(*(arrays[f"best_sellers_{field}"] for field in Ranking._fields))
        self._folded_ids, self._folded_rows = IdIndex(arrays["folded_ids"]), arrays["folded_rows"]
        self._sold, self._sizes = arrays["sold"], arrays["bundle_sizes"]
        self._bundles, self._substitutes = Rankings(arrays, "bundles"), Rankings(arrays, "substitutes")
        self._next = Links.load(arrays, "next")
        self._texts = TextIndex(arrays, "text")
        self._histories = Histories(arrays)
        self._carts = load_cart_model(artifact)

    def find(self, item_id: str) -> int:
        """The product's row, or UNKNOWN. Letter case counts only where it tells two products apart."""
        row = self.items.row(item_id)
        if row == UNKNOWN and (folded := self._folded_ids.row(item_id.lower())) != UNKNOWN:
            return int(self._folded_rows[folded])
        return row

    def source(self, item: int) -> str:
        return "model" if self._sold.item(item) else "content"

    def bundle(self, item: int) -> Ranking:
        """What to offer with one product. One that has never sold gets the products most like it."""
        return self._bundles[item] if self._sold.item(item) else self._substitutes[item]

    def bundle_size(self, item: int) -> int:
        """How many of `bundle(item)` are worth offering: at least one."""
        return self._sizes.item(item)  # type: ignore[no-any-return]

    def similar(self, item: int) -> Ranking:
        """What could take the product's place."""
        return self._substitutes[item]

    def similar_to_text(self, name: str, price: int) -> Ranking:
        """The products most like one that the model has never seen."""
        cosines = self._texts.similarities(name)
        alike = np.flatnonzero(cosines)
        cosines[alike] = content_similarity(cosines[alike], self.prices[alike], price)
        return best_of(cosines, Reason.SIMILAR_PRODUCT)

    def complete_cart(self, items: Sequence[int], customer: int = UNKNOWN) -> Ranking:
        """What to add to `items`. With no items this is the customer's next order, or else the best sellers."""
        cart, history = np.array(sorted(set(items)), np.intp), self._histories.get(customer)
        if not len(cart):
            return self.next_items([], customer)
        if len(cart) == 1 and not history:
            return self.bundle(cart[0])
        sold = self._sold[cart]
        if not sold.any():
            return self._like_any(cart.tolist())
        ranking = self._carts(cart[sold], history)
        return ranking if sold.all() else ranking.take(~np.isin(ranking.rows, cart))

    def next_items(self, items: Sequence[int], customer: int = UNKNOWN) -> Ranking:
        """What the order after `items` will hold, which may be some of them again. `items` is oldest first.

        Without items, the customer's latest order stands in for them.
        """
        history = self._histories.get(customer)
        if len(items):
            bought = np.array(items, np.intp)
            shares = 0.95 ** np.arange(len(items))[::-1]
        elif history:
            bought = history.items[history.orders == 0]
            shares = np.ones(len(bought))
        else:
            return self.best_sellers.take(slice(DEPTH))
        if not history and not self._sold[bought].any():
            return self._like_any(bought.tolist())
        scores = self._next.votes(bought, shares / shares.sum())
        if not history:
            return best_of(scores, Reason.BOUGHT_NEXT)
        # A long history says more of a customer than one order does.
        trust = len(history.ages) / (len(history.ages) + 2)
        rates = purchase_rates(history, len(scores))
        ranking = best_of(trust * rates + (1 - trust) * scores, Reason.BOUGHT_NEXT)
        ranking.reasons[rates[ranking.rows] > 0] = Reason.BOUGHT_BEFORE
        return ranking

    def _like_any(self, items: list[int]) -> Ranking:
        scores = np.zeros(len(self.items), np.float32)
        for item in items:
            alike = self._substitutes[item]
            scores[alike.rows] += alike.scores / len(items)
        scores[items] = 0
        return best_of(scores, Reason.SIMILAR_PRODUCT)
