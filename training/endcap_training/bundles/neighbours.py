"""Each product's strongest neighbours, found in blocks so that memory and time grow in step with the catalogue.

Every table here is a sparse (products, products) matrix with a few entries a row and nothing on the diagonal.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.bundles.tables import Links

#: The most entries that one block of work may hold.
BLOCK_ENTRIES = 2_000_000
#: Vectors are compared with this many others: all of a small catalogue, or the nearest part of a large one.
SEARCH_POOL = 5000

#: (sums, their rows, their columns) → scores.
Rescale = Callable[[Floats, Rows, Rows], Floats]


def width_for(products: int) -> int:
    """How many neighbours a product keeps. A small catalogue can afford more."""
    return min(max(products - 1, 1), int(np.clip(1_000_000 // products, 48, 256)))


def row_numbers(table: sparse.csr_array) -> Rows:
    """The row of each stored entry."""
    return np.arange(table.shape[0], dtype=np.int32).repeat(np.diff(table.indptr))


def strongest(table: sparse.csr_array, width: int) -> sparse.csr_array:
    """The `width` entries of each row that are furthest from zero. Of equals, those stored first are kept."""
    rows, strength = row_numbers(table), np.abs(table.data, dtype=np.float32)
    keep = strength > 0
    if np.diff(table.indptr).max(initial=0) > width:
        # Positive floats sort as their bits do, so one sort of integers orders every row.
        keys = rows.astype(np.int64) << 32 | strength.view(np.int32)
        ordered = np.sort(keys)
        cuts = ordered[np.clip(table.indptr[1:] - width, table.indptr[:-1], None).clip(max=len(keys) - 1)][rows]
        above, tied = keys > cuts, np.flatnonzero(keys == cuts)
        room = width - np.bincount(rows[above], minlength=table.shape[0])
        tied_rows = rows[tied]
        above[tied[np.arange(len(tied)) - tied_rows.searchsorted(tied_rows) < room[tied_rows]]] = True
        keep &= above
    offsets = np.concatenate([[0], np.bincount(rows[keep], minlength=table.shape[0]).cumsum()]).astype(np.int32)
    kept = sparse.csr_array((table.data[keep].astype(np.float32), table.indices[keep], offsets), table.shape)
    kept.sort_indices()
    return kept


def top_products(
    left: sparse.csr_array, right: sparse.csr_array, width: int, rescale: Rescale | None = None, *, own: bool = False
) -> sparse.csr_array:
    """The strongest entries of `left @ right`, which is never held whole. `own` keeps the diagonal."""
    reach = sparse.csr_array((np.ones(left.nnz), left.indices, left.indptr), left.shape) @ np.diff(right.indptr)
    blocks = np.minimum(reach, right.shape[1]).cumsum() // BLOCK_ENTRIES
    parts = []
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(blocks)) + 1, left.shape[0]]):
        block = left[start:stop] @ right
        rows = row_numbers(block) + start
        if rescale:
            block.data = rescale(block.data, rows, block.indices)
        if not own:
            block.data[rows == block.indices] = 0
        parts.append(strongest(block, width))
    return sparse.vstack(parts, format="csr")


def top_of_blocks(blocks: Iterable[tuple[Rows, Rows, Floats]], products: int, width: int) -> sparse.csr_array:
    """One table from dense blocks of (rows, columns, scores). No row is in two blocks."""
    found = [(np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int32))]
    for rows, columns, scores in blocks:
        scores[rows[:, None] == columns] = 0
        count = min(width, len(columns))
        best = np.argpartition(np.abs(scores), -count, axis=1)[:, -count:]
        values = np.take_along_axis(scores, best, axis=1).astype(np.float32)
        found.append((values.ravel(), rows.astype(np.int32).repeat(count), columns.astype(np.int32)[best].ravel()))
    values, all_rows, all_columns = (np.concatenate(parts) for parts in zip(*found, strict=True))
    table = sparse.csr_array((values, (all_rows, all_columns)), (products, products))
    table.eliminate_zeros()
    return table


def nearest(vectors: Floats, width: int, seed: int) -> sparse.csr_array:
    """The highest positive dot products among (products, dimensions) vectors. A zero vector has no neighbours."""
    blocks = (
        (part, pool, np.maximum(vectors[part] @ vectors[pool].T, 0))
        for rows, pool in _search_pools(vectors, seed)
        for part in np.array_split(rows, 1 + len(rows) * len(pool) // BLOCK_ENTRIES)
    )
    return top_of_blocks(blocks, len(vectors), width)


def _search_pools(vectors: Floats, seed: int) -> Iterable[tuple[Rows, Rows]]:
    """Groups of products that point the same way, each with the products to compare it with."""
    lengths = np.linalg.norm(vectors, axis=1)
    active = np.flatnonzero(lengths)
    if len(active) <= SEARCH_POOL:
        yield from [(active, active)] if len(active) else []
        return
    directions = vectors[active] / lengths[active, None]
    centres = directions[np.random.default_rng(seed).choice(len(active), int(len(active) ** 0.5), replace=False)]
    for _ in range(5):
        cluster = np.concatenate([(part @ centres.T).argmax(axis=1) for part in np.array_split(directions, 16)])
        members = sparse.csr_array((np.ones(len(active), np.float32), (cluster, np.arange(len(active)))))
        centres = members @ directions
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + 1e-9
    for number in np.unique(cluster):
        closeness = directions @ centres[number]
        yield active[cluster == number], active[np.sort(np.argpartition(closeness, -SEARCH_POOL)[-SEARCH_POOL:])]


def no_neighbours(products: int) -> sparse.csr_array:
    return sparse.csr_array((products, products), dtype=np.float32)


def scale_rows(table: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    data = (table.data * factors[row_numbers(table)]).astype(np.float32)
    return sparse.csr_array((data, table.indices, table.indptr), table.shape)


def as_links(table: sparse.csr_array) -> Links:
    """The table with rows of one width, each in the order of its columns."""
    counts = np.diff(table.indptr)
    filled = np.arange(max(counts.max(), 1)) < counts[:, None]
    rows = np.arange(len(counts), dtype=np.int32)[:, None].repeat(filled.shape[1], axis=1)
    weights = np.zeros(filled.shape, np.float32)
    rows[filled], weights[filled] = table.indices, table.data
    return Links(rows, weights)


def values_at(table: sparse.csr_array, columns: Rows) -> Floats:
    """`columns` is (products, width): for each row of the table, the entries to read."""
    if not columns.size:
        return np.zeros(columns.shape, np.float32)
    rows = np.arange(len(columns), dtype=np.int32).repeat(columns.shape[1])
    return np.asarray(table[rows, columns.ravel()], np.float32).reshape(columns.shape)
