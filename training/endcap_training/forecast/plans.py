"""Planned prices and promotions, by period."""

import polars as pl

from endcap_services.predictors.forecast.periods import Calendar
from endcap_training.forecast.dates import period_of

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
