"""Learns the quantiles of demand around a forecast from the backtest."""

import numpy as np

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.features import Segment
from endcap_services.predictors.forecast.quantiles import BANDS, LEVELS, Spread, band_of
from endcap_training.forecast.backtest import Backtest

KNOTS = 24
#: A knot's quantiles rest on at least about this many rows. Where its own segment and band have fewer, others help.
NEIGHBOURS = 150
#: Errors grow as this power of the forecast: between pure chance in counts (0.5) and pure proportion (1).
ERROR_GROWTH = 0.75


def fit_spread(backtest: Backtest, forecasts: Floats, horizons: int, clip: float | None, seed: int) -> Spread:
    units = backtest.units
    typical = float(np.median(units[units > 0])) if units.any() else 1.0
    floor = typical / 50
    knots = np.geomspace(floor, max(np.quantile(forecasts, 0.9999) if len(units) else 0, typical), KNOTS)
    table = np.zeros((BANDS, len(Segment), KNOTS + 1, len(LEVELS)), np.float32)
    if not len(units):
        # With no backtest at all, demand is taken to be exponential: the widest guess that has the right mean.
        table[:, :, 1:] = np.outer(knots, -np.log1p(-LEVELS))
        return Spread(np.append(0, knots), table, clip)

    if np.average(units == units.round(), weights=backtest.weight) > 0.9:
        # A count of 3 stands for 2.5 to 3.5. Otherwise ties at an interval's ends would make it cover too much.
        units = units + np.random.default_rng(seed).uniform(-0.5, 0.5, len(units))
    size, bands = np.maximum(forecasts, floor), band_of(backtest.horizon, horizons)
    for place, knot in enumerate(knots, start=1):
        distance = np.abs(np.log(size / knot))
        outcomes = knot + (units - size) * (knot / size) ** ERROR_GROWTH
        for band in range(BANDS):
            for segment in Segment:
                apart = distance + 1.0 * (backtest.segment != segment) + 0.7 * np.abs(bands - band)
                nearest = min(NEIGHBOURS, len(apart)) - 1
                near = apart <= max(0.25, np.partition(apart, nearest)[nearest])
                table[band, segment, place] = np.quantile(
                    outcomes[near], LEVELS, weights=backtest.weight[near], method="inverted_cdf"
                )
    return Spread(np.append(0, knots), table.clip(0, clip), clip)
