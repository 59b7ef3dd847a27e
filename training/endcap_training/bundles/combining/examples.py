"""Shortlists with their right answers: what the evidence of one moment proposed, and what the next period bought."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.bundles.shortlist import FEATURES, SHORTLIST, Shortlister
from endcap_training.bundles.combining.evidence import BUNDLE_SHORTLIST, Evidence
from endcap_training.bundles.questions import BUNDLE_GAINS, CART_GAINS, Questions

#: Single methods answer this many of a period's carts, for the comparison with the combined ones.
_COMPARED_CARTS = 4000


class Examples(NamedTuple):
    features: NDArray[np.float16]  # (questions, shortlist, features)
    #: (questions, shortlist) the weight of the orders in which each candidate was right.
    labels: NDArray[np.float32]
    #: (questions, shortlist) false where a shortlist was not full.
    present: NDArray[np.bool_]

    def take(self, questions: slice | Rows) -> "Examples":
        return Examples(self.features[questions], self.labels[questions], self.present[questions])

    @staticmethod
    def answerable(parts: Sequence["Examples"]) -> "Examples":
        """The questions whose shortlist holds a right answer, which are the only ones that teach an order."""
        kept = [part.take(np.flatnonzero(part.labels.any(axis=1))) for part in parts]
        return Examples(*(np.concatenate(columns) for columns in zip(*kept, strict=True)))


@dataclass(frozen=True)
class Period:
    """One kind of question in one period."""

    examples: Examples
    gain_by_rank: Floats
    #: For each single method, its gain on each of the first questions.
    singles: dict[str, Floats]
    #: For those questions, a number that is shared by the ones that are not independent, and their total weight.
    groups: Rows
    weight: float


def bundle_period(evidence: Evidence, questions: Questions) -> Period:
    anchors, best_sellers = questions.anchors, evidence.baskets.best_sellers
    rows = evidence.candidates.rows[anchors]
    spare = ((0, 0), (0, BUNDLE_SHORTLIST - rows.shape[1]))
    examples = Examples(
        np.pad(evidence.bundle_features(anchors).astype(np.float16), (*spare, (0, 0))),
        np.pad(questions.companions(rows).astype(np.float32), spare),
        np.pad(rows != anchors[:, None], spare),
    )
    singles = {name: questions.bundle_gains(fitted, best_sellers) for name, fitted in evidence.singles.items()}
    return Period(examples, BUNDLE_GAINS, singles, anchors, float(questions.anchor_orders.sum()))


def cart_period(evidence: Evidence, questions: Questions, *, compare: bool) -> Period:
    """Without `compare`, the single methods are not asked."""
    shape = (len(questions.carts), SHORTLIST)
    examples = Examples(
        np.zeros((*shape, len(FEATURES)), np.float16), np.zeros(shape, np.float32), np.zeros(shape, bool)
    )
    shortlister = Shortlister(evidence.cart_arrays)
    for number, cart in enumerate(questions.carts):
        rows, features = shortlister(cart.items, cart.history)
        examples.features[number, : len(rows)] = features
        examples.labels[number, : len(rows)] = cart.weight * (rows == cart.hidden)
        examples.present[number, : len(rows)] = True
    compared, best_sellers = questions.carts[:_COMPARED_CARTS], evidence.baskets.best_sellers
    rivals = evidence.singles if compare else {}
    singles = {name: questions.cart_gains(fitted, best_sellers, len(compared)) for name, fitted in rivals.items()}
    orders = np.array([cart.order for cart in compared], np.int64)
    return Period(examples, CART_GAINS, singles, orders, sum(cart.weight for cart in compared))
