"""Chooses what to offer: pins, then the model's ranking, then best sellers, less all that may not be offered."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api.base import RankingCache, Wanted
from endcap_services.api.bundles.filters import Filter
from endcap_services.api.bundles.shelf import Shelf
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.ranking import Ranking

#: The size of a bundle whose product has no sales to decide it by.
UNMODELLED_BUNDLE_SIZE = 3
_NOTHING = Ranking(np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0, np.uint8))

#: A product's row, its score and its Reason.
Choice = tuple[int, float, int]


class Offer(NamedTuple):
    choices: list[Choice]
    source: str


class Plan(NamedTuple):
    """An offer that may still lack its ranking. Planning comes first so that a batch can fetch all of those at once."""

    ranking: Ranking | Wanted
    source: str
    #: Makes the choices from the ranking.
    choose: Callable[[Ranking], list[Choice]]


def carry_out(plans: Sequence[Plan], rankings: RankingCache) -> Iterator[Offer]:
    wanted = [plan.ranking for plan in plans if isinstance(plan.ranking, Wanted)]
    fetched = iter(rankings.fetch(wanted) if wanted else ())
    for ranking, source, choose in plans:
        yield Offer(choose(next(fetched) if isinstance(ranking, Wanted) else ranking), source)


class Offers:
    """Answers for one shelf and filter. Products are the shelf's rows, and the lists of them hold no UNKNOWN."""

    def __init__(self, shelf: Shelf, wanted: Filter, rankings: RankingCache) -> None:
        self.shelf = shelf
        self._predictor = shelf.predictor
        self._filter = wanted
        self._rankings = rankings

    def for_cart(self, cart: Sequence[int], customer: int, size: int | None) -> Offer:
        return self._carry_out(self.plan_cart(cart, customer, size))

    def similar(self, rows: Sequence[int], size: int) -> Offer:
        """`rows` is one product, or none for the fallback."""
        if not self._modelled(rows):
            return self._carry_out(self._unmodelled(rows, [], size))
        return Offer(self._choose(rows, [], size, self._predictor.similar(rows[0])), self._source(rows, UNKNOWN))

    def plan_cart(self, cart: Sequence[int], customer: int, size: int | None) -> Plan:
        """With no `size`, as many as the largest of the products' own bundles, and every pin."""
        cart = sorted(set(cart))
        known = self._modelled(cart)
        pins = [pin for row in cart for pin in self.shelf.product(row).pinned]
        size = size or max(len(set(pins)), max(map(self._predictor.bundle_size, known), default=UNMODELLED_BUNDLE_SIZE))
        if not known and customer == UNKNOWN:
            return self._unmodelled(cart, pins, size)
        ranking: Ranking | Wanted
        if len(known) == 1 and customer == UNKNOWN:
            ranking = self._predictor.bundle(known[0])
        else:
            ranking = self._wanted("cart", self._predictor.complete_cart, known, customer)
        return Plan(ranking, self._source(known, customer), partial(self._choose, cart, pins, size))

    def plan_next_items(self, recent: Sequence[int], customer: int, size: int) -> Plan:
        known = self._modelled(recent)
        if not known and customer == UNKNOWN:
            return self._unmodelled(recent, [], size)
        ranking = self._wanted("next", self._predictor.next_items, known, customer)
        return Plan(ranking, self._source(known, customer), partial(self._choose, recent, [], size))

    def _carry_out(self, plan: Plan) -> Offer:
        (offer,) = carry_out([plan], self._rankings)
        return offer

    def _modelled(self, rows: Sequence[int]) -> list[int]:
        return [row for row in rows if row < self.shelf.modelled]

    def _wanted(self, kind: str, rank: Callable[[list[int], int], Ranking], rows: list[int], customer: int) -> Wanted:
        person = "" if customer == UNKNOWN else self._predictor.customers[customer]
        return Wanted((kind, rows, customer), partial(rank, rows, customer), person)

    def _source(self, known: Sequence[int], customer: int) -> str:
        learned = customer != UNKNOWN or "model" in map(self._predictor.source, known)
        return "model" if learned else self._predictor.source(known[0])

    def _unmodelled(self, asked: Sequence[int], pins: list[int], size: int) -> Plan:
        """For products that only the live catalogue knows, or for none at all."""
        ranking, products = _NOTHING, [self.shelf.product(row) for row in asked]
        if name := " ".join(sorted(product.name for product in products if product.name)):
            ranking = self._predictor.similar_to_text(name, max(product.price for product in products))
        return Plan(ranking, "content" if len(ranking.rows) else "popularity", partial(self._choose, asked, pins, size))

    def _choose(self, asked: Sequence[int], pins: list[int], size: int, ranking: Ranking) -> list[Choice]:
        product_at, excluded, chosen = self.shelf.product, self._filter.excluded, []
        together, families = set(asked), set()
        barred: set[int] = set()
        for product in map(product_at, asked):
            families.add(product.family)
            barred.update(product.never_with)
        for choice in chain.from_iterable(self._candidates(pins, ranking, size)):
            row = choice[0]
            if row in barred or row in excluded or (product := product_at(row)).family in families:
                continue
            if product.never_with:
                if not together.isdisjoint(product.never_with):
                    continue
                barred.update(product.never_with)
            chosen.append(choice)
            if len(chosen) == size:
                break
            # The whole of an answer may be sold together, so its own products keep each other's rules too.
            families.add(product.family)
            together.add(row)
        return chosen

    def _candidates(self, pins: list[int], ranking: Ranking, size: int) -> Iterator[Iterator[Choice]]:
        """What passes the filter, part by part. The parts grow, so a narrow filter costs few steps."""
        if pins:
            yield self._passing(_unscored(np.array(pins, np.int32), pb.REASON_PINNED))
        yield self._passing(ranking)
        best_sellers, start = self._predictor.best_sellers.rows, 0
        while start < len(best_sellers):
            end = 4 * (start + size + 32)
            yield self._passing(_unscored(best_sellers[start:end], pb.REASON_POPULAR))
            start = end

    def _passing(self, ranking: Ranking) -> Iterator[Choice]:
        rows, scores, reasons = ranking
        choices = zip(rows.tolist(), scores.tolist(), reasons.tolist(), strict=True)
        passing = self._filter.passing(self.shelf, rows)
        return choices if passing is None else compress(choices, passing.tolist())


def _unscored(rows: NDArray[np.int32], reason: int) -> Ranking:
    return Ranking(rows, np.zeros(len(rows), np.float32), np.full(len(rows), reason, np.uint8))
