"""Questions with known answers, cut from a period that the model has not seen, for tuning and for learning to rank."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.bundles.carts import Votes
from endcap_services.predictors.bundles.tables import Histories, History
from endcap_training.bundles.baskets import Baskets, bulk_size
from endcap_training.bundles.methods import Fitted
from endcap_training.bundles.neighbours import as_links, values_at

#: What a right answer is worth at each rank: precision at 5 for a product's bundle, and NDCG at 10 for a cart.
BUNDLE_GAINS = np.full(5, 1 / 5)
CART_GAINS = 1 / np.log2(np.arange(2, 12))

_MAX_CARTS = 12_000
_MAX_ANCHORS = 6000
_CARTS_PER_ORDER = 10
#: Most of a known customer's carts are asked with their history, and the rest as a guest's.
_PERSONAL_SHARE = 0.65


class Cart(NamedTuple):
    """An order with one product hidden."""

    items: Rows
    hidden: int
    history: History | None
    #: An order's carts weigh one in all.
    weight: float
    order: int


@dataclass(frozen=True)
class Questions:
    #: In random order, so that the first of them are a fair sample.
    carts: list[Cart]
    #: The products whose bundles are asked for, and the number of orders that hold each.
    anchors: Rows
    anchor_orders: Floats
    #: (anchors, products) the number of orders that hold both.
    together: sparse.csr_array

    @classmethod
    def of(cls, past: Baskets, future: Baskets, seed: int) -> "Questions":
        """Products that had not sold in `past` are left out, as no method can be right about them."""
        rng = np.random.default_rng(seed)
        matrix = sparse.csr_array(future.matrix * past.sold)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        sizes = np.diff(matrix.indptr)
        usable = np.flatnonzero((sizes > 1) & (future.sizes <= bulk_size(past.sizes)))
        histories, carts = Histories(past.histories()), []
        for order in rng.permutation(usable)[: _MAX_CARTS // 2].tolist():
            items = matrix.indices[matrix.indptr[order] : matrix.indptr[order + 1]]
            history = histories.get(future.customers[order])
            hidden = rng.permutation(items)[: np.clip(2 * _MAX_CARTS // len(usable), 2, _CARTS_PER_ORDER)].tolist()
            for item in hidden:
                known = history if rng.random() < _PERSONAL_SHARE else None
                carts.append(Cart(items[items != item], item, known, 1 / len(hidden), order))
        matrix = matrix[usable]
        anchors = np.sort(rng.permutation(np.unique(matrix.indices))[:_MAX_ANCHORS])
        holders = matrix.T.tocsr()[anchors]
        together = holders @ matrix
        together.sort_indices()
        shuffled = [carts[index] for index in rng.permutation(len(carts))[:_MAX_CARTS]]
        return cls(shuffled, anchors, holders.sum(axis=1), together)

    def companions(self, candidates: Rows) -> Floats:
        """For (anchors, width) candidates, the orders that each shares with its anchor."""
        return np.where(candidates == self.anchors[:, None], 0, values_at(self.together, candidates))

    def bundle_gains(self, fitted: Fitted, best_sellers: Rows) -> Floats:
        """(anchors,) how well a single method answers, summed over each anchor's orders."""
        links = as_links(fitted.table)
        top = len(BUNDLE_GAINS)
        rows = links.rows[self.anchors]
        scores = np.where(links.weights[self.anchors] > 0, links.weights[self.anchors], -np.inf)
        fillers = np.broadcast_to(best_sellers[: 2 * top], (len(rows), len(best_sellers[: 2 * top])))
        taken = (np.where(scores > 0, rows, self.anchors[:, None])[:, :, None] == fillers[:, None]).any(axis=1)
        filler_scores = np.where(taken | (fillers == self.anchors[:, None]), -np.inf, 0)
        scores = np.hstack([scores, filler_scores])
        return gains(scores, self.companions(np.hstack([rows, fillers])) * np.isfinite(scores), BUNDLE_GAINS)

    def cart_gains(self, fitted: Fitted, best_sellers: Rows, count: int) -> Floats:
        """How well a single method answers each of the first `count` carts."""
        model, found = Votes(fitted.cart_model()), []
        for cart in self.carts[:count]:
            answer = filled(model(cart.items, cart.history).rows, cart.items, best_sellers, len(CART_GAINS))
            found.append(cart.weight * CART_GAINS[answer.index(cart.hidden)] if cart.hidden in answer else 0)
        return np.array(found, float)


def gains(scores: Floats, labels: Floats, by_rank: Floats) -> Floats:
    """(questions,) from (questions, candidates) scores and labels."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, : len(by_rank)]
    return np.asarray(np.take_along_axis(labels, best, axis=1) @ by_rank[: best.shape[1]])


def filled(ranked: Rows, asked: Rows, best_sellers: Rows, count: int) -> list[int]:
    """The first `count` of a ranking, made up from the best sellers where it is short, as an answer is."""
    answer: list[int] = ranked[:count].tolist()
    if len(answer) < count:
        taken = {*answer, *asked.tolist()}
        answer += [row for row in best_sellers[: count + len(asked)].tolist() if row not in taken]
    return answer[:count]
