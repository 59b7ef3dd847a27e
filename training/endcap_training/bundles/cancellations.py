"""Removes cancellations and returns, and the sales that they undo."""

import polars as pl

from endcap_training.data.table import Table

_UNDONE_STATUS = r"(?i)^(cancel+(ed|ation)?|void(ed)?|refund(ed)?|return(ed)?|failed|declined|rejected)$"
_CREDIT_NOTE = r"^[Cc][0-9]+$"
#: A guest's return is tied to a sale only by product, quantity and price, which is sound only shortly after it.
_GUEST_WINDOW = "1d"


def drop_cancelled(table: Table) -> None:
    table.drop(pl.col("status").str.contains(_UNDONE_STATUS), "marked as cancelled, refunded or failed")
    reversal = _is_reversal(table.frame)
    undone = _undone_lines(table.frame, reversal)
    table.drop(reversal | (pl.col("quantity") == 0), "cancellations, returns or write-offs")
    table.drop(pl.col("line").is_in(undone.implode()), "sales that were later cancelled in full")


def _is_reversal(lines: pl.DataFrame) -> pl.Expr:
    negative = ((pl.col("quantity") < 0) | (pl.col("price") < 0)).fill_null(False)
    # Where no sign shows them, a few orders numbered C123 among plain numbers are credit notes.
    orders = lines["order"].unique()
    numbered = orders.str.contains(r"^[0-9]+$").sum() > 0.75 * len(orders)
    if numbered and not (lines["quantity"] < 0).any():
        return negative | pl.col("order").str.contains(_CREDIT_NOTE)
    return negative


def _undone_lines(lines: pl.DataFrame, reversal: pl.Expr) -> pl.Series:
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

    # The surest tie comes first. Each finds the latest sale that is no later than the return.
    guest = pl.col("customer").is_null()
    for keys, whose, window in (
        (["customer", "item", "quantity"], ~guest, None),
        (["customer", "item"], ~guest, None),
        (["item", "quantity", "price"], guest, _GUEST_WINDOW),
    ):
        earlier = sales.filter(whose).select(*keys, "time", found="sale").drop_nulls()
        open_returns = pl.col("sale").is_null() & whose & pl.col("time").is_not_null()
        tied = returns.filter(open_returns).join_asof(
            earlier, on="time", by=keys, tolerance=window, check_sortedness=False
        )
        returns = pl.concat([returns.filter(~open_returns), tied.with_columns(sale="found").drop("found")])
        returns = returns.sort("time", "order", "item")

    returned = returns.group_by("sale").agg(returned=pl.sum("quantity"))
    undone = sales.join(returned, on="sale").filter(pl.col("returned") >= pl.col("quantity") - 1e-9)
    return undone["line"].explode().drop_nulls()
