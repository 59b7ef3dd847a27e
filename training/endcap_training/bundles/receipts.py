"""Tells apart the orders that share a number, as where each shop or till counts its own, or starts again each day."""

from datetime import timedelta

import polars as pl

from endcap_training.data.table import Table

#: Sales that are further apart were not rung up on one receipt.
MAX_PAUSE = timedelta(hours=6)
#: No id holds a control character.
_JOINT = "\x1f"


def tell_orders_apart(table: Table, reversals: pl.Series) -> None:
    """Gives each use of a number a name of its own. A number that is all one customer's is still one order.

    `reversals` marks the lines that undo a sale. They start no order, so a later refund finds the sale of its number.
    """
    lines = table.frame.select("line", "order", "shop", "till", "time", "customer", is_sale=~reversals)
    time, customer = pl.col("time"), pl.col("customer")
    places = pl.max_horizontal(pl.col("shop", "till").drop_nulls().n_unique())
    is_spread = (places > 1) | (time.sort().diff().max() > MAX_PAUSE)
    is_shared = (customer.n_unique() > 1) | customer.is_null().any()
    numbers = lines.filter("is_sale").group_by("order").agg(is_reused=is_spread & is_shared).filter("is_reused")
    if numbers.is_empty():
        return

    counter = ("order", "shop", "till")
    reused = lines.join(numbers, on="order", how="semi").sort(*counter, "time", ~pl.col("is_sale"))
    last_sale = pl.when("is_sale").then(time).forward_fill().shift()
    use = (pl.col("is_sale") & (time - last_sale > MAX_PAUSE)).fill_null(False).cum_sum().over(counter)
    names = reused.select("line", own=pl.concat_str(pl.col(counter).fill_null(""), use, separator=_JOINT))
    named = table.frame.join(names, on="line", how="left", maintain_order="left")
    table.frame = named.with_columns(order=pl.coalesce("own", "order")).drop("own")
    table.notes.append(
        f"{len(numbers):,} order numbers recur in another shop, till or day, and count as an order in each"
    )
