"""Rolling backtests: each recent period is forecast by models that were fitted before its origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.ensemble import RULES, Ensemble, Weights
from endcap_services.predictors.forecast.periods import Calendar
from endcap_training.forecast.examples import Examples

#: Up to this many rows, a fit is cheap enough to repeat for a longer backtest.
SMALL = 100_000


def first_cutoffs(examples: Sequence[Examples], periods: int, calendar: Calendar) -> list[int]:
    """The periods at whose start the backtest's models are fitted. At least half of the history comes before them."""
    small = sum(len(part.units) for part in examples) <= SMALL
    months = (6, 4, 2) if small else (3,)
    return sorted({max(periods - calendar.periods_in(back), (periods + 1) // 2) for back in months})


@dataclass(frozen=True)
class Backtest:
    """(rows,) each."""

    period: NDArray[Any]
    horizon: NDArray[Any]
    segment: NDArray[Any]
    item: NDArray[Any]
    units: Floats
    weight: Floats
    #: A record array, with a field for each candidate.
    forecasts: NDArray[Any]

    @property
    def candidates(self) -> tuple[str, ...]:
        return self.forecasts.dtype.names or ()

    def where(self, rows: NDArray[np.bool_]) -> "Backtest":
        return Backtest(*(getattr(self, column.name)[rows] for column in fields(self)))

    def blended(self, weights: Weights) -> Floats:
        later = (self.horizon > 1).astype(int)
        return np.asarray(sum(table[later, self.segment] * self.forecasts[name] for name, table in weights.items()))


def run_backtest(examples: Sequence[Examples], fitted: Mapping[int, Ensemble], models: Sequence[str]) -> Backtest:
    """`fitted` has ensembles by cutoff. Each of the examples is forecast by the latest one that had not seen it."""
    names = [*RULES, *models]
    parts: list[tuple[NDArray[Any], ...]] = [
        (*(np.empty(0, int),) * 4, np.empty(0), np.empty(0), np.empty(0, [(name, float) for name in names]))
    ]
    for part in examples:
        if cutoffs := [cutoff for cutoff in fitted if cutoff <= part.origin]:
            rows = len(part.units)
            every_row = dict.fromkeys(names, np.ones(rows, bool))
            forecasts = np.empty(rows, parts[0][-1].dtype)
            for name, units in fitted[max(cutoffs)].candidates(part.features, part.horizon, every_row).items():
                forecasts[name] = units
            when = np.full(rows, part.period), np.full(rows, part.horizon)
            parts.append((*when, part.features.segment, part.items, part.units, part.weight, forecasts))
    return Backtest(*map(np.concatenate, zip(*parts, strict=True)))
