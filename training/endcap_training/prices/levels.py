"""Separates each product's usual price from the shop's price level, which drifts over the months."""

import polars as pl


def split_prices(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Priced lines → (item, log_price at the latest level) and (month, level), each sorted by its first column.

    A level is a logarithm, and zero in the last month. It compares products with themselves, so a month that sells
    dearer products has no higher level for that. Medians throughout keep one sale or one promotion from moving it.
    """
    time = pl.col("time")
    month = (time.dt.year() * 12 + time.dt.month()).cast(pl.Int64)
    lines = lines.select("item", month=month.fill_null(month.max()).fill_null(0), log_price=pl.col("price").log())
    cells = lines.group_by("item", "month").agg(pl.median("log_price")).sort("item", "month")
    levels = _chain_levels(cells)
    usual = (pl.col("log_price") - pl.col("level")).median()
    return lines.join(levels, on="month").group_by("item").agg(usual).sort("item"), levels


def _chain_levels(cells: pl.DataFrame) -> pl.DataFrame:
    """Each month's level is how far its prices stand from the same products' earlier ones, each at its own level.

    Comparing with all earlier months, not only the last, also finds a rise that reaches a few products at a time.
    """
    months = cells["month"].unique().sort()
    levels: list[float] = []
    earlier = cells.clear().select("item", "log_price")
    for month in months:
        now = cells.filter(pl.col("month") == month).select("item", "log_price")
        both = now.join(earlier.group_by("item").agg(usual=pl.median("log_price")), on="item")
        level = both.select((pl.col("log_price") - pl.col("usual")).median()).item()
        levels.append(level if level is not None else levels[-1] if levels else 0.0)
        earlier = pl.concat([earlier, now.with_columns(pl.col("log_price") - levels[-1])])
    return pl.DataFrame({"month": months, "level": levels}).with_columns(pl.col("level") - pl.last("level"))
