"""`endcap predict forecast`."""

from collections.abc import Mapping

import polars as pl

from endcap_services.api.forecast import Api
from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.forecast.features import Segment
from endcap_services.predictors.forecast.predictor import Status, source_of
from endcap_services.predictors.ids import UNKNOWN
from endcap_training.batch import Task
from endcap_training.data.ids import rows_of
from endcap_training.data.roles import ITEM, SHOP, Kind, Role

ROW_ID = Role("id", Kind.ID, "id", required=False)
_SOURCES = [source_of(shop, item) for shop in (0, UNKNOWN) for item in (0, UNKNOWN)]


def _forecast(api: Api, part: pl.DataFrame, columns: Mapping[str, str], horizon: int = 1) -> pl.DataFrame:
    """With an ID column the answer is a Kaggle submission, which may have no other columns."""
    predictor = api.predictor
    if horizon not in predictor.periods:
        raise InvalidArgumentError("--horizon", f"must be from 1 to {len(predictor.periods)}, not {horizon}")
    start, end = predictor.periods[horizon]
    shops, items = rows_of(part["shop"], predictor.shops), rows_of(part["item"], predictor.items)
    answers = predictor.forecast(shops.to_numpy(), items.to_numpy(), horizon)
    column = {name: pl.Series(answers[name].copy()) for name in answers.dtype.names or ()}
    if "id" in columns:
        return part.select(ID="given_id", item_cnt_month=column["units"])
    return part.select(
        shop_id="given_shop",
        item_id="given_item",
        item_cnt_month=column["units"],
        lower=column["lower"],
        upper=column["upper"],
        segment=pl.Series([segment.name.lower() for segment in Segment]).gather(column["segment"]),
        status=pl.Series([status.name.lower() for status in Status]).gather(column["status"]),
        sale_probability=column["sale_probability"],
        source=pl.Series(_SOURCES).gather(2 * (shops == UNKNOWN).cast(int) + (items == UNKNOWN).cast(int)),
        period_start=pl.lit(start),
        period_end=pl.lit(end),
    )


FORECAST = Task("forecast", (ROW_ID, SHOP, ITEM), _forecast)
