"""Chooses what to offer: pins, then the model's ranking, then best sellers, less all that may not be offered."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api.base import RankingCache, Wanted
from endcap_services.api.bundles.filters import Filter
from endcap_services.api.bundles.shelf import Shelf
from endcap_services.predictors.catalog import ABSENT, key_of
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.ranking import Ranking

#: The size of a bundle whose product has no sales to decide it by.
UNMODELLED_BUNDLE_SIZE = 3
_NOTHING = Ranking(np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0, np.uint8))


class Choice(NamedTuple):
    row: int
    score: float
    reason: int


class Offer(NamedTuple):
    choices: list[Choice]
    source: str


class Offers:
    """Answers for one shelf and filter. Products are the shelf's rows, and the lists of them hold no UNKNOWN."""

    def __init__(self, shelf: Shelf, wanted: Filter, rankings: RankingCache) -> None:
        self.shelf = shelf
        self._predictor = shelf.predictor
        self._wanted = wanted
        self._rankings = rankings

    def for_cart(self, cart: Sequence[int], customer: int, size: int | None) -> Offer:
        """With no `size`, as many as the largest of the products' own bundles, and every pin."""
        cart = sorted(set(cart))
        known = [row for row in cart if self.shelf.is_modelled(row)]
        pins = [pin for row in cart for pin in self.shelf.listed("pinned", row)]
        size = size or max(len(set(pins)), max(map(self._predictor.bundle_size, known), default=UNMODELLED_BUNDLE_SIZE))
        if not known and customer == UNKNOWN:
            return self._unmodelled(cart, pins, size)
        if len(known) == 1 and customer == UNKNOWN:
            ranking = self._predictor.bundle(known[0])
        else:
            ranking = self._cached("cart", self._predictor.complete_cart, known, customer)
        return Offer(self._choose(cart, pins, ranking, size), self._source(known, customer))

    def similar(self, rows: Sequence[int], size: int) -> Offer:
        """`rows` is one product, or none for the fallback."""
        if not rows or not self.shelf.is_modelled(rows[0]):
            return self._unmodelled(rows, [], size)
        return Offer(self._choose(rows, [], self._predictor.similar(rows[0]), size), self._source(rows, UNKNOWN))

    def next_items(self, recent: Sequence[int], customer: int, size: int) -> Offer:
        known = [row for row in recent if self.shelf.is_modelled(row)]
        if not known and customer == UNKNOWN:
            return self._unmodelled(recent, [], size)
        ranking = self._cached("next", self._predictor.next_items, known, customer)
        return Offer(self._choose(recent, [], ranking, size), self._source(known, customer))

    def _cached(self, kind: str, rank: Callable[[list[int], int], Ranking], rows: list[int], customer: int) -> Ranking:
        person = "" if customer == UNKNOWN else self._predictor.customers[customer]
        return self._rankings.fetch([Wanted((kind, rows, customer), lambda: rank(rows, customer), person)])[0]

    def _source(self, known: Sequence[int], customer: int) -> str:
        learned = customer != UNKNOWN or any(self._predictor.source(row) == "model" for row in known)
        return "model" if learned else self._predictor.source(known[0])

    def _unmodelled(self, asked: Sequence[int], pins: list[int], size: int) -> Offer:
        """For products that only the live catalogue knows, or for none at all."""
        ranking = _NOTHING
        if name := " ".join(sorted(filter(None, map(self.shelf.name, asked)))):
            ranking = self._predictor.similar_to_text(name, int(self.shelf.column("price", asked).max()))
        return Offer(self._choose(asked, pins, ranking, size), "content" if len(ranking.rows) else "popularity")

    def _choose(self, asked: Sequence[int], pins: list[int], ranking: Ranking, size: int) -> list[Choice]:
        shelf, chosen = self.shelf, []
        asked_rows = set(asked)
        barred = {*asked, *(other for row in asked for other in shelf.listed("never_with", row))}
        parents = shelf.column("parent_id", asked).tolist() if asked else []
        families = set(map(self._family, asked, parents))
        for choice, parent in self._candidates(pins, ranking, size):
            row = choice.row
            if row in barred or row in self._wanted.excluded or (family := self._family(row, parent)) in families:
                continue
            never_with = shelf.listed("never_with", row)
            if never_with and not asked_rows.isdisjoint(never_with):
                continue
            chosen.append(choice)
            if len(chosen) == size:
                break
            # The whole of an answer may be sold together, so its own products keep each other's rules too.
            families.add(family)
            asked_rows.add(row)
            barred.update(never_with, [row])
        return chosen

    def _family(self, row: int, parent: int) -> int:
        """The same for a parent product and all of its variants."""
        return key_of("parent_id", self.shelf.item_id(row)) if parent == ABSENT else parent

    def _candidates(self, pins: list[int], ranking: Ranking, size: int) -> Iterator[tuple[Choice, int]]:
        """What passes the filter, each with its parent. Slices grow, so a narrow filter costs few steps."""
        if pins:
            yield from self._passing(_unscored(np.array(pins, np.int32), pb.REASON_PINNED))
        yield from self._passing(ranking.take(slice(2 * size)))
        yield from self._passing(ranking.take(slice(2 * size, None)))
        best_sellers, start = self._predictor.best_sellers.rows, 0
        while start < len(best_sellers):
            end = 4 * (start + size)
            yield from self._passing(_unscored(best_sellers[start:end], pb.REASON_POPULAR))
            start = end

    def _passing(self, ranking: Ranking) -> Iterator[tuple[Choice, int]]:
        passing = self._wanted.passing(self.shelf, ranking.rows)
        rows, scores, reasons = ranking if passing is None else ranking.take(passing)
        choices = map(Choice, rows.tolist(), scores.tolist(), reasons.tolist())
        return zip(choices, self.shelf.column("parent_id", rows).tolist(), strict=True)


def _unscored(rows: NDArray[np.int32], reason: int) -> Ranking:
    return Ranking(rows, np.zeros(len(rows), np.float32), np.full(len(rows), reason, np.uint8))
