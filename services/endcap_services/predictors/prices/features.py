"""What the products most like a description say about its price. Training and serving both call this."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

NEIGHBOURS = 20
#: Bounds the (descriptions, products) block of similarities that is held at once.
_BLOCK_CELLS = 4_000_000
#: For each way of comparing descriptions. Prices are logarithms, and all but the first are relative to the first.
FEATURES = (
    "regression",
    *("similarity_1", "similarity_2", "similarity_5"),
    *("price_1", "price_2", "price_3"),
    *("median_of_closest", "median_of_close"),
    *("spread_of_3", "spread_of_5"),
)


class Neighbours(NamedTuple):
    """Both (descriptions, NEIGHBOURS), the most similar first."""

    rows: NDArray[np.int64]
    similarities: NDArray[np.float32]


def nearest(vectors: Any, products: Any, own_rows: NDArray[np.int64] | None = None) -> Neighbours:
    """`vectors` is (descriptions, dimensions) and `products` is (dimensions, products), both sparse or both dense.

    In training, `own_rows` keeps each product from being its own neighbour.
    """
    step, parts = max(_BLOCK_CELLS // products.shape[1], 1), []
    for start in range(0, vectors.shape[0], step):
        block = (vectors if vectors.shape[0] <= step else vectors[start : start + step]) @ products
        block = block.toarray() if sparse.issparse(block) else block
        lines = np.arange(len(block))[:, None]
        if own_rows is not None:
            block[lines, own_rows[start : start + step, None]] = -1
        rows = np.argpartition(-block, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]
        rows = rows[lines, np.lexsort((rows, -block[lines, rows]))]
        parts.append((rows, block[lines, rows]))
    return Neighbours(*map(np.concatenate, zip(*parts, strict=True)))


def features_of(
    regressions: Sequence[NDArray[Any]], neighbours: Sequence[Neighbours], log_prices: NDArray[Any]
) -> NDArray[np.float64]:
    """(descriptions, views × FEATURES), from each view's regression estimate and neighbours.

    The first column is the mean of the regressions, which is the estimate that the trees correct.
    """
    base, columns = np.mean(regressions, axis=0), []
    for view, (regression, (rows, similarities)) in enumerate(zip(regressions, neighbours, strict=True)):
        prices = log_prices[rows] - base[:, None]
        columns += [
            regression - base if view else base,
            similarities[:, [0, 1, 4]],
            prices[:, :3],
            _weighted_medians(prices, similarities, powers=(6, 2)),
            prices[:, :3].std(axis=1),
            prices[:, :5].std(axis=1),
        ]
    return np.column_stack(columns).astype(np.float64)


def _weighted_medians(values: NDArray[Any], similarities: NDArray[Any], powers: Sequence[int]) -> NDArray[Any]:
    """(rows, powers). Each value weighs its similarity to that power."""
    lines, order = np.arange(len(values))[:, None], values.argsort(axis=1, kind="stable")
    weights = (similarities[lines, order].clip(1e-3)[:, :, None] ** np.array(powers)).cumsum(axis=1)
    return values[lines, order[lines, (weights < weights[:, -1:] / 2).sum(axis=1)]]  # type: ignore[no-any-return]
