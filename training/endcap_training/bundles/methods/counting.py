"""Methods that count how often two products are bought together."""

import numpy as np
from scipy import sparse

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.ids import UNKNOWN
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.neighbours import scale_rows, top_products

#: Orders that are added to each product's count, so that one chance meeting is not a confidence of 100%.
PRIOR_ORDERS = 2


def fit_cosine(
    baskets: Baskets, width: int, seed: int, *, half_life: float, damping: float, shrink: float
) -> sparse.csr_array:
    """Item-item collaborative filtering."""
    return cosines(baskets.matrix, baskets.weights(half_life, damping), width, shrink)


def cosines(matrix: sparse.csr_array, weights: Floats, width: int, shrink: float = 1) -> sparse.csr_array:
    """Between the columns of `matrix`. `shrink` is in rows of average weight, and holds back rare products."""
    norms = np.sqrt(weights @ matrix)
    prior = shrink * weights.mean() if len(weights) else 0
    return top_products(
        matrix.T.tocsr(), scale_rows(matrix, weights), width, lambda sums, i, j: sums / (norms[i] * norms[j] + prior)
    )


def confidence(baskets: Baskets, width: int, half_life: float, *, reverse: bool = False) -> sparse.csr_array:
    """Entry (i, j) is the share of i's orders that hold j or, in reverse, the share of j's that hold i."""
    weights = baskets.weights(half_life) * baskets.ordinary()
    totals = weights @ baskets.matrix + PRIOR_ORDERS
    return top_products(
        baskets.matrix.T.tocsr(),
        scale_rows(baskets.matrix, weights),
        width,
        lambda sums, i, j: sums / totals[j if reverse else i],
    )


def succession(baskets: Baskets, width: int) -> sparse.csr_array:
    """Entry (i, j) is the share of i's orders after which the same customer's next order held j, which may be i."""
    orders = np.argsort(baskets.customers, kind="stable")
    owners = baskets.customers[orders]
    followed = np.flatnonzero((owners[:-1] == owners[1:]) & (owners[1:] != UNKNOWN))
    before, after = orders[followed], orders[followed + 1]
    weights = baskets.weights(half_life=60)[after] * baskets.ordinary()[before] * baskets.ordinary()[after]
    totals = weights @ baskets.matrix[before] + 5 * PRIOR_ORDERS
    return top_products(
        baskets.matrix[before].T.tocsr(),
        scale_rows(baskets.matrix[after], weights),
        width,
        lambda sums, i, _: sums / totals[i],
        own=True,
    )
