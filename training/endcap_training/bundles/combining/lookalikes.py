"""Indexes past orders and customers for the predictor's `SetIndex`, within bounds that keep a search quick."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.ragged import Ragged
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.neighbours import scale_rows, strongest

_MAX_SETS = 60_000
_MAX_SET_SIZE = 500
#: A product leads to this many sets: those of which it is the largest part.
_MAX_HOLDERS = 400


def pack_lookalikes(baskets: Baskets) -> dict[str, NDArray[Any]]:
    latest_order = np.full(len(baskets.customer_ids) + 1, -1)  # The spare place at the end takes the guests'.
    np.maximum.at(latest_order, baskets.customers, np.arange(len(baskets)))
    customers = baskets.profiles[np.argsort(latest_order[:-1], kind="stable")]
    return {
        **pack_sets("like_orders", baskets.matrix, baskets.weights(half_life=365)),
        **pack_sets("like_customers", customers, np.ones(customers.shape[0], np.float32)),
    }


def pack_sets(name: str, sets: sparse.csr_array, weights: Floats) -> dict[str, NDArray[Any]]:
    """`sets` is (sets, products) ones, oldest first. A set's cosines are scaled by its weight."""
    sizes = np.diff(sets.indptr)
    kept = np.flatnonzero((sizes > 1) & (sizes <= _MAX_SET_SIZE))[-_MAX_SETS:]
    sets = sets[kept]
    idf = np.log((len(kept) + 2) / (sets.sum(axis=0) + 1)).astype(np.float32)
    lengths = np.sqrt(sets @ idf**2)
    holders = strongest(scale_rows(scale_rows(sets, weights[kept] / lengths).T.tocsr(), idf), _MAX_HOLDERS)
    return {
        **Ragged.pack(f"{name}_members", sets.indptr, sets.indices.astype(np.int32)),
        **Ragged.pack(f"{name}_holders", holders.indptr, holders.indices.astype(np.int32)),
        f"{name}_weights": holders.data,
        f"{name}_idf": idf,
    }
