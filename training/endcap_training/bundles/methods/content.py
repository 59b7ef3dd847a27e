"""Methods that need no sales: what a product's name, price and code say of it."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.bundles.content import content_similarity
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.neighbours import BLOCK_ENTRIES, nearest, row_numbers, scale_rows, strongest, top_products
from endcap_training.bundles.products import Products

#: A word finds this many of the products that have it, the best sellers first, for each neighbour that is wanted.
_HOLDERS_PER_NEIGHBOUR = 3
_CODE_REACH = 20


def fit_content(baskets: Baskets, width: int, seed: int, *, sharpness: float) -> sparse.csr_array:
    """`sharpness` decides how far one close match outweighs several loose ones."""
    appeal = np.where(baskets.sold, baskets.popularity + 1e-9, 0)
    return alike(baskets.products, appeal, width).power(sharpness)


def alike(products: Products, appeal: Floats, width: int) -> sparse.csr_array:
    """Content similarity from every product to those whose `appeal` is above zero."""
    words, prices = products.words, products.prices
    holders = strongest(scale_rows(words.sign(), appeal).T.tocsr(), _HOLDERS_PER_NEIGHBOUR * width)
    table = top_products(words, holders.sign().multiply(words.T).tocsr(), width)
    meanings = products.meanings
    if meanings is not None:
        table = table + nearest(meanings * (appeal > 0)[:, None], width, seed=0)
    # The search passed over some holders of the common words, so its cosines are too low.
    rows = row_numbers(table)
    step = BLOCK_ENTRIES // 64
    for start in range(0, table.nnz, step):
        own, other = rows[start : start + step], table.indices[start : start + step]
        cosines = words[own].multiply(words[other]).sum(axis=1)
        if meanings is not None:
            cosines = (cosines + np.einsum("ij,ij->i", meanings[own], meanings[other]).clip(0)) / 2
        table.data[start : start + step] = content_similarity(cosines, prices[own], prices[other])
    return strongest(table, width)


def code_neighbours(sold: NDArray[np.bool_]) -> sparse.csr_array:
    """One over the distance in the sorted list of codes. Many shops number the products of a range together."""
    rows = np.flatnonzero(sold).astype(np.int32)
    steps = np.array([step for step in range(-_CODE_REACH, _CODE_REACH + 1) if step])
    others = np.arange(len(rows))[:, None] + steps
    own, step = np.nonzero((others >= 0) & (others < len(rows)))
    closeness = (1 / np.abs(steps[step])).astype(np.float32)
    return sparse.csr_array((closeness, (rows[own], rows[others[own, step]])), (len(sold), len(sold)))
