"""Removes cancellations and returns, and the sales that they undo."""

import polars as pl

from endcap_training.bundles.receipts import tell_orders_apart
from endcap_training.data.table import Table

_UNDONE_STATUS = r"(?i)^(cancel+(ed|ation)?|void(ed)?|refund(ed)?|return(ed)?|failed|declined|rejected)$"
_CREDIT_NOTE = r"^[Cc][0-9]+$"
#: A guest's return is tied to a sale only by product, quantity and price, which is sound only shortly after it.
_GUEST_WINDOW = "1d"
_EXACT_ROUNDS = 3


def drop_cancelled(table: Table) -> None:
    table.drop(pl.col("status").str.contains(_UNDONE_STATUS), "marked as cancelled, refunded or failed")
    reversal = table.frame.select(_is_reversal(table.frame)).to_series()
    tell_orders_apart(table, reversal)
    undone = _undone_lines(table.frame, reversal)
    table.drop(pl.lit(reversal) | (pl.col("quantity") == 0), "cancellations, returns or write-offs")
    table.drop(pl.col("line").is_in(undone.implode()), "sales that were later cancelled in full")


def _is_reversal(lines: pl.DataFrame) -> pl.Expr:
    negative = ((pl.col("quantity") < 0) | (pl.col("price") < 0)).fill_null(False)
    # Where no sign shows them, a few orders numbered C123 among plain numbers are credit notes.
    orders = lines["order"].unique()
    numbered = orders.str.contains(r"^[0-9]+$").sum() > 0.75 * len(orders)
    if numbered and not (lines["quantity"] < 0).any():
        return negative | pl.col("order").str.contains(_CREDIT_NOTE)
    return negative


def _undone_lines(lines: pl.DataFrame, reversal: pl.Series) -> pl.Series:
    """The line numbers of sales whose whole quantity came back. A part return leaves the sale standing."""

    def by_order(rows: pl.DataFrame) -> pl.DataFrame:
        totals = rows.group_by("order", "item").agg(
            "line",
            pl.col("quantity").abs().fill_null(1).sum(),
            pl.col("price").abs().max(),
            pl.min("time", "customer"),
        )
        return totals.sort("time", "order", "item")

    returns = by_order(lines.filter(reversal))
    sales = by_order(lines.filter(~reversal, pl.col("item").is_in(returns["item"].implode()))).with_row_index("sale")
    returns = returns.join(
        sales.select("order", "item", "sale"), on=["order", "item"], how="left", maintain_order="left"
    )

    # The surest tie comes first. The exact one is repeated, for a buyer who cancels several orders that are alike.
    guest = pl.col("customer").is_null()
    for _ in range(_EXACT_ROUNDS):
        returns = _tie(returns, sales, ~guest, ["customer", "item", "quantity"])
    returns = _tie(returns, sales, ~guest, ["customer", "item"])
    returns = _tie(returns, sales, guest, ["item", "quantity", "price"], _GUEST_WINDOW)
    return sales.filter(_undone(returns, sales))["line"].explode().drop_nulls()


def _tie(
    returns: pl.DataFrame, sales: pl.DataFrame, whose: pl.Expr, keys: list[str], window: str | None = None
) -> pl.DataFrame:
    """Give each return that has no `sale` the latest one, no later than itself, that agrees on `keys` and stands."""
    standing = sales.filter(whose, ~_undone(returns, sales)).select(*keys, "time", found="sale").drop_nulls()
    untied = pl.col("sale").is_null() & whose & pl.col("time").is_not_null()
    tied = returns.filter(untied).join_asof(standing, on="time", by=keys, tolerance=window, check_sortedness=False)
    # A return of the whole quantity uses the sale up.
    sale = pl.when(pl.col("found").is_first_distinct() | ("quantity" not in keys)).then("found")
    return pl.concat([returns.filter(~untied), tied.with_columns(sale=sale).drop("found")]).sort(
        "time", "order", "item"
    )


def _undone(returns: pl.DataFrame, sales: pl.DataFrame) -> pl.Series:
    returned = returns.group_by("sale").agg(returned=pl.sum("quantity"))
    totals = sales.select("sale", "quantity").join(returned, on="sale", how="left", maintain_order="left")
    return (totals["returned"] >= totals["quantity"] - 1e-9).fill_null(False)
