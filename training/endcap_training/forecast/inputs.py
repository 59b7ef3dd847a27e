"""Reads a forecast's files into a History, and accounts for the sales that are left out."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.forecast.periods import Calendar, Unit
from endcap_services.predictors.ids import canonical_id
from endcap_training.data.reader import Reader
from endcap_training.data.table import Table
from endcap_training.forecast.catalogue_files import as_rows, read_catalogue
from endcap_training.forecast.dates import is_totalled, period_of, refuse_strays, whole_periods
from endcap_training.forecast.files import (
    SALES,
    Files,
    amount_of,
)
from endcap_training.forecast.history import History
from endcap_training.forecast.plans import NO_PLANS, read_plans
from endcap_training.forecast.totals import total_sales
from endcap_training.forecast.uploads import estimate_lines, late_shops

MIN_PERIODS = 3
#: More than any shop sells of one item, and far below where sums of squares overflow.
MAX_QUANTITY = 1e12
#: A shop's period is neither learned from nor scored on, if more than this share of its days is estimated.
MAX_ESTIMATED = 0.1


def read_history(
    reader: Reader, files: Files, unit: Unit, clip: float | None, through: date | None, closed: Collection[str] = ()
) -> History:
    """`closed` are the shops that the user says have closed."""
    table, closed = reader.read(files.sales, SALES), sorted(set(map(canonical_id, closed)))
    if strangers := set(closed) - set(table.frame["shop"].unique()):
        raise InvalidArgumentError("--closed-shop", f"{files.sales} has no shop {min(strangers)!r}")
    day, quantity = pl.col("time").dt.date(), pl.col("quantity")
    out_of_stock = ((amount_of("out_of_stock") > 0) | (amount_of("in_stock") <= 0)).fill_null(False)
    table.drop(quantity.abs() > MAX_QUANTITY, f"with a quantity past {MAX_QUANTITY:g}")
    reported = table.frame.select("shop", day=day).unique()
    if through:
        table.drop(day > through, "after --through")
    named = table.frame.select("shop", "item", "name", "category")
    # Rows of zeros may be padding, so they say nothing of when an item launched or of where the data ends.
    if (table.frame["quantity"] == 0).any():
        first_sale = pl.when(quantity != 0).then(day).min().over("item")
        table.drop((day < first_sale).fill_null(True), "with no units, before the item's first sale")
    if not (table.frame["quantity"] > 0).any():
        raise DataError(f"{files.sales} has no sales: no row has a quantity above zero")

    days = table.frame.select(day.filter((quantity != 0) | out_of_stock).unique().sort()).to_series().to_list()
    refuse_strays(table, days)
    calendar, periods = whole_periods(days, unit, through)
    if periods < MIN_PERIODS:
        raise DataError(f"too little history: {periods} whole {unit}s of sales, and a forecast needs {MIN_PERIODS}")
    catalogue, period = read_catalogue(reader, files, named, periods), period_of(calendar, day)
    late = late_shops(reported, days, table.notes, closed)
    unfinished = as_rows(table.frame.filter(period >= periods, quantity > 0), catalogue)
    table.drop(period < 0, f"in a first {unit} that is only partly there")
    table.drop(period >= periods, f"in an unfinished last {unit}")

    lines = as_rows(table.frame, catalogue).select(
        "item",
        "shop",
        "quantity",
        "price",
        day=day,
        period=period,
        promotion=amount_of("promotion"),
        out_of_stock=out_of_stock,
    )
    if lines.filter(quantity > 0)["period"].n_unique() < MIN_PERIODS:
        raise DataError(f"too little history: a forecast needs sales in {MIN_PERIODS} whole {unit}s")
    if not lines.select((quantity > 0).filter(pl.col("period") == periods - 1).any()).item():
        raise DataError(f"nothing was sold in the last whole {unit}, which starts on {calendar.start(periods - 1)}")
    plans = read_plans(reader, files.plans, catalogue, calendar, periods) if files.plans else NO_PLANS
    days_a_line = None if is_totalled(days, unit) else 7 if is_totalled(days, "week") else 1
    late_rows = {catalogue.shops.row(shop): last for shop, last in late.items()}
    if late:
        lines = _with_estimates(table, lines, late_rows, calendar)
    history = total_sales(
        lines, catalogue, calendar, days_a_line=days_a_line, clip=clip, plans=plans, unfinished=unfinished
    )
    estimated = np.zeros_like(history.shops["open"])
    for shop, last in late_rows.items():
        missing = lines.select("period", "day").unique().group_by("period").agg(share=(pl.col("day") > last).mean())
        estimated[missing.filter(pl.col("share") > MAX_ESTIMATED)["period"].to_numpy(), shop] = 1
    return replace(
        history,
        shops=history.shops | {"estimated": estimated},
        trading_now=np.union1d(history.trading_now, np.array(list(late_rows), np.int32)),
        closed=catalogue.shops.rows(closed).tolist(),
    )


def _with_estimates(table: Table, lines: pl.DataFrame, late: Mapping[int, date], calendar: Calendar) -> pl.DataFrame:
    estimates = estimate_lines(lines, late, calendar)
    latest = pl.col("quantity").filter(pl.col("period") == lines["period"].max()).clip(0).sum()
    if estimates.select(latest).item() > lines.select(latest).item():
        raise DataError(
            f"most of the last {calendar.unit}'s sales are missing, as {len(late):,} shops stop before the others. "
            f"Wait for their uploads, or train on what all have with --through {min(late.values())}. "
            "--closed-shop names one that has closed"
        )
    table.notes.append(
        f"{estimates['quantity'].sum():,.0f} units stand in for the missing sales, and those shops stay open; "
        "--closed-shop names one that has closed"
    )
    return pl.concat([lines, estimates])
