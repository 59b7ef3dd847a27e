"""Association rules by Apriori (Agrawal and Srikant, 1994), with each level counted by one sparse product."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.bundles.tables import DEPTH
from endcap_services.predictors.ragged import Ragged
from endcap_training.bundles.baskets import Baskets, bulk_size
from endcap_training.bundles.methods.counting import PRIOR_ORDERS
from endcap_training.bundles.neighbours import BLOCK_ENTRIES, row_numbers, strongest

#: Support is raised for a level that would have more sets than this, or whose sets are in more orders than this in all.
MAX_SETS = 200_000
_MAX_OCCURRENCES = 10_000_000


@dataclass(frozen=True)
class RuleSet:
    #: (rules, longest antecedent), rarest product first, and filled out with that product.
    antecedents: Rows
    consequents: Rows
    #: (rules,) the orders that hold the antecedent, those that also hold the consequent, and the consequent's own.
    antecedent_orders: Rows
    orders: Rows
    consequent_orders: Rows
    total_orders: int
    #: The support that was applied, in orders, which is above the one asked for where there were too many sets.
    min_orders: int

    @property
    def support(self) -> Floats:
        return self.orders / self.total_orders

    @property
    def confidence(self) -> Floats:
        return self.orders / self.antecedent_orders

    @property
    def lift(self) -> Floats:
        return self.confidence / (self.consequent_orders / self.total_orders)

    def pair_table(self, products: int, width: int) -> sparse.csr_array:
        """The useful rules that require one product, as a table of neighbours."""
        single = self._useful() & (self.antecedents == self.antecedents[:, :1]).all(axis=1)
        pairs = (self.antecedents[single, 0].astype(np.int32), self.consequents[single].astype(np.int32))
        return strongest(sparse.csr_array((self._cautious()[single], pairs), (products, products)), width)

    def pack(self, products: int) -> dict[str, NDArray[Any]]:
        """The arrays of the predictor's `Rules`: for each product, its best rules of one product and of several."""
        several = (self.antecedents != self.antecedents[:, :1]).any(axis=1)
        rules = pl.DataFrame({"owner": self.antecedents[:, 0], "several": several, "score": self._cautious()})
        rules = rules.with_row_index().filter(self._useful()).sort("owner", -pl.col("score"), "index")
        rules = rules.filter(pl.int_range(pl.len()).over("owner", "several") < DEPTH)
        kept = np.column_stack([self.consequents, self.antecedents])[rules["index"].to_numpy()].astype(np.int32)
        offsets = kept[:, 1].searchsorted(np.arange(products + 1))
        return {**Ragged.pack("rules", offsets, kept), "rules_confidence": rules["score"].to_numpy()}

    def _useful(self) -> NDArray[np.bool_]:
        return self.lift >= 1

    def _cautious(self) -> Floats:
        """Confidence, held back where the antecedent is rare."""
        return (self.orders / (self.antecedent_orders + PRIOR_ORDERS)).astype(np.float32)


def shop_rules(baskets: Baskets, *, min_orders: int, max_length: int) -> RuleSet:
    """The rules of a shop's ordinary orders. One bulk order of 500 products would add 20 million triples."""
    return mine_rules(baskets.matrix[baskets.sizes <= bulk_size(baskets.sizes)], min_orders, max_length)


def no_rules(products: int) -> dict[str, NDArray[Any]]:
    return mine_rules(sparse.csr_array((1, products), dtype=np.float32), 1, 2).pack(products)


def mine_rules(matrix: sparse.csr_array, min_orders: int, max_length: int) -> RuleSet:
    """Every rule with one consequent, from the sets of up to `max_length` products that `min_orders` rows hold."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    # Products are renumbered rarest first. A set grows only by a later product, so it is found once, from few orders.
    products = np.flatnonzero(counts >= min_orders)
    products = products[np.argsort(counts[products], kind="stable")]
    matrix = matrix[:, products]
    holders = single_holders = matrix.T.tocsr()
    levels: list[tuple[Rows, Rows]] = [(np.arange(len(products))[:, None], counts[products])]
    for length in range(2, max_length + 1):
        sets = levels[-1][0]
        parents, added, orders, min_orders = _extend(sets, holders, matrix, min_orders)
        levels.append((np.column_stack([sets[parents], added]), orders))
        if length < max_length:
            holders = _intersect(holders, parents, single_holders, added)

    # A level may have raised the support, and the rules must be complete at the one that is reported.
    levels = [(sets[orders >= min_orders], orders[orders >= min_orders]) for sets, orders in levels]
    rules = []
    for (subsets, subset_orders), (sets, orders) in pairwise(levels):
        known = pl.DataFrame(subsets, orient="row").with_columns(orders=subset_orders)
        for position in range(sets.shape[1]):
            rest = np.delete(sets, position, axis=1)
            asked = pl.DataFrame(rest, orient="row")
            rest_orders = asked.join(known, on=asked.columns, how="left", maintain_order="left")["orders"].to_numpy()
            filled = np.column_stack([rest, *[rest[:, 0]] * (max_length - sets.shape[1])])
            rules.append((products[filled], products[sets[:, position]], rest_orders, orders))
    antecedents, consequents, antecedent_orders, orders = (np.concatenate(parts) for parts in zip(*rules, strict=True))
    return RuleSet(
        antecedents, consequents, antecedent_orders, orders, counts[consequents], matrix.shape[0], min_orders
    )


def _extend(
    sets: Rows, holders: sparse.csr_array, matrix: sparse.csr_array, min_orders: int
) -> tuple[Rows, Rows, Rows, int]:
    """The frequent sets that are one product longer, as (row of `sets`, added product, orders), and their support."""
    found = np.empty((3, 0), np.int64)
    for block in _blocks(holders @ np.diff(matrix.indptr)):
        together = holders[block] @ matrix
        parents = block[row_numbers(together)]
        frequent = (together.data >= min_orders) & (together.indices > sets[parents, -1])
        new = [parents[frequent], together.indices[frequent], together.data[frequent].astype(np.int64)]
        found = np.concatenate([found, new], axis=1)
        if found.shape[1] > MAX_SETS or found[2].sum() > _MAX_OCCURRENCES:
            best = np.sort(found[2])[::-1]
            min_orders = int(best[min(MAX_SETS, int((best.cumsum() <= _MAX_OCCURRENCES).sum()))]) + 1
            found = found[:, found[2] >= min_orders]
    return found[0], found[1], found[2], min_orders


def _intersect(left: sparse.csr_array, left_rows: Rows, right: sparse.csr_array, right_rows: Rows) -> sparse.csr_array:
    """For each pair of rows, the orders in both."""
    blocks = _blocks(np.diff(left.indptr)[left_rows] + np.diff(right.indptr)[right_rows])
    return sparse.vstack([left[left_rows[rows]].multiply(right[right_rows[rows]]) for rows in blocks], format="csr")


def _blocks(costs: Floats) -> list[Rows]:
    return np.split(np.arange(len(costs)), np.flatnonzero(np.diff(costs.cumsum(dtype=float) // BLOCK_ENTRIES)) + 1)
