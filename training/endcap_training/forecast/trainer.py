"""Trains a LightGBM forecast on lags of monthly sales."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from numpy.typing import NDArray

from endcap_services.errors import DataError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.forecast import ForecastPredictor
from endcap_services.predictors.manifest import Score
from endcap_training.boosting import repeatable
from endcap_training.data.ids import index_of, rows_of
from endcap_training.data.reader import Reader
from endcap_training.data.roles import ITEM, QUANTITY, SHOP, TIME
from endcap_training.trainer import Split, Trainer

MIN_MONTHS = 3
FEATURES = [f"{level}_lag_{lag}" for level in ("pair", "item", "shop") for lag in (1, 2, 3)] + ["item_age"]


@dataclass(kw_only=True)
class ForecastTrainer(Trainer[pl.DataFrame, ForecastPredictor]):
    """Its data has shop, item, units, and `month` counted from the year 0."""

    family = "forecast"

    sales: Path
    items: Path | None = None
    shops: Path | None = None
    categories: Path | None = None
    clip: float | None = None

    def read(self, reader: Reader) -> pl.DataFrame:
        table = reader.read(self.sales, (TIME, SHOP, ITEM, QUANTITY))
        day, month = pl.col("time").dt.date(), pl.col("time").dt.year() * 12 + pl.col("time").dt.month() - 1
        unfinished = (day.dt.day() > 1).any() & (day.max() < day.max().dt.month_end())
        table.drop(unfinished & (month == month.max()), "in an unfinished last month")
        totals = table.frame.group_by("shop", "item", month=month).agg(units=pl.sum("quantity").clip(0, self.clip))
        return totals.sort("month", "shop", "item")

    def period(self, data: pl.DataFrame) -> tuple[date, date]:
        last = _first_day(data["month"][-1])
        return _first_day(data["month"][0]), last.replace(day=monthrange(last.year, last.month)[1])

    def split(self, data: pl.DataFrame) -> Split[pl.DataFrame]:
        if (months := data["month"].n_unique()) < MIN_MONTHS:
            raise DataError(f"too little history: {months} whole months of sales, and a forecast needs {MIN_MONTHS}")
        last = pl.col("month") == data["month"][-1]
        return Split(data.filter(~last), data.filter(last), f"{_first_day(data['month'][-1]):%B %Y}")

    def fit(self, data: pl.DataFrame) -> Artifact:
        shops, items = index_of(data["shop"]), index_of(data["item"])
        month = (data["month"] - data["month"][0]).to_numpy()
        sold = np.zeros((month[-1] + 1, len(shops), len(items) + 1), np.float32)  # The last item is one never sold.
        sold[month, rows_of(data["shop"], shops), rows_of(data["item"], items)] = data["units"]
        features, targets = [], []
        for now in range(max(1, len(sold) - 12), len(sold)):
            trading = np.outer(sold[now].any(axis=1), sold[now].any(axis=0))
            features.append(_features(sold[:now])[trading])
            targets.append(sold[now][trading])
        examples = lightgbm.Dataset(np.concatenate(features), np.concatenate(targets), feature_name=FEATURES)
        booster = lightgbm.train({"objective": "l2", **repeatable(self.seed)}, examples, 60)
        units = np.asarray(booster.predict(_features(sold).reshape(-1, len(FEATURES)))).reshape(sold.shape[1:])
        grid = np.vstack([units, units.mean(axis=0)]).clip(0, self.clip).astype(np.float32)
        meta = {"period_start": str(_first_day(data["month"][-1] + 1)), "features": FEATURES}
        return Artifact({"shop_ids": shops.array, "item_ids": items.array, "units": grid}, meta=meta)

    def evaluate(self, predictor: ForecastPredictor, split: Split[pl.DataFrame]) -> list[Score]:
        truth, pair = split.held_out, ["shop", "item"]
        before = split.past.filter(pl.col("month") == pl.max("month")).select(*pair, naive="units")
        grid = truth.select("shop").unique().join(truth.select("item").unique(), how="cross").sort(pair)
        grid = grid.join(truth, pair, "left").join(before, pair, "left").fill_null(0).sort(pair)
        forecast = predictor.predict(grid["shop"].to_list(), grid["item"].to_list()).units
        model, naive = (
            float(np.sqrt(np.mean((grid["units"].to_numpy() - x) ** 2))) for x in (forecast, grid["naive"].to_numpy())
        )
        return [Score("RMSE", model, "last month", naive, higher_is_better=False)]


def _features(past: NDArray[np.float32]) -> NDArray[np.float32]:
    """(months, shops, items) → (shops, items, features) for the month that follows."""
    lags = [past[max(len(past) - lag, 0)] for lag in (1, 2, 3)]
    ever = past.any(axis=1)
    age = np.where(ever.any(axis=0), len(past) - ever.argmax(axis=0), 0)
    columns = [*lags, *(lag.mean(axis=0) for lag in lags), *(lag.mean(axis=1, keepdims=True) for lag in lags), age]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def _first_day(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)
