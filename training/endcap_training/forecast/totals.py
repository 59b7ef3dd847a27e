"""Sales lines → a History."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from endcap_services.predictors.forecast.periods import Calendar
from endcap_services.predictors.forecast.snapshot import Columns
from endcap_training.forecast.catalogue import Catalogue
from endcap_training.forecast.demand import fill_stockouts, trim_outliers
from endcap_training.forecast.history import History


def total_sales(
    lines: pl.DataFrame,
    catalogue: Catalogue,
    calendar: Calendar,
    *,
    days_a_line: int | None,
    clip: float | None,
    plans: pl.DataFrame,
    unfinished: pl.DataFrame,
) -> History:
    """`lines` has period, day, item and shop as rows, quantity, price, promotion and out_of_stock.

    `days_a_line` is how many days a line stands for, or None if it stands for its whole period.
    """
    daily = days_a_line is not None
    periods: int = lines.select(pl.max("period")).item() + 1
    starts = pl.Series([calendar.start(period) for period in range(periods + 1)])
    days = starts.diff().dt.total_days()[1:].to_numpy()
    period, quantity = pl.col("period"), pl.col("quantity")
    elapsed = (pl.col("day") - pl.lit(starts).gather(period)).dt.total_days() / pl.lit(pl.Series(days)).gather(period)
    lines = lines.with_columns(elapsed=elapsed) if daily else lines
    table = _cells(lines, days, days_a_line)

    item, shop = table["item"].to_numpy(), table["shop"].to_numpy()
    keys, pair = np.unique(item.astype(np.int64) * len(catalogue.shops) + shop, return_inverse=True)
    cells = {name: table[name].cast(pl.Float32).to_numpy() for name in table.columns[3:] if name != "traded"}
    cells |= {"period": table["period"].cast(pl.Int16).to_numpy(), "pair": pair.astype(np.int32)}
    units = trim_outliers(cells["period"], item, cells["sold"].clip(0))
    if (cells["available"] < 1).any():
        units = fill_stockouts(cells["period"], pair, units, cells["available"])
    cells |= {"sold": cells["sold"].clip(0, clip), "uncapped": units, "units": units.clip(0, clip)}
    table = table.with_columns(**{name: cells[name] for name in ("sold", "uncapped", "units")})

    def by_period(frame: pl.DataFrame, key: str, size: int, empty: float = 0, **measures: pl.Expr) -> Columns:
        groups = frame.group_by("period", key).agg(**measures)
        columns = {name: np.full((periods, size), empty, np.float32) for name in measures}
        for name, values in columns.items():
            values[groups["period"].to_numpy(), groups[key].to_numpy()] = groups[name].cast(pl.Float32).to_numpy()
        return columns

    def summed(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).sum()

    size, sales = len(catalogue.items), lines.filter(quantity > 0)
    items = by_period(
        table,
        "item",
        size,
        listed=pl.len() > 0,
        units=summed("units"),
        sold=summed("sold"),
        uncapped=summed("uncapped"),
        selling_shops=(pl.col("units") > 0).sum(),
        best_shop=pl.max("uncapped"),
    )
    shops = by_period(table, "shop", len(catalogue.shops), open=pl.col("traded").any())
    if "price" in cells:
        items |= by_period(table, "item", size, np.nan, price=pl.median("price"))
    if daily:
        items |= by_period(table, "item", size, late=summed("late"))
        items |= by_period(sales, "item", size, np.nan, first_day=pl.min("elapsed"))
        shops |= by_period(sales, "shop", len(catalogue.shops), days=pl.n_unique("day"))
        shops["days"] /= days[:, None]
    pair_items, pair_shops = (rows.astype(np.int32) for rows in np.divmod(keys, len(catalogue.shops)))
    now = (unfinished[key].unique().sort().to_numpy() for key in ("item", "shop"))
    return History(catalogue, calendar, clip, pair_items, pair_shops, cells, items, shops, plans, *now)


def _cells(lines: pl.DataFrame, days: NDArray[Any], days_a_line: int | None) -> pl.DataFrame:
    """One row a cell, in order: period, item, shop and the measures that the lines allow."""
    quantity, out = pl.col("quantity"), pl.col("out_of_stock")
    # Rounding hides the last bits of a sum, which depend on the order of the lines.
    measures = {"sold": quantity.sum().round(6), "traded": (quantity != 0).any(), "available": out.any()}
    if days_a_line:
        measures["late"] = (quantity * (pl.col("elapsed") >= 2 / 3)).sum().round(6).clip(0)
        measures["available"] = pl.col("day").filter(out).n_unique() if lines["out_of_stock"].any() else out.any()
    if lines["price"].is_not_null().any():
        measures["price"] = pl.when((quantity > 0) & (pl.col("price") > 0)).then("price").median()
    if lines["promotion"].is_not_null().any():
        measures["promotion"] = pl.col("promotion").fill_null(0).mean().round(6)
    table = lines.group_by("period", "item", "shop").agg(**measures).sort("period", "item", "shop")
    length = pl.lit(pl.Series(days)).gather(pl.col("period")) / days_a_line if days_a_line else 1
    return table.with_columns(available=(1 - pl.col("available").cast(pl.Float32) / length).clip(0))
