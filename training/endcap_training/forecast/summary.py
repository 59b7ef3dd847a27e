"""A History → the Snapshot at its end.

An item's *rate* is its units for each open shop, so that shops which open, close or trade now and then do not read as
a change in demand. Weights over periods say how far back a figure looks.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr

from endcap_services.predictors.forecast.features import LAUNCH_FLOOR, STAGES, Floats
from endcap_services.predictors.forecast.snapshot import Columns, Snapshot, cross_key
from endcap_services.predictors.forecast.traits import GROUPS
from endcap_training.forecast.history import History

#: Half-lives, in periods.
FAST, RECENT, SLOW = 1.5, 3, 6
NAME_EFFECT_DAMPING = 0.7


def summarise(history: History, traits: NDArray[Any]) -> Snapshot:
    with np.errstate(divide="ignore", invalid="ignore"):
        summary = _Summary(history)
        tables = summary.shops() | summary.groups() | summary.items() | summary.pairs() | _plans(history)
        tables |= summary.life_cycle() | summary.launches(tables["category"]["category_launch"], traits)
    return Snapshot(tables, history.calendar, history.periods, summary.typical)


def _table(columns: Mapping[str, Any], missing: Mapping[str, float] | None = None, rest: float = np.nan) -> Any:
    """A record array, with a last row of `missing` values for what it does not hold."""
    table = np.empty(len(next(iter(columns.values()))) + 1, [(name, np.float32) for name in columns])
    for name, values in columns.items():
        table[name][:-1], table[name][-1] = values, (missing or {}).get(name, rest)
    return table


def _keyed(name: str, keys: NDArray[np.int64], table: NDArray[Any]) -> Columns:
    return {name: table, f"{name}_keys": np.append(keys, np.iinfo(np.int64).max)}


def _sums(name: str, keys: NDArray[np.int64], **columns: Floats) -> Columns:
    """A sparse table of sums by key."""
    used = next(iter(columns.values())) > 0
    distinct, rows = np.unique(keys[used], return_inverse=True)
    sums = {column: np.bincount(rows, values[used], len(distinct)) for column, values in columns.items()}
    return _keyed(name, distinct, _table(sums, rest=0))


def _weigh(weights: Floats, by_period: NDArray[Any]) -> Floats:
    """`weights @ by_period`, without BLAS, whose sums depend on the number of threads."""
    total: Floats = np.einsum("p,p...->...", weights, by_period)
    return total


def _plans(history: History) -> Columns:
    """Slot 0 is the last period of the history, and slot h is h periods later."""
    slots = history.calendar.horizons + 1
    plans = history.plans.with_columns(ahead=pl.col("period") - (history.periods - 1))
    plans = plans.filter(pl.col("ahead").is_between(0, slots - 1)).sort("item", "ahead", "shop")
    keys = cross_key((plans["item"] * slots + plans["ahead"]).to_numpy(), plans["shop"].to_numpy())
    return _keyed("plans", keys, _table({name: plans[name].to_numpy() for name in ("price", "promotion")}))


class _Summary:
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
        units = history.cells["units"]
        self.typical = float(units[units > 0].mean(dtype=np.float64)) if units.any() else 1.0

    def window(self, nearest: int, farthest: int | None = None) -> Floats:
        """Weight one for the periods from `nearest` to `farthest` ago."""
        return ((self.ago >= nearest) & (self.ago <= (farthest or nearest))).astype(np.float32)

    def fading(self, half_life: float) -> Floats:
        return (0.5 ** ((self.ago - 1) / half_life)).astype(np.float32)

    def mean(self, weights: Floats, by_period: NDArray[Any]) -> Floats:
        """(items,) Over the periods since each item's launch."""
        return _weigh(weights, by_period) / _weigh(weights, self.exists)

    def totals(self, group: str, weights: Floats, *, launches: bool = False) -> tuple[Floats, Floats]:
        """(groups,) each: the summed rates of the items on sale, or launching, and the number of them."""
        rows, size = self.history.catalogue.groups[group], self.history.catalogue.sizes[group]
        rate, count = (self.launch_rate, self.launching) if launches else (self.rate, self.listed)
        return np.bincount(rows, _weigh(weights, rate), size), np.bincount(rows, _weigh(weights, count), size)

    def group_mean(self, group: str, weights: Floats, *, launches: bool = False) -> Any:
        return np.divide(*self.totals(group, weights, launches=launches))

    def shops(self) -> Columns:
        history, cities = self.history, self.history.catalogue.cities
        cells = history.cells
        cell_keys = cells["period"].astype(np.int64) * len(cities) + history.pair_shops[cells["pair"]]
        units = np.bincount(cell_keys, cells["units"], self.open.size).reshape(self.open.shape)
        expected = self.open * self.rate.sum(axis=1, keepdims=True)
        size, last = (_weigh(w, units) / _weigh(w, expected) for w in (self.fading(FAST), self.window(1)))
        year_ago, around = (
            _weigh(w, units) / _weigh(w, expected)
            for w in (
                self.window(history.calendar.year),
                self.window(history.calendar.year + 1, history.calendar.year + 3),
            )
        )
        columns = {
            "shop_id": np.arange(len(cities)),
            "shop_city_id": cities,
            "shop_type_id": history.catalogue.shop_types,
            "shop_size": np.where(np.isfinite(size), size, 1),
            "shop_trend": last / size,
            "shop_season": year_ago / around,
            "shop_age": np.minimum((self.open * self.ago[:, None]).max(axis=0), history.calendar.year),
            "shop_traded_last": self.open[-1],
            "shop_days_last": history.shops["days"][-1] if "days" in history.shops else np.nan,
            "shops_in_city": np.bincount(cities, self.open[-1])[cities],
        }
        for name, weights in (("presence_recent", self.fading(RECENT)), ("presence_slow", self.fading(SLOW))):
            columns[name] = _weigh(weights, self.open) / weights.sum()
        columns["shop_regularity"] = columns["presence_slow"]
        unknown: dict[str, float] = {"shop_size": 1, "shop_city_id": -1, "shop_id": -1, "shop_type_id": -1}
        unknown |= dict.fromkeys(("shop_trend", "shop_season", "shop_days_last"), np.nan)
        return {"shops": _table(columns, unknown, rest=0)}

    def groups(self) -> Columns:
        tables, recent, slow = {}, self.fading(RECENT), self.fading(SLOW)
        for group in GROUPS:
            (sold, items), (launched, launches) = self.totals(group, recent), self.totals(group, slow, launches=True)
            columns = {
                f"{group}_lag_1": self.group_mean(group, self.window(1)),
                f"{group}_mean": sold / items,
                f"{group}_launch": launched / launches,
                f"{group}_launches": launches,
            }
            sums = (
                {f"recent_of_{group}": sold, f"launched_of_{group}": launched} if group in ("category", "line") else {}
            )
            missing = dict.fromkeys([*sums, f"{group}_launches"], 0.0)
            if group == "category":
                # Every launch forecast starts from these two, so a category with no past borrows from all items.
                mean = sold.sum() / max(items.sum(), 1e-9)
                launch = (launched.sum() + 0.1 * mean) / (launches.sum() + 0.1)
                columns["category_mean"] = level = (sold + 0.1 * mean) / (items + 0.1)
                prior = launch * np.sqrt(level / mean) if mean else launch
                columns["category_launch"] = (launched + 0.5 * prior) / (launches + 0.5)
                missing |= {"category_mean": mean, "category_launch": launch, "last_of_category": 0}
                columns |= self._of_categories() | {"category_trend": columns["category_lag_1"] / level}
            tables[group] = _table(columns | sums, missing)
        return tables

    def _of_categories(self) -> Columns:
        year, price = self.history.calendar.year, self._prices()[0]
        priced, size = np.isfinite(price), self.history.catalogue.sizes["category"]
        log_price = np.bincount(self.category[priced], np.log(price[priced]), size)
        return {
            "category_launch_fast": self.group_mean("category", self.fading(FAST), launches=True),
            "category_launch_year_ago": self.group_mean("category", self.window(year - 1, year + 1), launches=True),
            "last_of_category": self.totals("category", self.window(1))[0],
            "usual_price": np.exp(log_price / np.bincount(self.category[priced], minlength=size)),
        }

    def _prices(self) -> tuple[Floats, Floats, Floats]:
        """(items,) each: the latest price, the one before it, and the highest."""
        latest = earlier = highest = np.full(len(self.age), np.nan, np.float32)
        for price in self.history.items.get("price", ()):
            unpriced = np.isnan(price)
            latest, earlier = np.where(unpriced, latest, price), np.where(unpriced, earlier, latest)
            highest = np.fmax(highest, price)
        return latest, earlier, highest

    def items(self) -> Columns:
        history, year = self.history, self.history.calendar.year
        breadth = history.items["selling_shops"] / self.open_shops
        price, earlier_price, highest_price = self._prices()
        since = np.where(self.listed > 0, self.ago[:, None], np.inf).min(axis=0)
        columns = {
            # Capped, so that a model is never asked about an age that only the length of the history made new.
            "item_age": np.minimum(self.age, 2 * year),
            "item_since_sale": since,
            **{f"item_lag_{lag}": self.mean(self.window(lag), self.rate) for lag in (2, 3)},
            "item_lag_1": np.where(self.age > 0, self.rate[-1], np.nan),
            "item_mean_fast": self.mean(self.fading(FAST), self.rate),
            "item_mean_slow": self.mean(self.fading(SLOW), self.rate),
            **{f"item_breadth_{lag}": self.mean(self.window(lag), breadth) for lag in (1, 2)},
            "item_best_breadth": breadth.max(axis=0),
            "item_best_shop_1": history.items["best_shop"][-1],
            "item_launch": self.launch_rate.sum(axis=0) / self.launching.sum(axis=0),
            "item_late_share": history.items["late"][-1] / history.items["units"][-1]
            if "late" in history.items
            else np.nan,
            "item_first_day_1": history.items["first_day"][-1] if "first_day" in history.items else np.nan,
            "price_level": price,
            "price_change": price / earlier_price,
            "price_against_highest": price / highest_price,
            "recent_of_item": _weigh(self.fading(RECENT), self.rate),
        }
        zeros = dict.fromkeys(("item_age", "item_best_breadth", "item_best_shop_1", "recent_of_item"), 0.0)
        ahead = range(history.calendar.horizons)
        year_ago = np.stack([self.mean(self.window(year - step), self.rate) for step in ahead], axis=1)
        return {"items": _table(columns, zeros), "item_year_ago": _with_row(year_ago, np.nan)}

    def life_cycle(self) -> Columns:
        """How a category's sales carry over to the next period at each stage of an item's life, and over the year."""
        calendar, stages = self.history.calendar, len(STAGES) + 1
        size = self.history.catalogue.sizes["category"] * stages
        period, item = np.nonzero(self.listed[1:] * self.exists[:-1])
        rows = self.category[item] * stages + np.digitize(period + 1 - self.history.launches[item], STAGES)
        weight = self.fading(8)[period + 1] / self.typical
        after, before = (np.bincount(rows, weight * self.rate[period + step, item], size) for step in (1, 0))
        overall = (after.reshape(-1, stages).sum(axis=0) + 0.3) / (before.reshape(-1, stages).sum(axis=0) + 0.3)
        carry_over = (after.reshape(-1, stages) + 0.3 * overall) / (before.reshape(-1, stages) + 0.3)
        then = self.group_mean("category", self.window(calendar.year + 1, calendar.year + 3))
        season = [
            self.group_mean("category", self.window(calendar.year - step)) / then for step in range(calendar.horizons)
        ]
        return {
            "carry_over": _with_row(carry_over, overall),
            "category_season": _with_row(np.stack(season, axis=1), np.nan),
        }

    def launches(self, category_launch: Floats, traits: NDArray[Any]) -> Columns:
        """What each item can tell its later relatives, and what each word in a name adds to a launch."""
        items, floor = self.history.items, LAUNCH_FLOOR * self.typical
        launch, launched = self.launch_rate.sum(axis=0), self.launching.any(axis=0)
        lift = np.log((launch + floor) / (category_launch[self.category] + floor)) * launched
        relatives = {
            "launch": launch,
            "launch_breadth": (items["selling_shops"] / self.open_shops * self.launching).sum(axis=0),
            "launch_lift": lift,
            "age": self.age,
            "lag_1": self.rate[-1],
            "best_shop_1": items["best_shop"][-1],
            "peak": self.rate.max(axis=0),
            "slow": _weigh(self.fading(SLOW), self.rate),
        }
        effects = np.zeros(len(self.history.catalogue.arrays["words_terms"]) + 1, np.float32)
        words, weights = traits["words"][launched], traits["word_weights"][launched]
        rows, places = np.nonzero(words >= 0)
        if len(rows):
            # A ridge regression of the lift on the words, in which a launch counts half as much a year later.
            emphasis = np.sqrt(0.5 ** (self.age[launched] / self.history.calendar.year))
            used, columns = np.unique(words[rows, places], return_inverse=True)
            design = sparse.csr_array(
                (weights[rows, places] * emphasis[rows], (rows, columns)), (len(words), len(used))
            )
            target = emphasis * (lift[launched] - lift[launched].mean())
            effects[used] = lsqr(design, target, damp=NAME_EFFECT_DAMPING, iter_lim=40)[0]
        return {"relatives": _table(relatives, rest=0), "word_effects": effects}

    def pairs(self) -> Columns:
        history, cells = self.history, self.history.cells
        # Only pairs that have sold get a row. Others are in the history because of its later periods, or of padding.
        first, last = (
            np.zeros(len(history.pair_items), np.int16),
            np.full(len(history.pair_items), self.now + 1, np.int16),
        )
        sold = cells["units"] > 0
        ago = self.now - cells["period"][sold]
        np.maximum.at(first, cells["pair"][sold], ago)
        np.minimum.at(last, cells["pair"][sold], ago)
        pairs = np.flatnonzero(first)
        item, shop = history.pair_items[pairs], history.pair_shops[pairs]
        edges = cells["period"].searchsorted(np.arange(self.now + 1, dtype=np.int16))

        def total(weights: Floats, values: NDArray[Any]) -> Any:
            used = np.flatnonzero(weights)
            start, stop = (used[0], used[-1] + 1) if len(used) else (0, 0)
            span, offsets = slice(edges[start], edges[stop]), edges[start : stop + 1] - edges[start]
            by_period = sparse.csr_array((values[span], cells["pair"][span], offsets), (stop - start, len(first)))
            return (by_period.T @ weights[start:stop])[pairs]

        exposure_rows = (self.age[item] - 1).astype(np.int64) * self.open.shape[1] + shop

        def mean(weights: Floats, values: NDArray[Any]) -> Any:
            """Over the periods in which the shop was open and the item had launched."""
            exposure = np.cumsum((self.open * weights[:, None])[::-1], axis=0)
            return total(weights, values) / exposure.ravel()[exposure_rows]

        def last_period(name: str) -> Any:
            return total(self.window(1), cells[name]) if name in cells else 0

        units, year = cells["units"], history.calendar.year
        columns = {
            **{f"pair_lag_{lag}": total(self.window(lag), units) for lag in (1, 2, 3)},
            "pair_year_ago": total(self.window(year), units),
            "pair_mean_3": total(self.window(1, 3), units) / min(self.now, 3),
            "pair_mean_fast": mean(self.fading(FAST), units),
            "pair_mean_slow": mean(self.fading(SLOW), units),
            "pair_selling_share": mean(self.fading(4), sold.astype(np.float32)),
            "pair_age": np.minimum(first[pairs], 2 * year),
            "pair_since_sale": last[pairs],
            "pair_late_1": last_period("late"),
            "plan_promoted_1": last_period("promotion"),
            "price_paid": self._last_prices()[pairs],
            "recent": total(self.fading(RECENT), units),
            "slow": total(self.fading(SLOW), units),
        }
        launch_period = cells["period"] == history.launches[history.pair_items][cells["pair"]]
        launched = total(self.fading(SLOW) * (self.ago < self.now), units * launch_period)
        recent, lag, groups = columns["recent"], columns["pair_lag_1"], history.catalogue.groups
        unsold = dict.fromkeys(("pair_age", "pair_since_sale", "price_paid"), np.nan)
        return (
            _keyed("pairs", cross_key(item, shop), _table(columns, unsold, rest=0))
            | _sums("shop_categories", cross_key(self.category[item], shop), recent=recent, last=lag, launched=launched)
            | _sums("shop_lines", cross_key(groups["line"][item], shop), recent=recent, launched=launched)
            | _sums("city_items", cross_key(item, history.catalogue.cities[shop]), last=lag)
        )

    def _last_prices(self) -> Floats:
        """(pairs,) The price paid within the last three periods. An older one says little of today's."""
        history, prices = self.history, np.full(len(self.history.pair_items), np.nan, np.float32)
        for period in range(self.now - 3, self.now) if "price" in history.cells else ():
            cells = history.span(period, period + 1)
            pair, price = history.cells["pair"][cells], history.cells["price"][cells]
            prices[pair] = np.where(np.isnan(price), prices[pair], price)
        return prices


def _with_row(matrix: Floats, last: Any) -> Floats:
    return np.vstack([matrix, np.broadcast_to(last, matrix.shape[1])]).astype(np.float32)
