"""Accuracy on 1C: August, September and October 2015, each trained on the months before. About ten CPU-minutes.

ENDCAP_TEST_DATA=FOLDER python benchmarks/forecast_accuracy.py
"""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from endcap_services.predictors.forecast.features import Segment
from endcap_services.predictors.forecast.measures import measure
from endcap_services.predictors.forecast.predictor import ForecastPredictor
from endcap_training.data.reader import Reader
from endcap_training.forecast.history import History
from endcap_training.forecast.trainer import ForecastTrainer

FOLDER = Path(os.environ["ENDCAP_TEST_DATA"]) / "1c"
TABLES = {"items": "items.csv.gz", "shops": "shops.csv.gz", "categories": "item_categories.csv.gz"}
MONTHS = (31, 32, 33)


def trainer_of_1c() -> ForecastTrainer:
    tables = {option: FOLDER / name for option, name in TABLES.items()}
    return ForecastTrainer(sales=FOLDER / "sales_monthly.parquet", clip=20, **tables)


def kaggle_grid(history: History, period: int) -> tuple[np.ndarray, np.ndarray]:
    """The items that sold anywhere in the period, and those of Kaggle's 42 test shops that were open."""
    items, shops = history.on_sale(period)
    tested = pl.read_csv(FOLDER / "test.csv.gz", infer_schema=False)["shop_id"].unique().to_list()
    return items, np.intersect1d(shops, history.catalogue.shops.rows(tested))


def figures_of(predictor: ForecastPredictor, history: History, origin: int, horizon: int) -> dict[str, float]:
    period = origin + horizon - 1
    items, shops = kaggle_grid(history, period)
    items = items[history.launches[items] <= origin]
    units = history.grid(period, items, shops, "sold").ravel()
    naive = np.mean([history.grid(origin - back, items, shops, "sold").ravel() for back in (1, 2, 3)], axis=0)
    answers = predictor.forecast(np.tile(shops, len(items)), items.repeat(len(shops)), horizon)
    forecasts, covered = answers["units"], (answers["lower"] <= units) & (units <= answers["upper"])

    figures = measure(forecasts, units) | {f"naive {name}": value for name, value in measure(naive, units).items()}
    for segment in Segment:
        rows = answers["segment"] == segment
        figures[f"rmse, {segment.name}"] = measure(forecasts[rows], units[rows])["rmse"]
        figures[f"naive rmse, {segment.name}"] = measure(naive[rows], units[rows])["rmse"]
    for least in (0, 1, 2, 5):
        figures[f"coverage from {least} units"] = covered[forecasts >= least].mean()
        figures[f"share of units from {least} units"] = units[forecasts >= least].sum() / units.sum()
    # Totals leave launches out, and have to be right without being told which items go on selling.
    open_shops, on_sale = predictor.assortment(None, None)
    shops, launched = np.intersect1d(shops, open_shops), np.flatnonzero(history.launches < origin)
    sold = history.grid(period, launched, shops, "sold").sum()
    figures["bias of totals"] = predictor.total(shops, on_sale, horizon) / sold - 1
    return figures


def main() -> None:
    history, results = trainer_of_1c().read(Reader()), defaultdict(list)
    for origin in MONTHS:
        # Both fits of `endcap train`, since the first is part of the second's backtest.
        trainer, past = trainer_of_1c(), history.before(origin)
        trainer.fit(trainer.split(past).past)
        predictor = ForecastPredictor(trainer.fit(past))
        for horizon in range(1, history.periods - origin + 1):
            for name, value in figures_of(predictor, history, origin, horizon).items():
                results[horizon, name].append(value)
    for (horizon, name), values in results.items():
        print(f"horizon {horizon}  {name:32} {np.mean(values):7.3f}   by month:", *(f"{x:.3f}" for x in values))


if __name__ == "__main__":
    main()
