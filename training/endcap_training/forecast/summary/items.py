"""Tables about items and their groups, over all shops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.features import LAUNCH_FLOOR, STAGES
from endcap_services.predictors.forecast.snapshot import Columns
from endcap_services.predictors.forecast.traits import GROUPS
from endcap_training.forecast.summary.past import FAST, RECENT, SLOW, Past, weigh
from endcap_training.forecast.summary.tables import record_table, with_last_row

NAME_EFFECT_DAMPING = 0.7
#: A second period as a share of the first, for a group that has had few launches.
USUAL_SECOND_PERIOD = 0.7


def group_tables(past: Past) -> Columns:
    tables, recent, slow = {}, past.fading(RECENT), past.fading(SLOW)
    doubt, (first, second) = past.typical / 4, past.first_two_periods()
    for group in GROUPS:
        (sold, items), (launched, launches) = past.totals(group, recent), past.totals(group, slow, launches=True)
        columns = {
            f"{group}_lag_1": past.group_mean(group, past.window(1)),
            f"{group}_mean": sold / items,
            f"{group}_launch": launched / launches,
            f"{group}_launches": launches,
            f"{group}_second_period": (past.totals_of(group, slow, second) + doubt * USUAL_SECOND_PERIOD)
            / (past.totals_of(group, slow, first) + doubt),
            f"{group}_year_ago": past.group_mean(group, past.window(past.history.calendar.year)),
        }
        sums = {f"recent_of_{group}": sold, f"launched_of_{group}": launched} if group in ("category", "line") else {}
        missing = dict.fromkeys([*sums, f"{group}_launches"], 0.0)
        if group == "category":
            # Every launch forecast starts from these two, so a category with no past borrows from all items.
            mean = sold.sum() / max(items.sum(), 1e-9)
            launch = (launched.sum() + 0.1 * mean) / (launches.sum() + 0.1)
            columns["category_mean"] = level = (sold + 0.1 * mean) / (items + 0.1)
            prior = launch * np.sqrt(level / mean) if mean else launch
            columns["category_launch"] = (launched + 0.5 * prior) / (launches + 0.5)
            missing |= {"category_mean": mean, "category_launch": launch, "last_of_category": 0}
            columns |= _of_categories(past) | {"category_trend": columns["category_lag_1"] / level}
        elif group != "type":
            columns |= _of_series(past, group)
        tables[group] = record_table(columns | sums, missing)
    return tables


def _of_series(past: Past, group: str) -> Columns:
    """A series is judged by its hits and by its pre-orders, both of which a mean over its many small items hides."""
    rows, size = past.history.catalogue.groups[group], past.history.catalogue.sizes[group]

    def best(values: Floats) -> Floats:
        highest = np.zeros(size, np.float32)
        np.maximum.at(highest, rows, values)
        return highest

    fresh = past.age <= 3
    return {
        f"{group}_peak": best((past.rate * past.fading(2 * past.history.calendar.year)[:, None]).max(axis=0)),
        f"{group}_total_1": np.bincount(rows, past.rate[-1], size),
        f"{group}_fresh_1": np.bincount(rows, past.rate[-1] * fresh, size),
        f"{group}_fresh_best_shop_1": best(past.history.items["best_shop"][-1] * fresh),
    }


def _of_categories(past: Past) -> Columns:
    year, price = past.history.calendar.year, _prices(past)[0]
    priced, size = np.isfinite(price), past.history.catalogue.sizes["category"]
    log_price = np.bincount(past.category[priced], np.log(price[priced]), size)
    return {
        "category_launch_fast": past.group_mean("category", past.fading(FAST), launches=True),
        "category_launch_year_ago": past.group_mean("category", past.window(year - 1, year + 1), launches=True),
        "last_of_category": past.totals("category", past.window(1))[0],
        "usual_price": np.exp(log_price / np.bincount(past.category[priced], minlength=size)),
    }


def _prices(past: Past) -> tuple[Floats, Floats, Floats]:
    """(items,) each: the latest price, the one before it, and the highest."""
    latest = earlier = highest = np.full(len(past.age), np.nan, np.float32)
    for price in past.history.items.get("price", ()):
        unpriced = np.isnan(price)
        latest, earlier = np.where(unpriced, latest, price), np.where(unpriced, earlier, latest)
        highest = np.fmax(highest, price)
    return latest, earlier, highest


def item_tables(past: Past) -> Columns:
    history, year = past.history, past.history.calendar.year
    breadth = history.items["selling_shops"] / past.open_shops
    uncapped = history.items["uncapped"] / past.open_shops
    price, earlier_price, highest_price = _prices(past)
    since = np.where(past.listed > 0, past.ago[:, None], np.inf).min(axis=0)
    columns = {
        # Capped, so that a model is never asked about an age that only the length of the history made new.
        "item_age": np.minimum(past.age, 2 * year),
        "item_since_sale": since,
        **{f"item_lag_{lag}": past.mean(past.window(lag), past.rate) for lag in (2, 3)},
        "item_lag_1": np.where(past.age > 0, past.rate[-1], np.nan),
        "item_mean_fast": past.mean(past.fading(FAST), past.rate),
        "item_mean_slow": past.mean(past.fading(SLOW), past.rate),
        **{f"item_breadth_{lag}": past.mean(past.window(lag), breadth) for lag in (1, 2)},
        "item_uncapped_1": past.mean(past.window(1), uncapped),
        "item_uncapped_2": past.mean(past.window(2), uncapped),
        "item_mean_year": past.mean(past.window(1, year), past.rate),
        "item_peak": past.rate.max(axis=0),
        "item_before_year_ago": past.mean(past.window(year + 1, year + 2), past.rate),
        "item_best_shop_share": history.items["best_shop"][-1] / history.items["uncapped"][-1],
        "item_best_breadth": breadth.max(axis=0),
        "item_best_shop_1": history.items["best_shop"][-1],
        "item_launch": past.launch_rate.sum(axis=0) / past.launching.sum(axis=0),
        "item_late_share": history.items["late"][-1] / history.items["units"][-1]
        if "late" in history.items
        else np.nan,
        "item_first_day_1": history.items["first_day"][-1] if "first_day" in history.items else np.nan,
        "price_level": price,
        "price_change": price / earlier_price,
        "price_against_highest": price / highest_price,
        "recent_of_item": weigh(past.fading(RECENT), past.rate),
    }
    zeros = dict.fromkeys(("item_age", "item_best_breadth", "item_best_shop_1", "recent_of_item"), 0.0)
    ahead = range(history.calendar.horizons)
    year_ago = np.stack([past.mean(past.window(year - step), past.rate) for step in ahead], axis=1)
    return {"items": record_table(columns, zeros), "item_year_ago": with_last_row(year_ago, np.nan)}


def life_cycle_tables(past: Past) -> Columns:
    """How a category's sales carry over to the next period at each stage of an item's life, and over the year."""
    calendar, stages = past.history.calendar, len(STAGES) + 1
    size = past.history.catalogue.sizes["category"] * stages
    period, item = np.nonzero(past.listed[1:] * past.exists[:-1])
    rows = past.category[item] * stages + np.digitize(period + 1 - past.history.launches[item], STAGES)
    weight = past.fading(8)[period + 1] / past.typical
    after, before = (np.bincount(rows, weight * past.rate[period + step, item], size) for step in (1, 0))
    overall = (after.reshape(-1, stages).sum(axis=0) + 0.3) / (before.reshape(-1, stages).sum(axis=0) + 0.3)
    carry_over = (after.reshape(-1, stages) + 0.3 * overall) / (before.reshape(-1, stages) + 0.3)
    then = past.group_mean("category", past.window(calendar.year + 1, calendar.year + 3))
    season = [
        past.group_mean("category", past.window(calendar.year - step)) / then for step in range(calendar.horizons)
    ]
    return {
        "carry_over": with_last_row(carry_over, overall),
        "category_season": with_last_row(np.stack(season, axis=1), np.nan),
    }


def launch_tables(past: Past, category_launch: Floats, traits: NDArray[Any]) -> Columns:
    """What each item can tell its later relatives, and what each word in a name adds to a launch."""
    items, floor = past.history.items, LAUNCH_FLOOR * past.typical
    launch, launched = past.launch_rate.sum(axis=0), past.launching.any(axis=0)
    lift = np.log((launch + floor) / (category_launch[past.category] + floor)) * launched
    relatives = {
        "launch": launch,
        "launch_breadth": (items["selling_shops"] / past.open_shops * past.launching).sum(axis=0),
        "launch_lift": lift,
        "age": past.age,
        "lag_1": past.rate[-1],
        "best_shop_1": items["best_shop"][-1],
        "peak": past.rate.max(axis=0),
        "slow": weigh(past.fading(SLOW), past.rate),
    }
    first, second = (rates.sum(axis=0) for rates in past.first_two_periods())
    growth = np.log((second + floor) / (first + floor))
    return {
        "relatives": record_table(relatives | {"growth": growth}, rest=0),
        "word_effects": _word_effects(past, traits, launched, lift),
        "word_growth": _word_effects(past, traits, first > 0, growth),
    }


def _word_effects(past: Past, traits: NDArray[Any], launched: NDArray[Any], lift: Floats) -> Floats:
    """(terms + 1,) What each word or pair of words adds to `lift`, among the items that `launched` marks."""
    effects = np.zeros(len(past.history.catalogue.arrays["words_terms"]) + 1, np.float32)
    words, weights = traits["words"][launched], traits["word_weights"][launched]
    rows, places = np.nonzero(words >= 0)
    if len(rows):
        # A ridge regression of the lift on the words, in which a launch counts half as much a year later.
        emphasis = np.sqrt(0.5 ** (past.age[launched] / past.history.calendar.year))
        used, columns = np.unique(words[rows, places], return_inverse=True)
        design = sparse.csr_array((weights[rows, places] * emphasis[rows], (rows, columns)), (len(words), len(used)))
        target = emphasis * (lift[launched] - lift[launched].mean())
        effects[used] = lsqr(design, target, damp=NAME_EFFECT_DAMPING, iter_lim=40)[0]
    return effects
