"""What else was bought by the past orders, or the customers, that are most like a cart.

Links between pairs of products cannot see that a whole cart is a regular's usual order. This can, with no customer id.
"""

from typing import NamedTuple

import numpy as np

from endcap_services.predictors.arrays import Arrays, Floats, Rows, positions_of
from endcap_services.predictors.ragged import Ragged

_NEAREST = 40


class Lookalikes(NamedTuple):
    """The nearest sets of products, line by line."""

    items: Rows  # (lines,)
    #: (lines,) each line's set's share of the vote, where the votes are the cosines squared, and squared again.
    broad: Floats
    close: Floats
    best_cosine: float


class SetIndex:
    """Sets of products, searched by the cosine of their IDF weights. It holds no ids of orders or of customers."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._members = Ragged(arrays, f"{name}_members")  # by set
        self._holders = Ragged(arrays, f"{name}_holders")  # by product
        self._weights = arrays[f"{name}_weights"]  # in step with the holders
        self._idf = arrays[f"{name}_idf"]  # (products,)

    def nearest(self, cart: Rows) -> Lookalikes:
        idf = self._idf[cart]
        postings, counts = positions_of(self._holders, cart)
        cosines = np.zeros(len(self._members), np.float32)
        weights = self._weights.take(postings) * (idf / (np.sqrt(idf @ idf) + 1e-6)).repeat(counts)
        np.add.at(cosines, self._holders.values.take(postings), weights)
        sets = np.flatnonzero(cosines > 0)
        if len(sets) > _NEAREST:
            # The set's number breaks ties, so that the choice does not depend on how NumPy partitions.
            keys = cosines[sets].view(np.int32).astype(np.int64) << 32 | sets
            sets = np.sort(np.partition(keys, -_NEAREST)[-_NEAREST:]) & 0xFFFFFFFF
        lines, counts = positions_of(self._members, sets)
        nearest = cosines[sets]
        broad, close = ((votes / (votes.sum() + 1e-9)).repeat(counts) for votes in (nearest**2, nearest**4))
        return Lookalikes(self._members.values.take(lines), broad, close, float(nearest.max(initial=0)))
