"""A shop's order lines → the lines that are real sales of real products."""

from collections.abc import Collection, Sequence
from pathlib import Path

import polars as pl

from endcap_training.bundles.cancellations import drop_cancelled
from endcap_training.bundles.charges import find_charges
from endcap_training.bundles.spellings import merge_spellings
from endcap_training.data.reader import Reader
from endcap_training.data.roles import (
    CATEGORY,
    CUSTOMER,
    ITEM,
    NAME,
    ORDER,
    PRICE,
    QUANTITY,
    SHOP,
    TILL,
    TIME,
    Kind,
    Role,
)
from endcap_training.data.table import Table

STATUS = Role("status", Kind.TEXT, "order_status financial_status line_status status")
_OPTIONAL = (TIME, CUSTOMER, NAME, CATEGORY, QUANTITY, PRICE, STATUS, SHOP, TILL)
ROLES = (ORDER, ITEM, *(role.optional() for role in _OPTIONAL))
#: For learning prices, which a price list with no orders can teach too.
PRICED_ROLES = (ITEM, NAME, PRICE, *(role.optional() for role in ROLES if role.name not in ("item", "name", "price")))
COLUMNS = ("order", "item", "time", "customer", "name", "category", "quantity", "price")

#: An order of more products is a stock transfer or a placeholder number, and its pairs would swamp all the others.
MAX_ORDER_PRODUCTS = 2000
_NAMED_CHARGES = 20


def read_transactions(
    reader: Reader,
    path: Path,
    catalog: Table | None = None,
    keep: Collection[str] = (),
    exclude: Collection[str] = (),
    roles: Sequence[Role] = ROLES,
) -> pl.DataFrame:
    """The sales as COLUMNS, oldest order first, and in an order that does not depend on the file's.

    `catalog` is from `read_catalog`. Its spelling of a code wins, and what is no product is dropped from it too.
    `keep` and `exclude` are item ids that overrule the rules for fees, either way. `roles` are ROLES, with others
    required; if ORDER is not, a line without one is an order by itself.
    """
    table = reader.read(path, roles)
    if table.frame["order"].has_nulls():
        numbers = pl.format("line {}", pl.int_range(pl.len()))
        table.frame = table.frame.sort(pl.exclude("line")).with_columns(pl.col("order").fill_null(numbers))
    table.frame = merge_spellings(table.frame, catalog.frame if catalog else None)
    drop_cancelled(table)
    if (table.frame["price"] > 0).any():
        table.drop(pl.col("price") == 0, "free of charge")
    charges = find_charges(table.frame, catalog.frame if catalog else None)
    for source in filter(None, (table, catalog)):
        source.drop(_is_one_of(exclude), "excluded by --exclude-item")
        _drop_charges(source, pl.col("item").is_in(charges.implode()) & ~_is_one_of(keep))
    table.drop(
        pl.col("item").n_unique().over("order") > MAX_ORDER_PRODUCTS,
        f"in orders of over {MAX_ORDER_PRODUCTS:,} products",
    )
    table.require_rows()
    # Length before text puts order 9 before order 10, where there are no times to go by.
    return table.frame.select(COLUMNS).sort(
        pl.col("time").min().over("order"), pl.col("order").str.len_bytes(), *COLUMNS
    )


def _drop_charges(table: Table, is_charge: pl.Expr) -> None:
    """The reason names the commonest, so that a product that was taken for a charge is noticed."""
    items = table.frame.filter(is_charge).group_by("item").len().sort("len", "item", descending=[True, False])["item"]
    named = ", ".join(items.head(_NAMED_CHARGES)) + (", …" if len(items) > _NAMED_CHARGES else "")
    table.drop(is_charge, f"fees, postage, vouchers or adjustments: {named}")


def _is_one_of(item_ids: Collection[str]) -> pl.Expr:
    return pl.col("item").str.to_lowercase().is_in([item_id.strip().lower() for item_id in item_ids])
