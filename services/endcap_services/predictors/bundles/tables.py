"""The look-up tables of a bundle model. Each reads its arrays from an artifact by name."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Arrays, Floats, Rows, positions_of
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.ragged import Ragged
from endcap_services.predictors.ranking import Ranking

#: The most candidates that a ranking holds.
DEPTH = 100


class Links(NamedTuple):
    """Each product's strongest ties to others. A row with too few is padded with the product itself, at weight 0."""

    rows: NDArray[np.int32]  # (products, width)
    weights: NDArray[np.float32]  # (products, width)

    @classmethod
    def load(cls, arrays: Arrays, name: str) -> "Links":
        return cls(arrays[f"{name}_rows"], arrays[f"{name}_weights"])

    def pack(self, name: str) -> dict[str, NDArray[Any]]:
        return {f"{name}_rows": self.rows, f"{name}_weights": self.weights}

    def votes(self, items: Rows, shares: Floats | None = None) -> NDArray[np.float32]:
        """(products,) the sum of the weights of the items' links, each item's scaled by its share."""
        weights = self.weights[items] if shares is None else self.weights[items] * shares[:, None].astype(np.float32)
        votes = np.zeros(len(self.rows), np.float32)
        np.add.at(votes, self.rows[items].ravel(), weights.ravel())
        return votes


class Rankings:
    """A finished ranking for each product."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._offsets = arrays[f"{name}_offsets"].data
        self._rows, self._scores, self._reasons = (arrays[f"{name}_{field}"] for field in Ranking._fields)

    @staticmethod
    def pack(name: str, table: Ranking, kept: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
        """`table` has arrays of (products, width), of which the `kept` entries are stored."""
        offsets = np.concatenate([[0], kept.sum(axis=1).cumsum()]).astype(np.int64)
        return {f"{name}_offsets": offsets} | {
            f"{name}_{field}": part for field, part in table.take(kept)._asdict().items()
        }

    def __getitem__(self, item: int) -> Ranking:
        span = slice(self._offsets[item], self._offsets[item + 1])
        return Ranking(self._rows[span], self._scores[span], self._reasons[span])


class Rules:
    """Association rules, filed under the rarest of the products that they require."""

    def __init__(self, arrays: Arrays) -> None:
        #: (rules, longest rule): the consequent, then the antecedent, whose first product is repeated to fill the row.
        self._products = Ragged(arrays, "rules")
        self._confidence = arrays["rules_confidence"]

    def confidence(self, cart: Rows, in_cart: NDArray[np.bool_]) -> NDArray[np.float32]:
        """(products,) the highest confidence of any rule that leads from part of the cart to each product."""
        best = np.zeros(len(in_cart), np.float32)
        if len(self._confidence):
            rules, _ = positions_of(self._products, cart)
            products = self._products.values.take(rules, axis=0)
            fired = np.logical_and.reduce([in_cart.take(column) for column in products.T[1:]])
            np.maximum.at(best, products[:, 0][fired], self._confidence.take(rules[fired]))
        return best


class History(NamedTuple):
    """One customer's latest orders."""

    items: NDArray[np.int32]  # (lines,)
    #: (lines,) the order that each line is in, counting back from 0 for the latest.
    orders: NDArray[np.uint8]
    #: (orders,) days before the end of the data.
    ages: NDArray[np.float32]

    def recency(self) -> Floats:
        """(orders,) weights that sum to one, and halve for every 60 days before the latest order."""
        weights = np.exp2((self.ages[0] - self.ages) / 60)
        return np.asarray(weights / weights.sum())


class Histories:
    def __init__(self, arrays: Arrays) -> None:
        self._columns = [Ragged(arrays, f"history_{field}") for field in History._fields]

    def get(self, customer: int) -> History | None:
        if customer == UNKNOWN:
            return None
        history = History(*(column[customer] for column in self._columns))
        return history if len(history.ages) else None
