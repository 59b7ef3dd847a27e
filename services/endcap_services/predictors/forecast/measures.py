"""How forecasts are scored, in backtests, on the held-out period and against later sales."""

from typing import Self

import numpy as np

from endcap_services.predictors.arrays import Floats


class Errors:
    """Sums that grow part by part, so that a grid need not be held whole."""

    def __init__(self) -> None:
        self._sums = np.zeros(5)

    def add(self, forecasts: Floats, units: Floats, weight: Floats | None = None) -> Self:
        errors, weight = forecasts.astype(np.float64) - units, np.ones(len(units)) if weight is None else weight
        self._sums += [
            np.sum(weight * column, dtype=np.float64) for column in (1, units, errors**2, abs(errors), errors)
        ]
        return self

    def measures(self) -> dict[str, float]:
        """RMSE in units. WAPE and bias are shares of the units sold, and are left out if none were."""
        rows, sold, squared, absolute, signed = self._sums.tolist()
        return {"rmse": (squared / rows) ** 0.5} | ({"wape": absolute / sold, "bias": signed / sold} if sold else {})


def measure(forecasts: Floats, units: Floats, weight: Floats | None = None) -> dict[str, float]:
    return Errors().add(forecasts, units, weight).measures()


def in_words(measures: dict[str, float]) -> str:
    shares = f", WAPE {measures['wape']:.0%}, bias {measures['bias']:+.0%}" if "wape" in measures else ""
    return f"RMSE {measures['rmse']:.3f}{shares}"
