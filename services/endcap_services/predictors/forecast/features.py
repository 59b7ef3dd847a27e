"""The features of shop and item pairs. Training, the precomputed grid and live requests all come through here.

An *affinity* is how much a shop sells of something, as a multiple of the average shop. Each is shrunk towards the
affinity of the next wider group (pair, line, category, shop), so that thin evidence moves it little.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.forecast.snapshot import Columns, Snapshot
from endcap_services.predictors.forecast.traits import GROUPS, TRAITS
from endcap_services.predictors.ids import UNKNOWN

#: Ages, in periods, at which an item passes to the next stage of its life.
STAGES = (2, 3, 4, 8)
#: Added to a launch's size before its logarithm is taken, in typical sales.
LAUNCH_FLOOR = 0.15

#: A feature's name starts with its group's prefix. Columns of no group are working values that no model sees.
FEATURE_GROUPS = {
    "pair": ("pair_",),
    "item": ("item_",),
    "shop": ("shop_",),
    "category": ("category_", "type_"),
    "crosses": ("cross_",),
    "calendar": ("calendar_",),
    "first words": ("first_word", "line_"),
    "relatives": ("relatives_", "peers_", "name_"),
    "prices and plans": ("price_", "plan_"),
}
_PREFIXES = tuple(prefix for prefixes in FEATURE_GROUPS.values() for prefix in prefixes)


class Segment(IntEnum):
    HISTORY = 0
    NEW_TO_SHOP = 1
    NEW_ITEM = 2


@dataclass(frozen=True)
class Features:
    names: tuple[str, ...]
    #: (rows, features)
    matrix: NDArray[np.float32]
    #: (rows,) each. `baseline` is a forecast by rule.
    segment: NDArray[np.int8]
    baseline: Floats
    last_period: Floats
    mean_of_three: Floats
    #: Whether the item is in its first or second period.
    young: NDArray[np.bool_]
    typical: float

    def frame(self, direct: bool) -> tuple[Floats, Floats]:
        """(rows,) each: a model's output stands for `start + scale * output` units.

        Most models correct the baseline, which takes little data. A direct one forecasts from zero, which is more
        accurate with plenty. The scale lets what is learned from small sellers carry over to large ones.
        """
        if direct:
            return np.zeros_like(self.baseline), np.maximum(self.baseline, 10 * self.typical)
        return self.baseline, self.typical + self.baseline / 4


def group_of(feature: str) -> str:
    return next(group for group, prefixes in FEATURE_GROUPS.items() if feature.startswith(prefixes))


def build_features(snapshot: Snapshot, traits: NDArray[Any], items: Rows, shops: Rows, horizon: int) -> Features:
    """One row for each `traits[items[i]]` in shop `shops[i]`, for the period `horizon` periods ahead."""
    distinct, items = np.unique(items, return_inverse=True)
    traits = traits.take(distinct)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        columns = {name: values[items] for name, values in _of_items(snapshot, traits, horizon).items()}
        keys = {name: traits[name][items] for name in ("item", "category", "line", "peers", "peers_likeness")}
        columns |= snapshot.take("shops", shops) | snapshot.lookup("pairs", keys["item"], shops)
        columns |= _crosses(snapshot, columns, keys, shops)
        columns |= _plans(snapshot, columns, keys["item"], shops, horizon)
    calendar = snapshot.calendar.features(snapshot.origin + horizon - 1) | {"calendar_horizon": horizon}

    chosen: dict[str, Any] = {name: values for name, values in columns.items() if name.startswith(_PREFIXES)} | calendar
    by_feature = np.empty((len(chosen), len(shops)), np.float32)
    for row, values in zip(by_feature, chosen.values(), strict=True):
        row[:] = values
    by_feature[np.isinf(by_feature)] = np.nan

    age, baseline = columns["item_age"], columns["cross_baseline"]
    unseen_shop = columns["shop_age"] == 0
    segment = np.where(age == 0, Segment.NEW_ITEM, np.isnan(columns["pair_age"]) * Segment.NEW_TO_SHOP)
    return Features(
        names=tuple(chosen),
        matrix=np.ascontiguousarray(by_feature.T),
        segment=segment.astype(np.int8),
        baseline=baseline,
        last_period=np.where(unseen_shop, baseline, columns["pair_lag_1"]),
        mean_of_three=np.where(unseen_shop, baseline, columns["pair_mean_3"]),
        young=age <= 1,
        typical=snapshot.typical,
    )


def _of_items(snapshot: Snapshot, traits: NDArray[Any], horizon: int) -> Columns:
    """What is the same in every shop."""
    columns = snapshot.take("items", traits["item"])
    for group in GROUPS:
        columns |= snapshot.take(group, traits[group])
    columns |= {name: traits[name] for name in TRAITS.names or () if name.startswith("name_")}
    category, floor = traits["category"], LAUNCH_FLOOR * snapshot.typical
    name_score = (snapshot.tables["word_effects"][traits["words"]] * traits["word_weights"]).sum(axis=1)
    siblings = traits["sibling_categories"]
    sibling_launches = snapshot.tables["category"]["category_launch"][siblings] * (siblings != UNKNOWN)
    columns |= {
        "name_sibling_categories": (siblings != UNKNOWN).sum(axis=1),
        "name_sibling_launches": sibling_launches.sum(axis=1),
        "name_lead_sibling": columns["category_launch"] / sibling_launches.max(axis=1),
        "category_id": category,
        "type_id": traits["type"],
        "type_subtype_id": traits["subtype"],
        "category_carry_over": snapshot.tables["carry_over"][category, np.digitize(columns["item_age"], STAGES)],
        "category_fade": _fade(snapshot, category, columns["item_age"], horizon),
        "category_season": snapshot.tables["category_season"][category, horizon - 1],
        "item_year_ago": snapshot.tables["item_year_ago"][traits["item"], horizon - 1],
        "item_trend": columns["item_lag_1"] / columns["item_lag_2"],
        "item_against_usual": columns["item_lag_1"] / columns["item_mean_slow"],
        "item_depth": columns["item_lag_1"] / columns["item_breadth_1"],
        "price_against_category": columns["price_level"] / columns["usual_price"],
        "item_season": (snapshot.tables["item_year_ago"][traits["item"], horizon - 1] + floor)
        / (columns["item_before_year_ago"] + floor),
        "item_evenness": columns["item_breadth_1"] / -np.expm1(-columns["item_lag_1"]),
        "name_growth": (snapshot.tables["word_growth"][traits["words"]] * traits["word_weights"]).sum(axis=1),
        "name_score": name_score,
        "name_launch": np.maximum((columns["category_launch"] + floor) * np.exp(name_score) - floor, floor / 10),
    }
    for kind in ("relatives", "peers"):
        columns |= _of_relatives(snapshot, kind, traits[kind], traits[f"{kind}_likeness"])
    return columns


def _fade(snapshot: Snapshot, category: Rows, age: Floats, horizon: int) -> Floats:
    """The share of the next period's sales that is left at `horizon`, as young items settle."""
    left = np.ones(len(age), np.float32)
    for step in range(1, min(horizon, STAGES[-1])):
        stage = np.digitize(age + step, STAGES)
        left *= np.where(stage < len(STAGES), np.minimum(snapshot.tables["carry_over"][category, stage], 1), 1)
    return left


def _of_relatives(snapshot: Snapshot, kind: str, rows: Rows, likeness: Floats) -> Columns:
    """How the items in `rows`, (items, relatives) and closest first, launched and how they sell now."""
    columns = snapshot.take("relatives", rows)
    known = dict(zip(columns, np.nan_to_num(list(columns.values())), strict=True))
    square = likeness * likeness
    weight = square * likeness
    launched = weight * (known["launch"] > 0)

    def mean(name: str, weights: Floats) -> Any:
        return (weights * known[name]).sum(axis=1) / weights.sum(axis=1)

    return {
        f"{kind}_likeness": likeness[:, 0],
        f"{kind}_launch": mean("launch", launched),
        f"{kind}_launch_breadth": mean("launch_breadth", launched),
        f"{kind}_launch_lift": (launched * known["launch_lift"]).sum(axis=1) / (launched.sum(axis=1) + 0.05),
        f"{kind}_growth": mean("growth", launched),
        f"{kind}_closest_launch": known["launch"][:, 0],
        f"{kind}_closest_age": known["age"][:, 0],
        f"{kind}_lag_1": mean("lag_1", weight),
        f"{kind}_best_lag_1": (square * known["lag_1"]).max(axis=1),
        f"{kind}_best_shop_1": (square * known["best_shop_1"]).max(axis=1),
        f"{kind}_peak": (square * known["peak"]).max(axis=1),
    }


def _crosses(snapshot: Snapshot, columns: Columns, keys: Columns, shops: Rows) -> Columns:
    """The shop's affinities, and the units that they imply."""

    def affinity(sold: Any, average_shop_sold: Any, presence: str, prior: Any, doubt: float) -> Any:
        doubt *= snapshot.typical
        return (sold + doubt * prior) / (average_shop_sold * columns[presence] + doubt)

    sold = snapshot.lookup("shop_categories", keys["category"], shops)
    category = affinity(sold["recent"], columns["recent_of_category"], "presence_recent", columns["shop_size"], 1)
    category_now = affinity(sold["last"], columns["last_of_category"], "shop_traded_last", category, 1)
    launch = affinity(sold["launched"], columns["launched_of_category"], "presence_slow", category, 2)
    sold = snapshot.lookup("shop_lines", keys["line"], shops)
    line = affinity(sold["recent"], columns["recent_of_line"], "presence_recent", category, 2)
    line_launch = affinity(sold["launched"], columns["launched_of_line"], "presence_slow", launch, 2)
    pair = affinity(columns["recent"], columns["recent_of_item"], "presence_recent", line, 1.5)

    peers, likeness = keys["peers"][:, :4], keys["peers_likeness"][:, :4]
    peers_here = snapshot.tables["pairs"]["slow"][snapshot.find("pairs", peers, shops[:, None])]
    peers_anywhere = snapshot.tables["relatives"]["slow"][peers]
    peer = affinity((likeness * peers_here).sum(1), (likeness * peers_anywhere).sum(1), "presence_slow", launch, 1)

    carried = columns["item_lag_1"] * columns["category_carry_over"]
    steady = pair * columns["item_mean_fast"]
    # Uncapped, the jump from pre-orders to release would be expected of every item in a category that has them.
    cautious = pair * columns["item_lag_1"] * np.minimum(columns["category_carry_over"], 1.25)
    by_name = launch * columns["name_launch"]
    city = snapshot.lookup("city_items", keys["item"], columns["shop_city_id"].astype(np.int32))
    return {
        "cross_baseline": np.where(columns["item_age"] == 0, by_name, (cautious + steady) / 2)
        * columns["category_fade"],
        "cross_category_affinity": category,
        "cross_category_affinity_1": category_now,
        "cross_category_units": category * columns["category_mean"],
        "cross_category_carried": category * carried,
        "cross_launch_affinity": launch,
        "cross_launch_units": launch * columns["category_launch"],
        "cross_pair_affinity": pair,
        "cross_pair_carried": pair * carried,
        "cross_pair_steady": steady,
        "cross_pair_uncapped": pair * columns["item_uncapped_1"] * columns["category_carry_over"],
        "cross_own_carried": columns["pair_uncapped_1"] * columns["category_carry_over"],
        "cross_pair_seasonal": steady * columns["item_season"],
        "cross_shop_trend": category_now / category,
        "name_grown_units": np.where(
            columns["item_age"] == 1, line * columns["item_uncapped_1"] * np.exp(columns["name_growth"]), np.nan
        ),
        "cross_city_lag_1": city["last"] / columns["shops_in_city"],
        "line_affinity": line,
        "line_launch_units": line_launch * columns["line_launch"],
        "peers_affinity": peer,
        "peers_launch_units": peer * columns["peers_launch"],
        "name_launch_units": by_name,
        "price_in_shop": columns["price_paid"] / columns["price_level"],
    }


def _plans(snapshot: Snapshot, columns: Columns, items: Rows, shops: Rows, horizon: int) -> Columns:
    """Prices and promotions that were set ahead. A shop's own plan overrides the chain's."""

    def planned(ahead: int) -> Columns:
        slots = np.where(items == UNKNOWN, UNKNOWN, items * (snapshot.calendar.horizons + 1) + ahead)
        own, chain = snapshot.lookup("plans", slots, shops), snapshot.lookup("plans", slots, UNKNOWN)
        return {name: np.where(np.isnan(own[name]), chain[name], own[name]) for name in own}

    last, coming = planned(0), planned(horizon)
    paid = np.where(np.isnan(columns["price_paid"]), columns["price_level"], columns["price_paid"])
    promotion, last_promotion = np.nan_to_num(coming["promotion"]), np.nan_to_num(last["promotion"])
    return {
        "plan_price": coming["price"],
        "plan_price_change": coming["price"] / np.where(np.isnan(paid), last["price"], paid),
        "plan_promotion": promotion,
        "plan_promotion_change": promotion - last_promotion,
    }
