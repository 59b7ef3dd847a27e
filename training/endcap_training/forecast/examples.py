"""Rows to learn from: a weighted sample of each past period's grid, with the features that were known beforehand.

Most of a grid is slow items that sell nothing and teach little. Keeping few of them, each standing for many, leaves
the loss unbiased and makes the cost of fitting independent of the number of shops.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.forecast.features import Features, Floats, build_features
from endcap_services.predictors.forecast.snapshot import Snapshot
from endcap_services.predictors.forecast.traits import TRAITS, Describer, peer_decay
from endcap_training.forecast.history import History
from endcap_training.forecast.summary import summarise

WINDOW_MONTHS = 30
#: The rows kept over the whole window: of the next period, and of all later ones together.
NEXT_ROWS, LATER_ROWS = 660_000, 300_000


@dataclass(frozen=True)
class Examples:
    """The rows of one period, as seen from the start of `origin`."""

    origin: int
    horizon: int
    features: Features
    #: (rows,) each. A `weight` is the number of the grid's rows that this one stands for.
    units: Floats
    weight: Floats
    items: NDArray[np.intp]

    @property
    def period(self) -> int:
        return self.origin + self.horizon - 1


def describe_items(history: History, settled: NDArray[Any] | None = None) -> NDArray[Any]:
    """(items,) Each item's traits at its launch. An item that has not sold launches in the next period.

    `settled` has traits that are known already. Those of an item that has launched never change.
    """
    catalogue, traits = history.catalogue, np.empty(len(history.catalogue.items), TRAITS)
    describer = Describer(catalogue.arrays, history.launches, peer_decay(history.calendar))
    categories, launches = catalogue.groups["category"].tolist(), np.minimum(history.launches, history.periods).tolist()
    settled = traits[:0] if settled is None else settled
    traits[settled["item"]] = settled
    for item in np.setdiff1d(np.arange(len(traits)), settled["item"]).tolist():
        traits[item] = describer.describe(catalogue.names[item], categories[item], launches[item], item)[0]
    return traits


def collect(history: History, traits: NDArray[Any], seed: int, known: Sequence[Examples] = ()) -> list[Examples]:
    """All of the window's examples, in order. Those in `known` are not made again."""
    calendar = history.calendar
    origins = range(max(1, history.periods - calendar.periods_in(WINDOW_MONTHS)), history.periods)
    made = {(part.origin, part.horizon): part for part in known if part.origin in origins}
    for origin in origins:
        reach = min(calendar.horizons, history.periods - origin)
        if missing := [horizon for horizon in range(1, reach + 1) if (origin, horizon) not in made]:
            snapshot = summarise(history.before(origin), traits)
            made |= {(origin, part.horizon): part for part in _sample(history, snapshot, traits, missing, seed)}
    return [part for _, part in sorted(made.items()) if len(part.units)]


def _sample(
    history: History, snapshot: Snapshot, traits: NDArray[Any], horizons: Sequence[int], seed: int
) -> Iterator[Examples]:
    origin, calendar = snapshot.origin, history.calendar
    for horizon in horizons:
        period = origin + horizon - 1
        items, shops = history.on_sale(period)
        # An unsold item is forecast as launching at the origin, so later launches are no examples of that.
        items = items[history.launches[items] <= origin]
        units, available = history.grid(period, items, shops), history.grid(period, items, shops, "available", 1)
        budget = NEXT_ROWS if horizon == 1 else LATER_ROWS / (calendar.horizons - 1)
        interest = _interest(history, snapshot, items, shops, units) * (available > 0)
        chance = chances_of(interest, budget / calendar.periods_in(WINDOW_MONTHS))
        kept = np.nonzero(np.random.default_rng([seed, origin, horizon]).random(chance.shape, np.float32) < chance)
        features = build_features(snapshot, traits, items[kept[0]], shops[kept[1]], horizon)
        yield Examples(origin, horizon, features, units[kept], available[kept] / chance[kept], items[kept[0]])


def _interest(history: History, snapshot: Snapshot, items: NDArray[Any], shops: NDArray[Any], units: Floats) -> Any:
    """(items, shops) Roughly how much each cell weighs in the squared error."""
    item = snapshot.take("items", items)
    launch = snapshot.take("category", history.catalogue.groups["category"][items])["category_launch"]
    rate = np.where(item["item_age"] == 0, launch, item["item_mean_fast"])
    usual = np.outer(rate, snapshot.take("shops", shops)["shop_size"])
    expected = (usual + history.grid(snapshot.origin - 1, items, shops)) / (2 * snapshot.typical)
    surprise = np.abs(units / snapshot.typical - expected)
    return 0.02 + 0.5 * expected + 0.15 * surprise + 0.1 * (item["item_age"] <= 1)[:, None]


def chances_of(interest: Floats, budget: float) -> Floats:
    """Probabilities in proportion to `interest`, but at most one, that add up to about `budget`."""
    if np.count_nonzero(interest) <= budget:
        return (interest > 0).astype(np.float32)
    factor = budget / interest.sum()
    for _ in range(8):
        factor *= budget / np.minimum(factor * interest, 1).sum()
    return np.asarray(np.minimum(factor * interest, 1), np.float32)
