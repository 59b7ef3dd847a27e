"""EASE (Steck, 2019): each product's presence in a basket as a ridge regression on all the others'."""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from endcap_services.predictors.arrays import Floats, Rows
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.methods.counting import cosines
from endcap_training.bundles.neighbours import BLOCK_ENTRIES, no_neighbours, scale_rows, top_of_blocks

#: Up to this many products are solved exactly, together.
EXACT_PRODUCTS = 5000
#: More are solved in groups of related products, each beside as many again of those most tied to it.
GROUP_PRODUCTS = 640
#: A penalty in proportion to a product's own sales. It acts as dropout does, and suits any size of shop.
_DROPOUT = 0.3


def fit_ease(
    baskets: Baskets, width: int, seed: int, *, half_life: float, damping: float, ridge: float
) -> sparse.csr_array:
    return regress(baskets.matrix, baskets.weights(half_life, damping), ridge, width)


def regress(matrix: sparse.csr_array, weights: Floats, ridge: float, width: int) -> sparse.csr_array:
    """Entry (i, j) is the coefficient of product i in the regression of j, over the weighted rows of `matrix`."""
    if not matrix.nnz:
        return no_neighbours(matrix.shape[1])
    columns = scale_rows(matrix, np.sqrt(weights)).tocsc()

    def blocks() -> Iterator[tuple[Rows, Rows, Floats]]:
        for products, wanted in _groups(matrix, weights):
            inverse = _inverse_gram(columns[:, products], ridge)
            for part in np.array_split(np.arange(wanted), 1 + wanted * len(products) // BLOCK_ENTRIES):
                yield products[part], products, inverse[part] / -inverse.diagonal()

    return top_of_blocks(blocks(), matrix.shape[1], width)


def _inverse_gram(columns: sparse.csc_array, ridge: float) -> Floats:
    gram = (columns.T @ columns).toarray(order="F")
    np.fill_diagonal(gram, gram.diagonal() * (1 + _DROPOUT) + ridge)
    return np.asarray(linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos").T)


def _groups(matrix: sparse.csr_array, weights: Floats) -> Iterator[tuple[Rows, int]]:
    """The products to solve together, and how many at the front of them take their coefficients from that solution."""
    active = np.unique(matrix.indices)
    if len(active) <= EXACT_PRODUCTS:
        yield active, len(active)
        return
    ties = cosines(matrix, weights, width=16)[active][:, active]
    ties = ties.maximum(ties.T).tocsr()
    for group in np.array_split(_related_order(ties), -(-len(active) // GROUP_PRODUCTS)):
        pull = ties[group].sum(axis=0)
        pull[group] = 0
        tied = np.flatnonzero(pull)
        yield active[np.concatenate([group, tied[np.argsort(-pull[tied], kind="stable")[:GROUP_PRODUCTS]]])], len(group)


def _related_order(ties: sparse.csr_array) -> Rows:
    """An order in which related products are close: a walk round the tree of the strongest ties."""
    count = ties.shape[0]
    # A weak tie from each product to the next joins the parts that nothing else does.
    joined = ties + 1e-9 * sparse.eye_array(count, k=1)
    tree = csgraph.minimum_spanning_tree(-joined)
    return np.asarray(csgraph.depth_first_order(tree, 0, directed=False, return_predecessors=False))
