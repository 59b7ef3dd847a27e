"""Quantiles of demand, read from what was sold in backtests when the forecast was of a like size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

#: The levels that are stored. Others are interpolated.
LEVELS = np.array([1, 2.5, *range(5, 100, 5), 97.5, 99]) / 100
INTERVAL = (0.1, 0.9)
BANDS = 3


def band_of(horizon: Any, horizons: int) -> Any:
    """Errors are pooled in three bands: the next period, the rest of the first two months, and the third."""
    return (horizon > 1) * 1 + (horizon > horizons * 2 / 3) * 1


class Spread:
    def __init__(self, knots: NDArray[Any], table: NDArray[Any], clip: float | None) -> None:
        """`knots` are rising forecasts from zero, and `table` their quantiles: (bands, segments, knots, levels)."""
        self.knots, self.table, self._clip = knots, table, clip

    def quantile(self, level: float, units: NDArray[Any], segments: NDArray[Any], band: int) -> NDArray[np.float32]:
        """(rows,) Linear between knots, and in proportion to the forecast past the last one."""
        right = min(int(LEVELS.searchsorted(level, side="right")), len(LEVELS) - 1)
        part = (level - LEVELS[right - 1]) / (LEVELS[right] - LEVELS[right - 1])
        values = np.empty(len(units))
        for segment, table in enumerate(self.table[band]):
            if np.count_nonzero(rows := segments == segment):
                curve = (1 - part) * table[:, right - 1] + part * table[:, right]
                values[rows] = np.interp(units[rows], self.knots, curve)
        values *= np.maximum(units / self.knots[-1], 1)
        # Rare spikes can pull a mean past its own ninth decile. The interval always holds the forecast.
        if level <= INTERVAL[0]:
            values = np.minimum(values, units)
        elif level >= INTERVAL[1]:
            values = np.maximum(values, units)
        return values.clip(0, self._clip).astype(np.float32)
