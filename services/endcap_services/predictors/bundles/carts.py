"""The two ways to rank what a cart lacks: by one method's votes, or by a scorer over all the methods."""

from typing import Protocol

import numpy as np

from endcap_services.predictors.arrays import Floats, Rows, softmax
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles.reasons import Reason
from endcap_services.predictors.bundles.scorer import Scorer
from endcap_services.predictors.bundles.shortlist import Shortlister
from endcap_services.predictors.bundles.tables import DEPTH, History, Links, Rules
from endcap_services.predictors.ranking import Ranking, top_rows


class CartModel(Protocol):
    def __call__(self, cart: Rows, history: History | None) -> Ranking:
        """The products that there is evidence for, best first. `cart` is sorted, without repeats."""


class Votes:
    """One method alone: the sum of the cart's links, or the best rule, or the customer's own purchases."""

    def __init__(self, artifact: Artifact) -> None:
        self._links = Links.load(artifact.arrays, "cart")
        self._rules = Rules(artifact.arrays)
        self._reason = Reason[artifact.meta["cart_reason"]]

    def __call__(self, cart: Rows, history: History | None) -> Ranking:
        scores = self._links.votes(cart)
        in_cart = np.zeros(len(scores), np.bool_)
        in_cart[cart] = True
        scores += self._rules.confidence(cart, in_cart)
        if history and self._reason == Reason.BOUGHT_BEFORE:
            scores += purchase_rates(history, len(scores))
        scores[cart] = 0
        return best_of(scores, self._reason)


class Combined:
    """Scores are each candidate's probability of being the missing product, given that one of them is."""

    def __init__(self, shortlister: Shortlister, scorer: Scorer) -> None:
        self._shortlister = shortlister
        self._scorer = scorer

    def __call__(self, cart: Rows, history: History | None) -> Ranking:
        shortlist = self._shortlister(cart, history)
        scores: Floats = np.empty(0)
        if len(shortlist.rows):
            scores = softmax(self._scorer(shortlist.features, personal=history is not None))
        ranking = Ranking(shortlist.rows, scores.astype(np.float32), shortlist.reasons())
        return ranking.take(np.argsort(-scores, kind="stable"))


def load_cart_model(artifact: Artifact) -> CartModel:
    scorer = Scorer.load(artifact)
    return Combined(Shortlister(artifact.arrays), scorer) if scorer else Votes(artifact)


def purchase_rates(history: History, products: int) -> Floats:
    """(products,) the share of the customer's orders that hold each, with recent orders counting most."""
    return np.bincount(history.items, history.recency()[history.orders], products).astype(np.float32)


def best_of(scores: Floats, reason: Reason) -> Ranking:
    """The products with the highest positive scores."""
    candidates = np.flatnonzero(scores > 0)
    rows = candidates[top_rows(scores[candidates], DEPTH)].astype(np.int32)
    return Ranking(rows, scores[rows].astype(np.float32), np.full(len(rows), reason, np.uint8))
