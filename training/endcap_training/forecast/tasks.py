"""`endcap predict forecast`."""

from collections.abc import Iterator

import polars as pl

from endcap_services.api.forecast import Api
from endcap_training.batch import Task, chunks
from endcap_training.data.roles import ITEM, SHOP, Kind, Role
from endcap_training.data.table import Table

ROW_ID = Role("id", Kind.ID, "id", required=False)


def _forecast(api: Api, questions: Table) -> Iterator[pl.DataFrame]:
    for part in chunks(questions):
        units, sources = api.predictor.predict(part["shop"].to_list(), part["item"].to_list())
        if "id" in questions.columns:
            yield part.select(ID="given_id", item_cnt_month=units)
        else:
            yield part.select(shop_id="given_shop", item_id="given_item", item_cnt_month=units, source=sources)


FORECAST = Task("forecast", (ROW_ID, SHOP, ITEM), _forecast)
