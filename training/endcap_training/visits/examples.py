"""Held-out visits, and the non-visits that they are told from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from endcap_services.predictors.arrays import Floats, Rows
from endcap_training.visits.log import Fold

#: A pair's kind. An even non-visit is any user with any business. A matched one has a visit's user and another
#: visit's business, so that activity and popularity say nothing about it.
VISIT, EVEN, MATCHED = range(3)


class Pairs(NamedTuple):
    users: Rows
    businesses: Rows
    kinds: Rows

    def take(self, chosen: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.users[chosen], self.businesses[chosen], self.kinds[chosen])

    def has(self, *kinds: int) -> bool:
        return all((self.kinds == kind).any() for kind in kinds)

    def auc(self, scores: Floats, against: int) -> float:
        """One half where there is nothing to tell apart."""
        chosen = (self.kinds == VISIT) | (self.kinds == against)
        return float(roc_auc_score(self.kinds[chosen] == VISIT, scores[chosen])) if self.has(VISIT, against) else 0.5


def draw_pairs(fold: Fold, rng: np.random.Generator, most: int) -> Pairs:
    """Up to `most` held-out visits, and about twice as many even and as many matched non-visits."""
    seen, held_out = fold
    chosen = rng.permutation(len(held_out))[:most]
    users, businesses, count = held_out.users[chosen], held_out.businesses[chosen], len(chosen)
    any_user, any_business = (rng.choice(np.flatnonzero(seen.matrix.sum(axis)), 2 * count) for axis in (1, 0))
    pairs = Pairs(
        np.concatenate([users, any_user, users]),
        np.concatenate([businesses, any_business, rng.permutation(businesses)]),
        np.repeat([VISIT, EVEN, MATCHED], [count, 2 * count, count]),
    )
    visited = (seen.matrix + held_out.matrix)[pairs.users, pairs.businesses] > 0
    return pairs.take((pairs.kinds == VISIT) | ~visited)


def draw_known_pairs(fold: Fold, rng: np.random.Generator, most: int) -> Pairs:
    """Those whose user and business are both in the seen part. The others are for a fallback to answer."""
    pairs, visits = draw_pairs(fold, rng, most), fold.seen.matrix
    return pairs.take((visits.sum(1)[pairs.users] > 0) & (visits.sum(0)[pairs.businesses] > 0))
