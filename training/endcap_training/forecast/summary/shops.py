"""Tables about shops, and about what each sells and plans."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.snapshot import Columns, cross_key
from endcap_training.forecast.history import History
from endcap_training.forecast.summary.past import FAST, RECENT, SLOW, Past, weigh
from endcap_training.forecast.summary.tables import keyed, record_table, sums_by_key

#: What `pair_tables` makes. A shop's rows in them come from its own cells, and only its own features read them.
PAIR_TABLES = ("pairs", "shop_categories", "shop_lines")


def shop_tables(past: Past) -> Columns:
    history, cities = past.history, past.history.catalogue.cities
    cells = history.cells
    cell_keys = cells["period"].astype(np.int64) * len(cities) + history.pair_shops[cells["pair"]]
    units = np.bincount(cell_keys, cells["units"], past.open.size).reshape(past.open.shape)
    expected = past.open * past.rate.sum(axis=1, keepdims=True)

    def size_over(weights: Floats) -> Floats:
        """As a multiple of the average shop, while it was open."""
        return np.asarray(weigh(weights, units) / weigh(weights, expected))

    size, year = size_over(past.fading(FAST)), history.calendar.year
    # A shop that has yet to open is expected to start as earlier ones did, which is often part-way through a period.
    opened = np.flatnonzero(past.open.any(axis=0) & (past.open[0] == 0))
    openings = past.open.argmax(axis=0)[opened], opened
    first_sizes = np.nan_to_num(units[openings] / expected[openings])
    opening_size = np.median(np.append(first_sizes, 1))
    columns = {
        "shop_id": np.arange(len(cities)),
        "shop_city_id": cities,
        "shop_type_id": history.catalogue.shop_types,
        "shop_size": np.where(np.isfinite(size), size, opening_size),
        "shop_trend": size_over(past.window(1)) / size,
        "shop_season": size_over(past.window(year)) / size_over(past.window(year + 1, year + 3)),
        "shop_age": np.minimum((past.open * past.ago[:, None]).max(axis=0), year),
        "shop_traded_last": past.open[-1],
        "shop_days_last": history.shops["days"][-1] if "days" in history.shops else np.nan,
        "shops_in_city": np.bincount(cities, past.open[-1])[cities],
    }
    for name, weights in (("presence_recent", past.fading(RECENT)), ("presence_slow", past.fading(SLOW))):
        columns[name] = weigh(weights, past.open) / weights.sum()
    columns["shop_regularity"] = columns["presence_slow"]
    unknown: dict[str, float] = {"shop_size": 1, "shop_city_id": -1, "shop_id": -1, "shop_type_id": -1}
    unknown |= dict.fromkeys(("shop_trend", "shop_season", "shop_days_last"), np.nan)
    return {"shops": record_table(columns, unknown, rest=0)}


def pair_tables(past: Past) -> Columns:
    history, cells = past.history, past.history.cells
    # Only pairs that have sold get a row. Others are in the history because of its later periods, or of padding.
    first = np.zeros(len(history.pair_items), np.int16)
    last = np.full_like(first, past.now + 1)
    sold = cells["units"] > 0
    ago = past.now - cells["period"][sold]
    np.maximum.at(first, cells["pair"][sold], ago)
    np.minimum.at(last, cells["pair"][sold], ago)
    pairs = np.flatnonzero(first)
    item, shop = history.pair_items[pairs], history.pair_shops[pairs]
    edges = cells["period"].searchsorted(np.arange(past.now + 1, dtype=np.int16))

    def total(weights: Floats, values: NDArray[Any]) -> Any:
        used = np.flatnonzero(weights)
        start, stop = (used[0], used[-1] + 1) if len(used) else (0, 0)
        span, offsets = slice(edges[start], edges[stop]), edges[start : stop + 1] - edges[start]
        by_period = sparse.csr_array((values[span], cells["pair"][span], offsets), (stop - start, len(first)))
        return (by_period.T @ weights[start:stop])[pairs]

    exposure_rows = (past.age[item] - 1).astype(np.int64) * past.open.shape[1] + shop

    def mean(weights: Floats, values: NDArray[Any]) -> Any:
        """Over the periods in which the shop was open and the item had launched."""
        exposure = np.cumsum((past.open * weights[:, None])[::-1], axis=0)
        return total(weights, values) / exposure.ravel()[exposure_rows]

    def last_period(name: str) -> Any:
        return total(past.window(1), cells[name]) if name in cells else 0

    units, year = cells["units"], history.calendar.year
    columns = {
        **{f"pair_lag_{lag}": total(past.window(lag), units) for lag in (1, 2, 3)},
        "pair_uncapped_1": total(past.window(1), cells["uncapped"]),
        "pair_uncapped_fast": mean(past.fading(FAST), cells["uncapped"]),
        "pair_mean_year": mean(past.window(1, year), units),
        "pair_year_ago": total(past.window(year), units),
        "pair_mean_3": total(past.window(1, 3), units) / min(past.now, 3),
        "pair_mean_fast": mean(past.fading(FAST), units),
        "pair_mean_slow": mean(past.fading(SLOW), units),
        "pair_selling_share": mean(past.fading(4), sold.astype(np.float32)),
        "pair_age": np.minimum(first[pairs], 2 * year),
        "pair_since_sale": last[pairs],
        "pair_late_1": last_period("late"),
        "plan_promoted_1": last_period("promotion"),
        "price_paid": _last_prices(past)[pairs],
        "recent": total(past.fading(RECENT), units),
        "slow": total(past.fading(SLOW), units),
    }
    launch_period = cells["period"] == history.launches[history.pair_items][cells["pair"]]
    launched = total(past.fading(SLOW) * (past.ago < past.now), units * launch_period)
    recent, lag, groups = columns["recent"], columns["pair_lag_1"], history.catalogue.groups
    unsold = dict.fromkeys(("pair_age", "pair_since_sale", "price_paid"), np.nan)
    return (
        keyed("pairs", cross_key(item, shop), record_table(columns, unsold, rest=0))
        | sums_by_key(
            "shop_categories", cross_key(past.category[item], shop), recent=recent, last=lag, launched=launched
        )
        | sums_by_key("shop_lines", cross_key(groups["line"][item], shop), recent=recent, launched=launched)
    )


def city_tables(history: History) -> Columns:
    cells = history.span(history.periods - 1, history.periods)
    pairs = history.cells["pair"][cells]
    keys = cross_key(history.pair_items[pairs], history.catalogue.cities[history.pair_shops[pairs]])
    return sums_by_key("city_items", keys, last=history.cells["units"][cells])


def _last_prices(past: Past) -> Floats:
    """(pairs,) The price paid within the last three periods. An older one says little of today's."""
    history, prices = past.history, np.full(len(past.history.pair_items), np.nan, np.float32)
    for period in range(past.now - 3, past.now) if "price" in history.cells else ():
        cells = history.span(period, period + 1)
        pair, price = history.cells["pair"][cells], history.cells["price"][cells]
        prices[pair] = np.where(np.isnan(price), prices[pair], price)
    return prices


def plan_tables(history: History) -> Columns:
    """Slot 0 is the last period of the history, and slot h is h periods later."""
    slots = history.calendar.horizons + 1
    plans = history.plans.with_columns(ahead=pl.col("period") - (history.periods - 1))
    plans = plans.filter(pl.col("ahead").is_between(0, slots - 1)).sort("item", "ahead", "shop")
    keys = cross_key((plans["item"] * slots + plans["ahead"]).to_numpy(), plans["shop"].to_numpy())
    return keyed("plans", keys, record_table({name: plans[name].to_numpy() for name in ("price", "promotion")}))
