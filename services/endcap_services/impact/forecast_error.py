"""Compares a forecast that was served with what was then sold."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap.v1.feedback_pb2 import ScoreForecastResponse
from endcap_services.api.base import ModelApi
from endcap_services.errors import PreconditionError
from endcap_services.predictors.forecast.measures import Errors
from endcap_services.predictors.forecast.predictor import ForecastPredictor
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.registry.records import PRODUCTION
from endcap_services.registry.registry import Registry


def served_forecasts(registry: Registry, version: str = "") -> Iterator[ModelApi[ForecastPredictor]]:
    """That version or, with none, each one that has been production, the latest first."""
    first = registry.get("forecast", version or PRODUCTION)
    moves, stored = registry.history("forecast")[0].values(), registry.names()["forecast"].values()
    earlier = [] if version else [int(move.version) for move in moves if move.alias == PRODUCTION]
    for number in dict.fromkeys([first.number, *earlier]):
        if number in stored:
            yield registry.load(registry.get("forecast", str(number)))


def horizons_of(api: ModelApi[ForecastPredictor]) -> dict[str, int]:
    """The horizon of each period that the version forecast, by its first day."""
    return {start: horizon for horizon, (start, _) in api.predictor.periods.items()}


def score_forecast(
    api: ModelApi[ForecastPredictor],
    horizon: int,
    shop_ids: Sequence[str],
    item_ids: Sequence[str],
    units: NDArray[Any],
) -> ScoreForecastResponse:
    """The three columns are one period's sales. It scores their shops, over the items that were on sale or sold."""
    predictor = api.predictor
    shops, items = predictor.shops.rows(shop_ids), predictor.items.rows(item_ids)
    known = (shops != UNKNOWN) & (items != UNKNOWN)
    if not known.any():
        raise PreconditionError(f"forecast version {api.version} knows none of the shops and items in these sales")
    range_ = np.union1d(predictor.assortment(None, None)[1], items[known])
    errors, covered = Errors(), 0
    for shop in np.unique(shops[known]):
        own = known & (shops == shop)
        sold = np.bincount(range_.searchsorted(items[own]), units[own], len(range_)).clip(
            0, predictor.model.ensemble.clip
        )
        forecast = predictor.forecast(np.full(len(range_), shop), range_, horizon)
        errors.add(forecast["units"], sold)
        covered += int(((forecast["lower"] <= sold) & (sold <= forecast["upper"])).sum())
    pairs = len(range_) * len(np.unique(shops[known]))
    if "wape" not in (measures := errors.measures()):
        raise PreconditionError("these sales add up to nothing")
    return ScoreForecastResponse(
        version=api.version,
        period_start=predictor.periods[horizon][0],
        horizon=horizon,
        pairs=pairs,
        rmse=measures["rmse"],
        wape=measures["wape"],
        bias=measures["bias"],
        inside_interval=covered / pairs,
        unknown_units=float(units[~known].sum()),
    )
