"""`endcap predict prices`."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from endcap_services.api.prices import Api
from endcap_training.batch import Task
from endcap_training.data.roles import NAME, TIME, Kind, Role

#: Only passed through, so a column of names must not be taken for it.
_ITEM = Role("item", Kind.ID, "item_id stock_code product_id sku id", required=False)


def _prices(api: Api, part: pl.DataFrame, columns: Mapping[str, str]) -> pl.DataFrame:
    """Order lines repeat their descriptions, so each is priced once for a month."""
    part = part.with_columns(month=pl.col("time").dt.date().dt.month_start())
    asked = part.select("name", "month").unique(maintain_order=True)
    prices, sources = np.empty((0, 3)), np.empty(0, str)
    if len(asked):
        prices, sources, *_ = api.predictor.predict(asked["name"].to_list(), asked["month"].to_list())
    money = pl.DataFrame(prices, ["low", "price", "high"], orient="row").cast(pl.Decimal(None, api.predictor.decimals))
    answers = asked.hstack(money).with_columns(source=sources)
    label = pl.col("given_item").alias("item_id") if "item" in columns else pl.col("name").alias("description")
    return part.join(answers, on=["name", "month"], nulls_equal=True, maintain_order="left").select(
        label, "price", "low", "high", "source"
    )


PRICES = Task("prices", (_ITEM, NAME, TIME.optional()), _prices, 20_000)
