"""How forecasts are scored, in backtests and on the held-out period alike."""

import numpy as np

from endcap_services.predictors.forecast.features import Floats


def measure(forecasts: Floats, units: Floats, weight: Floats | None = None) -> dict[str, float]:
    """RMSE in units. WAPE and bias are shares of the units sold, and are left out if none were."""
    errors, sold = forecasts.astype(np.float64) - units, float(np.average(units, weights=weight))
    measures = {"rmse": float(np.sqrt(np.average(errors**2, weights=weight)))}
    if sold:
        measures["wape"] = float(np.average(np.abs(errors), weights=weight)) / sold
        measures["bias"] = float(np.average(errors, weights=weight)) / sold
    return measures


def in_words(measures: dict[str, float]) -> str:
    shares = f", WAPE {measures['wape']:.0%}, bias {measures['bias']:+.0%}" if "wape" in measures else ""
    return f"RMSE {measures['rmse']:.3f}{shares}"
