"""Scores a predictor on the period that it has not seen, and sums up a backtest."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.features import Segment
from endcap_services.predictors.forecast.measures import measure
from endcap_services.predictors.forecast.predictor import ForecastPredictor
from endcap_services.predictors.manifest import Score
from endcap_training.forecast.backtest import Backtest
from endcap_training.forecast.blending import NAIVE
from endcap_training.forecast.history import History

#: An interval is judged where the forecast is at least this many units. Below, it starts at zero and cannot miss low.
NON_TRIVIAL_UNITS = 2
#: A larger grid is scored on a sample of its shops.
MAX_PAIRS = 1_000_000
_SEGMENT_NAMES = {
    Segment.HISTORY: "pairs with history",
    Segment.NEW_TO_SHOP: "new to the shop",
    Segment.NEW_ITEM: "new items",
}


def evaluate(predictor: ForecastPredictor, history: History, seed: int, curves: dict[str, Any]) -> list[Score]:
    """The last period's grid, without pairs that were out of stock, against units as the file has them.

    Also fills `curves`.
    """
    period = history.periods - 1
    items, shops = history.on_sale(period)
    shops = np.sort(np.random.default_rng(seed).permutation(shops)[: max(1, MAX_PAIRS // len(items))])
    stocked = history.grid(period, items, shops, "available", 1) == 1
    kept = np.nonzero(stocked if stocked.any() else ~stocked)
    units = history.grid(period, items, shops, "sold")[kept]
    recent = [history.grid(earlier, items, shops, "sold")[kept] for earlier in range(max(period - 3, 0), period)]
    naive, baseline = np.mean(recent, axis=0), f"mean of three {history.calendar.unit}s"
    forecasts = predictor.forecast(shops[kept[1]], items[kept[0]], 1)

    ours, theirs = measure(forecasts["units"], units), measure(naive, units)
    scores = [
        Score(label, ours[name], baseline, theirs[name], higher_is_better=False)
        for name, label in (("rmse", "RMSE"), ("wape", "WAPE"))
        if name in ours
    ]
    # An item sells well or badly in all the shops at once, so items are the independent units.
    _, item = np.unique(kept[0], return_inverse=True)
    by_item = np.bincount(item, (forecasts["units"] - units) ** 2 - ours["rmse"] ** 2)
    noise = float(np.linalg.norm(by_item)) / len(units) / (2 * ours["rmse"] or 1)
    scores[0] = replace(scores[0], standard_error=noise)
    if "bias" in ours:
        scores.append(
            Score("Bias, either way", abs(ours["bias"]), baseline, abs(theirs["bias"]), higher_is_better=False)
        )
    for segment, label in _SEGMENT_NAMES.items():
        if (rows := forecasts["segment"] == segment).any():
            model, simple = (measure(values[rows], units[rows])["rmse"] for values in (forecasts["units"], naive))
            scores.append(Score(f"RMSE, {label}", model, baseline, simple, higher_is_better=False))
    if (rows := forecasts["units"] >= NON_TRIVIAL_UNITS).any():
        covered = (forecasts["lower"] <= units) & (units <= forecasts["upper"])
        scores.append(Score("Interval coverage", float(covered[rows].mean()), "nominal", 0.8))
        curves["coverage"] = [
            [width, _coverage(predictor, forecasts[rows], units[rows], width)]
            for width in (0.2, 0.4, 0.6, 0.8, 0.9, 0.98)
        ]
    return scores


def _coverage(predictor: ForecastPredictor, forecasts: NDArray[Any], units: NDArray[Any], width: float) -> float:
    """The share of `units` inside the central interval that is meant to hold the share `width`."""
    lower, upper = (predictor.model.quantile(round(0.5 + side * width, 2), forecasts, 1) for side in (-0.5, 0.5))
    return float(((lower <= units) & (units <= upper)).mean())


def backtest_report(backtest: Backtest, blend: Floats, history: History) -> dict[str, Any]:
    """For the manifest: the next period's errors by segment and candidate, and the blend's by period and horizon."""
    forecasts = {"blend": blend} | {name: backtest.forecasts[name] for name in backtest.candidates}

    def errors(rows: Any, names: Any = forecasts) -> dict[str, dict[str, float]]:
        return {name: measure(forecasts[name][rows], backtest.units[rows], backtest.weight[rows]) for name in names}

    soon, brief = backtest.horizon == 1, ("blend", NAIVE)
    segments = {"all": soon} | {segment.name.lower(): soon & (backtest.segment == segment) for segment in Segment}
    return {
        "segments": {name: errors(rows) for name, rows in segments.items() if rows.any()},
        "periods": {
            str(history.calendar.start(period)): errors(soon & (backtest.period == period), brief)
            for period in np.unique(backtest.period[soon]).tolist()
        },
        "horizons": {str(ahead): errors(backtest.horizon == ahead, brief) for ahead in np.unique(backtest.horizon)},
    }
