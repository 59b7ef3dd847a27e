"""Runs a LightGBM model of small trees with NumPy, by QuickScorer's method (Lucchese and others, SIGIR 2015).

Every split of every tree is tested at once. A row that goes right at a split cannot reach the leaves to the left of
it, and its leaf is the leftmost that no split has ruled out. With no branch to mispredict, and no set-up on each call,
that takes a third to a half of LightGBM's own time, and gives the same scores to the last bit.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: A set of a tree's leaves is one bit each, with one bit to spare, in 32.
MAX_LEAVES = 31
#: Splits times rows that are tested at once, so that the work stays in the processor's cache.
_CELLS = 200_000
#: LightGBM's `decision_type` of a split on a number: whether a missing value has a side of its own, and which.
_MISSING_AS_ZERO, _MISSING_LEFT, _MISSING_RIGHT = (0, 2), 10, 8


class Trees:
    """Safe to call from many threads."""

    def __init__(self, text: str) -> None:
        """`text` is a model as LightGBM saves it, with one output and no categorical feature."""
        self.text = text
        blocks = (block.partition("\n\n")[0].splitlines()[1:] for block in text.split("\nTree=")[1:])
        trees = [dict(line.split("=") for line in lines) for lines in blocks]
        leaves = max(int(tree["num_leaves"]) for tree in trees)

        # (splits, trees, 1). The splits that pad a smaller tree rule nothing out.
        shape = (max(leaves - 1, 1), len(trees), 1)
        self._columns, kinds = np.zeros(shape[:2], np.intp), np.zeros(shape, np.intp)
        thresholds, self._left_leaves = np.zeros(shape), np.zeros(shape, np.uint32)
        values = np.zeros((len(trees), leaves))
        for number, tree in enumerate(trees):
            order, left_leaves = _layout(tree)
            splits = np.s_[: len(left_leaves), number]
            self._columns[splits] = tree["split_feature"].split()
            kinds[..., 0][splits] = tree["decision_type"].split()
            thresholds[..., 0][splits] = tree["threshold"].split()
            self._left_leaves[..., 0][splits] = left_leaves
            values[number, : len(order)] = np.array(tree["leaf_value"].split(), np.float64)[order]
        if not np.isin(kinds, (*_MISSING_AS_ZERO, _MISSING_LEFT, _MISSING_RIGHT)).all():
            raise ValueError("a tree splits on categories, or takes zero as missing")

        self._missing_right = np.where(np.isin(kinds, _MISSING_AS_ZERO), thresholds < 0, kinds == _MISSING_RIGHT)
        self._thresholds: dict[type, NDArray[Any]] = {np.float64: thresholds, np.float32: _rounded_down(thresholds)}
        self._values = values.ravel()
        self._before_first_leaf = np.arange(len(trees))[:, None] * leaves - 1
        self._step = max(_CELLS // self._columns.size, 32)

    def __call__(self, features: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
        """(rows, features) → (rows,) raw scores."""
        if len(features) <= 4 * self._step:
            return self._scores(features)
        starts = range(0, len(features), self._step)
        return np.concatenate([self._scores(features[start : start + self._step]) for start in starts])

    def _scores(self, features: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
        ruled_out = self._ruled_out(features)
        # Adding one flips every bit up to the lowest that is clear.
        values = self._values.take(np.bitwise_count(ruled_out ^ (ruled_out + 1)) + self._before_first_leaf)
        # Both add tree by tree. NumPy would sum a single column in another order, and round it otherwise.
        scores: NDArray[np.float64] = values.cumsum()[-1:] if len(features) == 1 else np.add.reduce(values)
        return scores

    def _ruled_out(self, features: NDArray[np.floating[Any]]) -> NDArray[np.uint32]:
        """(trees, rows) sets of leaves. It holds one large array at a time, so each reuses the last one's memory."""
        goes_right = features.T.take(self._columns, 0) > self._thresholds[features.dtype.type]
        if np.count_nonzero(missing := np.isnan(features)):
            goes_right |= missing.T.take(self._columns, 0) & self._missing_right
        by_split = goes_right.astype(np.uint32)
        by_split *= self._left_leaves
        return np.asarray(np.bitwise_or.reduce(by_split))


def _layout(tree: dict[str, str]) -> tuple[list[int], list[int]]:
    """The leaves from left to right and, for each split, the places in that order of those on its left, as bits."""
    if int(tree["num_leaves"]) > MAX_LEAVES:
        raise ValueError(f"a tree has more than {MAX_LEAVES} leaves")
    left, right = ([int(child) for child in tree[side].split()] for side in ("left_child", "right_child"))
    order: list[int] = []
    left_leaves = [0] * len(left)

    def leaves_under(node: int) -> int:
        if node < 0:
            order.append(~node)
            return 1 << (len(order) - 1)
        left_leaves[node] = leaves_under(left[node])
        return left_leaves[node] | leaves_under(right[node])

    leaves_under(0 if left else ~0)
    return order, left_leaves


def _rounded_down(thresholds: NDArray[np.float64]) -> NDArray[np.float32]:
    """A float32 is above one of these just when it is above the threshold itself."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
