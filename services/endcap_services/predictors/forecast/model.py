"""Computes forecasts. Training fills the grid with this, and a server uses it for whatever the grid does not hold."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.forecast.ensemble import Ensemble, Weights
from endcap_services.predictors.forecast.features import build_features, group_of
from endcap_services.predictors.forecast.quantiles import INTERVAL, Spread, band_of
from endcap_services.predictors.forecast.snapshot import Snapshot

FORECAST = np.dtype([("units", "f4"), ("lower", "f4"), ("upper", "f4"), ("segment", "i4")])
MAIN_DRIVERS = 5
#: Rows whose features are held at once.
_CHUNK = 16_384


class Driver(NamedTuple):
    feature: str
    group: str
    #: NaN where the feature has no value.
    value: float
    units: float


@dataclass(frozen=True)
class Model:
    snapshot: Snapshot
    ensemble: Ensemble
    weights: Weights
    spread: Spread

    def forecast(self, traits: NDArray[Any], items: Rows, shops: Rows, horizon: int) -> NDArray[Any]:
        """(rows,) A FORECAST for each `traits[items[i]]` in `shops[i]`. No row depends on any other."""
        forecasts = np.empty(len(items), FORECAST)
        for start in range(0, len(items), _CHUNK):
            part = slice(start, start + _CHUNK)
            features = build_features(self.snapshot, traits, items[part], shops[part], horizon)
            forecasts["units"][part] = self.ensemble.blend(features, horizon, self.weights)
            forecasts["segment"][part] = features.segment
        forecasts["lower"], forecasts["upper"] = (self.quantile(level, forecasts, horizon) for level in INTERVAL)
        return forecasts

    def feature_names(self, traits: NDArray[Any]) -> list[str]:
        """In the order that the models take them."""
        return list(build_features(self.snapshot, traits, np.array([-1]), np.array([-1]), 1).names)

    def quantile(self, level: float, forecasts: NDArray[Any], horizon: int) -> NDArray[np.float32]:
        band = band_of(horizon, self.snapshot.calendar.horizons)
        return self.spread.quantile(level, forecasts["units"], forecasts["segment"], band)

    def drivers(self, traits: NDArray[Any], item: int, shop: int, horizon: int, units: float) -> list[Driver]:
        """The starting point, the features that moved it most, and the rest. They add up to `units`."""
        features = build_features(self.snapshot, traits, np.array([item]), np.array([shop]), horizon)
        start, effects = self.ensemble.effects(features, horizon, self.weights)
        drivers = [Driver("starting_point", "", np.nan, start)]
        for column in np.argsort(-np.abs(effects), kind="stable")[:MAIN_DRIVERS]:
            if effects[column]:
                name = features.names[column]
                drivers.append(Driver(name, group_of(name), float(features.matrix[0, column]), float(effects[column])))
        return [*drivers, Driver("other", "", np.nan, units - sum(driver.units for driver in drivers))]
