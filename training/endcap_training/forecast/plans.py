"""Planned prices and promotions, by period."""

from pathlib import Path

import polars as pl

from endcap_services.errors import DataError
from endcap_services.predictors.forecast.periods import Calendar
from endcap_training.data.ids import rows_of
from endcap_training.data.reader import Reader
from endcap_training.forecast.catalogue import Catalogue
from endcap_training.forecast.catalogue_files import as_rows
from endcap_training.forecast.dates import period_of
from endcap_training.forecast.files import (
    PLANS,
    amount_of,
)

NO_PLANS = pl.DataFrame(
    schema={"period": pl.Int32, "item": pl.Int32, "shop": pl.Int32, "price": pl.Float32, "promotion": pl.Float32}
)


def total_plans(lines: pl.DataFrame, calendar: Calendar, periods: int) -> pl.DataFrame:
    """Each period's mean price and promotion, over its days. Days that no line covers have no promotion.

    `lines` has day, last_day, item and shop as rows, price and promotion. Only the first `periods` periods are kept.
    """
    bounds = pl.DataFrame(
        [(period, calendar.start(period), calendar.end(period)) for period in range(periods)],
        schema={"period": pl.Int32, "start": pl.Date, "end": pl.Date},
        orient="row",
    )
    first, last = (period_of(calendar, pl.col(day)).clip(-1, periods) for day in ("day", "last_day"))
    spread = lines.with_columns(period=pl.int_ranges(first, last + 1, dtype=pl.Int32)).explode("period")
    days = (pl.min_horizontal("last_day", "end") - pl.max_horizontal("day", "start")).dt.total_days() + 1
    length = (pl.col("end") - pl.col("start")).dt.total_days() + 1
    share, price = pl.col("share"), pl.col("price")
    return (
        spread.join(bounds, on="period")
        .with_columns(share=days / length)
        .group_by("period", "item", "shop")
        .agg(
            price=((price * share).sum() / (price.is_not_null() * share).sum()).round(6),
            promotion=pl.when(pl.col("promotion").count() > 0).then((pl.col("promotion") * share).sum().round(6)),
        )
        .cast(NO_PLANS.schema)
        .sort("period", "item", "shop")
    )


def read_plans(reader: Reader, path: Path, catalogue: Catalogue, calendar: Calendar, periods: int) -> pl.DataFrame:
    table = reader.read(path, PLANS)
    if not (table.has("price") or table.has("promotion")):
        raise DataError(f"{path} has neither prices nor promotions; name the column with --column price=NAME")
    for key, ids in (("item", catalogue.items), ("shop", catalogue.shops)):
        table.drop(pl.col(key).is_not_null() & pl.lit(rows_of(table.frame[key], ids) < 0), f"for an unknown {key}")
    day, last_day = pl.col("time").dt.date(), pl.coalesce("end", "time").dt.date()
    table.drop(last_day < day, "that end before they start")
    table.require_rows()
    lines = as_rows(table.frame, catalogue).select(
        "item", "shop", "price", day=day, last_day=last_day, promotion=amount_of("promotion")
    )
    plans = total_plans(lines.unique(), calendar, periods + calendar.horizons)
    if not plans["period"].is_between(1, periods - 1).any():
        raise DataError(f"{path} has no plans for past {calendar.unit}s, so their effect cannot be learned; add them")
    return plans
