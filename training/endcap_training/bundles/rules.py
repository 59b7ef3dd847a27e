"""A shop's association rules as a table, for people who want to read them."""

import math
from pathlib import Path

import polars as pl

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_training.bundles.baskets import Baskets, bulk_size
from endcap_training.bundles.methods.apriori import shop_rules
from endcap_training.bundles.products import Products, describe_products
from endcap_training.bundles.transactions import read_transactions
from endcap_training.data.ids import index_of
from endcap_training.data.reader import Reader


def association_rules(
    transactions: Path | str, *, min_support: float = 0.01, max_length: int = 3, reader: Reader | None = None
) -> pl.DataFrame:
    """antecedent (a list of item ids), consequent, support, confidence and lift, the highest lift first.

    The file is cleaned as for training, and bulk orders are left out. `max_length` counts both sides of a rule.
    """
    if not 0 < min_support <= 1:
        raise InvalidArgumentError("min_support", "must be above 0 and at most 1")
    if max_length < 2:
        raise InvalidArgumentError("max_length", "must be at least 2")
    lines = read_transactions(reader or Reader(), Path(transactions))
    baskets = Baskets.of(lines, Products.of(describe_products(lines)), index_of())
    min_orders = max(1, math.ceil(min_support * (baskets.sizes <= bulk_size(baskets.sizes)).sum() - 1e-9))
    rules = shop_rules(baskets, min_orders=min_orders, max_length=max_length)
    if rules.min_orders > min_orders:
        raise DataError(f"there are too many rules; raise min_support to {rules.min_orders / rules.total_orders:.2g}")
    ids = baskets.products.ids
    table = pl.DataFrame(
        {
            "antecedent": pl.Series(
                [sorted(set(ids.at(rows))) for rows in rules.antecedents], dtype=pl.List(pl.String)
            ),
            "consequent": pl.Series(ids.at(rules.consequents), dtype=pl.String),
            "support": rules.support,
            "confidence": rules.confidence,
            "lift": rules.lift,
        }
    )
    return table.sort("lift", "support", descending=True, maintain_order=True)
