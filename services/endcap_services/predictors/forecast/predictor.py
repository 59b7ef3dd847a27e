"""Answers forecasts: from the precomputed grid where it can, and from the models where it cannot."""

from collections.abc import Iterator, Sequence
from datetime import date
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.errors import ArtifactError
from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.forecast.ensemble import Boosters, Ensemble, Regressor
from endcap_services.predictors.forecast.model import FORECAST, Driver, Model
from endcap_services.predictors.forecast.perceptrons import Perceptrons
from endcap_services.predictors.forecast.periods import Calendar
from endcap_services.predictors.forecast.quantiles import Spread
from endcap_services.predictors.forecast.snapshot import Snapshot
from endcap_services.predictors.forecast.traits import Describer, peer_decay
from endcap_services.predictors.ids import UNKNOWN, IdIndex, canonical_id
from endcap_services.predictors.ragged import Texts

#: What starts the names of the snapshot's tables and of the networks' arrays in an artifact.
TABLE_PREFIX, PERCEPTRONS_PREFIX = "table_", "perceptrons_"
ANSWER = np.dtype([*FORECAST.descr, ("status", "i4"), ("sale_probability", "f4")])


class Status(IntEnum):
    ON_SALE = 0
    NOT_LAUNCHED = 1
    DISCONTINUED = 2
    SHOP_CLOSED = 3


def source_of(shop: int, item: int) -> str:
    """Says that the answer is the model's own, or names the stand-in for an unknown id."""
    return "typical_launch" if item == UNKNOWN else "typical_shop" if shop == UNKNOWN else "model"


class ForecastPredictor:
    """Shops and items go by their rows. Every array has a last row for UNKNOWN. Safe to call from many threads."""

    def __init__(self, artifact: Artifact) -> None:
        arrays, meta = artifact.arrays, artifact.meta
        self.shops, self.items, self.categories = (IdIndex(arrays[f"{k}_ids"]) for k in ("shop", "item", "category"))
        self.calendar = calendar = Calendar(meta["unit"], date.fromisoformat(meta["epoch"]))
        self._origin: int = meta["origin"]
        #: The first and last day of each horizon's period, as YYYY-MM-DD.
        self.periods = {
            horizon: (str(calendar.start(period)), str(calendar.end(period)))
            for horizon, period in enumerate(range(self._origin, self._origin + calendar.horizons), start=1)
        }
        tables, networks = (
            {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
            for prefix in (TABLE_PREFIX, PERCEPTRONS_PREFIX)
        )
        models: dict[str, Regressor] = {"perceptrons": Perceptrons(networks)} if networks else {}
        for name, trees in meta["trees"].items():
            models[name] = Boosters([artifact.texts[text] for text in trees["texts"]], trees["direct"])
        self.model = Model(
            Snapshot(tables, calendar, self._origin, meta["typical"]),
            Ensemble(models, meta["clip"]),
            {name: np.array(table) for name, table in meta["weights"].items()},
            Spread(arrays["spread_knots"], arrays["spread"], meta["clip"]),
        )
        self._describer = Describer(arrays, arrays["launches"], peer_decay(calendar))
        self.names = Texts(arrays, "names")
        self._category_names = Texts(arrays, "category_names")
        self.traits, self._item_category = arrays["traits"], arrays["item_category"]
        # LightGBM matches features by position, so another order would give wrong answers and no error.
        if self.model.feature_names(self.traits) != meta["features"]:
            raise ArtifactError("the model was trained on other features than this Endcap computes; train it again")
        self._item_status, self._shop_open = arrays["item_status"], arrays["shop_open"]
        self.open_shops = np.flatnonzero(self._shop_open[:-1])
        # (horizons, items) The chance that an item sells anywhere at all.
        self._sale_probability = arrays["sale_probability"]
        # (horizons, items, shops), and each item's and shop's place in it, or -1.
        self._grid, self._grid_items, self._grid_shops = arrays["grid"], arrays["grid_items"], arrays["grid_shops"]

    def predict(self, shop_ids: Sequence[str], item_ids: Sequence[str], horizon: int = 1) -> NDArray[Any]:
        """(pairs,) ANSWER records. An unknown shop stands for a typical one, and an unknown item for a launch."""
        return self.forecast(self.shops.rows(shop_ids), self.items.rows(item_ids), horizon)

    def forecast(self, shops: Rows, items: Rows, horizon: int, described: NDArray[Any] | None = None) -> NDArray[Any]:
        """(pairs,) ANSWER records. With `described`, `items` are rows of those traits instead of the catalogue."""
        traits, known = (self.traits, items) if described is None else (described, np.full(len(items), UNKNOWN))
        rows, columns = self._grid_items[known], self._grid_shops[shops]
        held = (rows >= 0) & (columns >= 0) & (horizon <= len(self._grid))
        forecasts = np.empty(len(items), FORECAST)
        if held.any():
            places = rows[held].astype(np.int64) * self._grid.shape[2] + columns[held]
            forecasts[held] = self._grid[horizon - 1].ravel().take(places)
        if not held.all():
            forecasts[~held] = self.model.forecast(traits, items[~held], shops[~held], horizon)

        answers, is_open = np.empty(len(items), ANSWER), self._shop_open[shops]
        answers[list(FORECAST.names or ())] = forecasts
        answers["status"] = np.where(is_open, self._item_status[known], Status.SHOP_CLOSED)
        answers["sale_probability"] = is_open * self._sale_probability[horizon - 1, known]
        return answers

    def forecast_one(self, shop: int, item: int, horizon: int) -> tuple[float, float, float, int, int, float]:
        """One ANSWER as Python values, without the cost of arrays where the pair is in the grid and being traded."""
        row, column = self._grid_items.item(item), self._grid_shops.item(shop)
        if row < 0 or column < 0 or horizon > len(self._grid) or not self._shop_open.item(shop):
            return self.forecast(np.array([shop]), np.array([item]), horizon).item(0)  # type: ignore[no-any-return]
        units, lower, upper, segment = self._grid.item(horizon - 1, row, column)
        return (
            units,
            lower,
            upper,
            segment,
            self._item_status.item(item),
            self._sale_probability.item(horizon - 1, item),
        )

    def total(self, shops: Rows, items: Rows, horizon: int) -> float:
        """The expected units of every item in every shop, allowing for the items that will not sell at all."""
        parts = (self.forecast(*pairs, horizon) for pairs in pairs_of(shops, items, 100_000))
        return sum(float(np.sum(part["units"] * part["sale_probability"], dtype=np.float64)) for part in parts)

    def drivers(
        self, shop: int, item: int, horizon: int, units: float, described: NDArray[Any] | None = None
    ) -> list[Driver]:
        return self.model.drivers(self.traits if described is None else described, item, shop, horizon, units)

    def describe(self, name: str, category: int | None) -> NDArray[Any]:
        """(1,) The traits of an item that is not in the catalogue. Without a category, it takes its nearest name's."""
        if category is None:
            category = self._describer.likeliest_category(name)
        return self._describer.describe(name, category, self._origin)

    def category_row(self, id_or_name: str) -> int:
        if (row := self.categories.row(canonical_id(id_or_name))) != UNKNOWN:
            return row
        names = (self._category_names[row].casefold() for row in range(len(self.categories)))
        return next((row for row, name in enumerate(names) if name == id_or_name.casefold()), UNKNOWN)

    def assortment(self, shop: int | None, category: int | None, *, not_launched: bool = False) -> tuple[Rows, Rows]:
        """The open shops and the items on sale, or only those of one shop or one category."""
        wanted = self._item_status[:-1] <= (Status.NOT_LAUNCHED if not_launched else Status.ON_SALE)
        if category is not None:
            wanted &= self._item_category == category
        return self.open_shops if shop is None else self.open_shops[self.open_shops == shop], np.flatnonzero(wanted)


def pairs_of(shops: Rows, items: Rows, size: int) -> Iterator[tuple[Rows, Rows]]:
    """Every shop with every item, shop by shop, in parts of at most `size` pairs. No pairs make one empty part."""
    pairs = len(shops) * len(items)
    for start in range(0, max(pairs, 1), size):
        shop, item = np.divmod(np.arange(start, min(start + size, pairs)), max(len(items), 1))
        yield shops[shop], items[item]
