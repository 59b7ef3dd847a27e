"""Soft clusters of a graph of visits. A vector here is a node's shares in the clusters."""

import numpy as np
from scipy import sparse

from endcap_services.predictors.arrays import TINY, Floats
from endcap_training.visits.embeddings import Vectors, propagate, row_means, unit
from endcap_training.visits.log import ones

_TOPIC_PRIOR = 0.01
#: Visits whose topics are worked out at once.
_CHUNK = 1_024
#: Visits' shares are the largest array in training, so they are stored as whole numbers of this.
_STEP = np.float32(1 / 65_000)


def communities(visits: sparse.csr_array, tastes: Floats, count: int, seed: int) -> Vectors:
    """From k-means on the businesses' unit vectors `tastes`."""
    visited = tastes[visits.sum(0) > 0]
    centres = np.random.default_rng(seed).choice(visited, min(count, len(visited)), replace=False)
    for _ in range(10):  # A centre that loses all its members stays where it is.
        members = ones((visited @ centres.T).argmax(1), np.arange(len(visited)), (len(centres), len(visited)))
        centres = unit(members @ visited + 1e-3 * centres)
    # A cosine below zero counts as zero, which keeps products of shares clear of slow, denormal numbers.
    users = row_means(visits) @ _shares(np.exp(16 * (np.maximum(tastes @ centres.T, 0) - 1)))
    return Vectors(users, row_means(visits.T) @ users)


def topics(visits: sparse.csr_array, start: Vectors, passes: int = 4) -> Vectors:
    """Sharpens communities by a few passes of LDA's collapsed variational update, CVB0.

    Each visit is assigned by its user's and its business's other visits, so one trip does not move a user's home.
    """
    users, businesses = visits.nonzero()
    chunks = [slice(first, first + _CHUNK) for first in range(0, len(users), _CHUNK)]
    assigned = np.empty((len(users), start.users.shape[1]), np.uint16)
    for chunk in chunks:
        assigned[chunk] = _shares(start.users[users[chunk]] * start.businesses[businesses[chunk]] + 1e-6) / _STEP

    def totals() -> Vectors:
        sums = Vectors(np.zeros_like(start.users), np.zeros_like(start.businesses))
        for chunk in chunks:
            part = assigned[chunk] * _STEP
            for total, rows in zip(sums, (users[chunk], businesses[chunk]), strict=True):
                distinct, owners = np.unique(rows, return_inverse=True)
                total[distinct] += ones(owners, np.arange(len(rows)), (len(distinct), len(rows))) @ part
        return sums

    for _ in range(passes):
        counts = totals()
        sizes = counts.businesses.sum(0) + 1
        for chunk in chunks:
            own = assigned[chunk] * _STEP
            by_user = np.maximum(counts.users[users[chunk]] - own, 0) + _TOPIC_PRIOR
            by_business = np.maximum(counts.businesses[businesses[chunk]] - own, 0) + _TOPIC_PRIOR
            assigned[chunk] = (own + _shares(by_user * by_business / sizes)) / (2 * _STEP)
    return propagate(visits, Vectors(*map(_shares, totals())), hops=1)


def expected_visits(visits: sparse.csr_array, shares: Vectors) -> Vectors:
    """Scaled so that a dot product is proportional to the visits expected between the two, through their clusters."""
    scale = np.maximum(visits.sum(0) @ shares.businesses / visits.nnz, TINY) ** -0.5
    return Vectors(shares.users * scale * visits.sum(1)[:, None], shares.businesses * scale * visits.sum(0)[:, None])


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / np.maximum(weights.sum(1, keepdims=True), TINY)
    return shares
