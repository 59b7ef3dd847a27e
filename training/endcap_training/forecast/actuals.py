"""Reads later sales, and scores the forecasts that were served for their periods."""

from datetime import date
from pathlib import Path

import polars as pl

from endcap.v1.feedback_pb2 import ScoreForecastResponse
from endcap_services.errors import DataError
from endcap_services.impact.forecast_error import score_forecast, served_forecasts
from endcap_services.registry.registry import Registry
from endcap_training.data.reader import Reader
from endcap_training.forecast.dates import refuse_strays, whole_periods
from endcap_training.forecast.files import UNITS_SOLD
from endcap_training.forecast.uploads import late_shops


def score_sales(registry: Registry, reader: Reader, path: Path, version: str = "") -> list[ScoreForecastResponse]:
    """A score for each period that the file covers in full, by the last served version that forecast it."""
    table = reader.read(path, UNITS_SOLD)
    reader.check_column_choices()
    sales = table.frame.with_columns(day=pl.col("time").dt.date())
    days = sales["day"].unique().sort().to_list()
    refuse_strays(table, days)
    late = late_shops(sales.select("shop", "day").unique(), days, table.notes)
    if late:
        table.notes.append("those shops are not scored in the periods that they lack part of")
    scores: dict[str, ScoreForecastResponse] = {}
    for api in served_forecasts(registry, version):
        calendar, periods = whole_periods(days, api.predictor.calendar.unit)
        whole = {str(calendar.start(period)) for period in range(periods)}
        for horizon, (start, end) in api.predictor.periods.items():
            if start in whole and start not in scores:
                within = sales.filter(pl.col("day").is_between(date.fromisoformat(start), date.fromisoformat(end)))
                last_day = max((day for day in days if str(day) <= end), default=days[0])
                within = within.filter(~pl.col("shop").is_in([shop for shop in late if late[shop] < last_day]))
                columns = within["shop"].to_list(), within["item"].to_list(), within["quantity"].to_numpy()
                scores[start] = score_forecast(api, horizon, *columns)
    if not scores:
        raise DataError(f"{path} runs from {days[0]} to {days[-1]}, and so covers no whole period that was forecast")
    return [scores[start] for start in sorted(scores)]
