"""The arrays and averages that every table of a snapshot starts from.

An item's *rate* is its units for each open shop, so that shops which open, close or trade now and then do not read as
a change in demand. Weights over periods say how far back a figure looks.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_training.forecast.history import History

#: Half-lives, in periods.
FAST, RECENT, SLOW = 1.5, 3, 6


def weigh(weights: Floats, by_period: NDArray[Any]) -> Floats:
    """The weighted sum over periods. Unlike `@`, it gives each column the same bits whatever the others are."""
    total: Floats = np.einsum("p,p...->...", weights, by_period)
    return total


class Past:
    def __init__(self, history: History) -> None:
        self.history, self.now = history, history.periods
        self.category = history.catalogue.groups["category"]
        self.ago = self.now - np.arange(self.now)
        self.open, self.listed = history.shops["open"], history.items["listed"]
        self.open_shops = self.open.sum(axis=1, keepdims=True).clip(1)
        self.rate = history.items["units"] / self.open_shops
        self.age = np.maximum(self.now - history.launches, 0)
        #: (periods, items) Whether the item had launched by then, and whether it launched just then.
        self.exists = ((self.ago[:, None] <= self.age) & self.open.any(axis=1, keepdims=True)).astype(np.float32)
        self.launching = ((self.ago[:, None] == self.age) & (self.age < self.now)).astype(np.float32)
        self.launch_rate = self.rate * self.launching

    @cached_property
    def typical(self) -> float:
        units = self.history.cells["units"]
        return float(units[units > 0].mean(dtype=np.float64)) if units.any() else 1.0

    def window(self, nearest: int, farthest: int | None = None) -> Floats:
        """Weight one for the periods from `nearest` to `farthest` ago."""
        return ((self.ago >= nearest) & (self.ago <= (farthest or nearest))).astype(np.float32)

    def fading(self, half_life: float) -> Floats:
        return (0.5 ** ((self.ago - 1) / half_life)).astype(np.float32)

    def mean(self, weights: Floats, by_period: NDArray[Any]) -> Floats:
        """(items,) Over the periods since each item's launch."""
        return weigh(weights, by_period) / weigh(weights, self.exists)

    def totals(self, group: str, weights: Floats, *, launches: bool = False) -> tuple[Floats, Floats]:
        """(groups,) each: the summed rates of the items on sale, or launching, and the number of them."""
        rate, count = (self.launch_rate, self.launching) if launches else (self.rate, self.listed)
        return self.totals_of(group, weights, rate), self.totals_of(group, weights, count)

    def totals_of(self, group: str, weights: Floats, by_period: NDArray[Any]) -> Floats:
        catalogue = self.history.catalogue
        return np.asarray(np.bincount(catalogue.groups[group], weigh(weights, by_period), catalogue.sizes[group]))

    def first_two_periods(self) -> tuple[Floats, Floats]:
        """(periods, items) each, at the period of a launch: its rate then, and a period later if that is known."""
        first, second = self.launch_rate.copy(), np.zeros_like(self.rate)
        first[-1], second[:-1] = 0, self.rate[1:] * self.launching[:-1]
        return first, second

    def group_mean(self, group: str, weights: Floats, *, launches: bool = False) -> Any:
        return np.divide(*self.totals(group, weights, launches=launches))
