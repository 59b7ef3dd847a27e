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
    prices, sources = np.empty((0, 3)), np.empty(0, str)
    if len(part):
        prices, sources, *_ = api.predictor.predict(part["name"].to_list(), part["time"].dt.date().to_list())
    money = pl.DataFrame(prices, ["low", "price", "high"], orient="row").cast(pl.Decimal(None, api.predictor.decimals))
    label = part["given_item"].alias("item_id") if "item" in columns else part["name"].alias("description")
    return money.select(label, "price", "low", "high", source=sources)


PRICES = Task("prices", (_ITEM, NAME, TIME.optional()), _prices, 5_000)
