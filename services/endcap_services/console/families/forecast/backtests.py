"""The plots in a forecast's report."""

from collections.abc import Callable
from datetime import date
from typing import Any

from markupsafe import Markup

from endcap_services.console.families import QUARTERS, Meta, Plot, importance, methods_compared
from endcap_services.pages.charts import BLUE, GREY, GUIDE, Bar, Series, bars, chart

_SEGMENTS = {"all": "All", "history": "Sold here before", "new_to_shop": "New to the shop", "new_item": "New items"}
#: The served forecast and the naive one, as a backtest calls them.
_SIDES = (("blend", "The model", BLUE), ("mean_of_three", "Mean of three", GREY))
_MAX_LABELS = 5


def plots(meta: Meta) -> list[Plot]:
    backtest, unit = meta.get("backtest", {}), meta.get("unit", "month")
    segments = backtest.get("segments", {})
    by_segment = [
        Bar(_SEGMENTS[segment], errors[key]["rmse"]) if colour == BLUE else Bar("", errors[key]["rmse"], colour, name)
        for segment, errors in segments.items()
        for key, name, colour in _SIDES
    ]
    candidates = {name: errors["rmse"] for name, errors in segments.get("all", {}).items()}
    covered = meta.get("curves", {}).get("coverage", [])
    coverage = [
        Series("The model", BLUE, covered, dotted=True),
        Series("As promised", GUIDE, [(0, 0), (1, 1)] if covered else []),
    ]
    return [
        Plot(
            "Backtests",
            f"Each {unit} was forecast from those before it. Lower is better.",
            _errors(backtest.get("periods", {}), "", lambda start: period_name(date.fromisoformat(start), unit)),
        ),
        Plot(
            "Looking further ahead",
            "The same backtests, by how far ahead they looked.",
            _errors(backtest.get("horizons", {}), f"{unit.capitalize()}s ahead", str),
        ),
        Plot(
            "Coverage of the ranges",
            "How often held-out sales fell inside a range, for forecasts of two units or more.",
            chart("Meant to hold", "Held", coverage, x_labels=QUARTERS, shares=True),
        ),
        Plot(
            "Errors by segment", "RMSE in the backtests, by what had sold before. Blue is the model.", bars(by_segment)
        ),
        Plot(
            "Methods compared",
            "RMSE in the backtests. Shorter is better, and the blend of the others is served.",
            methods_compared(candidates, "blend", higher_is_better=False),
        ),
        importance(meta.get("importance", {})),
    ]


def period_name(start: date, unit: str) -> str:
    return f"{start:%b %Y}" if unit == "month" else f"{start.day} {start:%b}"


def spaced(labels: dict[float, str]) -> dict[float, str]:
    """As many of an axis's labels as have room."""
    return dict(list(labels.items())[:: -(-len(labels) // _MAX_LABELS) or 1])


def _errors(table: dict[str, Any], x_title: str, label: Callable[[str], str]) -> Markup:
    series = [
        Series(name, colour, [(x, errors[key]["rmse"]) for x, errors in enumerate(table.values())], dotted=True)
        for key, name, colour in _SIDES
    ]
    return chart(x_title, "RMSE, units", series, x_labels=spaced({x: label(key) for x, key in enumerate(table)}))
