"""What the features hold, and what they must not see."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from endcap_services.predictors.forecast.features import FEATURE_GROUPS, Segment, build_features, group_of
from endcap_services.predictors.forecast.periods import Calendar
from endcap_training.data.synthetic.sales import catalogue, sales
from endcap_training.forecast import examples
from endcap_training.forecast.examples import collect, describe_items
from endcap_training.forecast.summary import summarise
from tests.forecast.shops import SERIES, chain, history_of, month, monthly


def grid_features(history, origin, horizon=1):
    """Of every shop with every item that had launched by `origin`, built as the examples are."""
    traits = describe_items(history)
    items, shops = np.flatnonzero(history.launches <= origin), np.arange(len(history.catalogue.shops))
    snapshot = summarise(history.before(origin), traits)
    return items, build_features(snapshot, traits, items.repeat(len(shops)), np.tile(shops, len(items)), horizon)


def features_of(history, shop, item):
    traits, catalogue = describe_items(history), history.catalogue
    built = build_features(
        summarise(history, traits), traits, catalogue.items.rows([item]), catalogue.shops.rows([shop]), 1
    )
    return dict(zip(built.names, built.matrix[0].tolist(), strict=True)) | {"segment": built.segment[0]}


@pytest.mark.parametrize(("unit", "origin"), [("month", 15), ("week", 70)])
def test_scrambling_the_future_changes_no_feature(tmp_path, unit, origin):
    rng = np.random.default_rng(0)
    lines = sales(shops=3, months=18)
    lines = lines.with_columns(
        price=rng.uniform(1, 9, len(lines)),
        promo=rng.random(len(lines)) < 0.2,
        out_of_stock=rng.random(len(lines)) < 0.05,
    )
    plans = lines.sample(2000, seed=0).select("date", "item_id", "price", "promo")
    tables = {"items": catalogue(), "plans": plans, "unit": unit}
    history = history_of(tmp_path, sales=lines, **tables)

    is_future = pl.col("date") >= history.calendar.start(origin)
    future = lines.filter(is_future)
    future = future.with_columns(
        pl.col("shop_id").shuffle(1),
        pl.col("price").shuffle(2) * 3,
        ~pl.col("promo"),
        pl.col("out_of_stock").shuffle(3),
        item_id=catalogue()["item_id"].sample(len(future), with_replacement=True, seed=4),
        quantity=rng.integers(1, 900, len(future)),
    )
    scrambled = history_of(tmp_path, sales=pl.concat([lines.filter(~is_future), future]), **tables)
    assert (history.launches != scrambled.launches).any()

    for horizon in (1, 3):
        (items, real), (other_items, other) = (grid_features(one, origin, horizon) for one in (history, scrambled))
        rows, other_rows = np.isin(items, other_items).repeat(3), np.isin(other_items, items).repeat(3)
        np.testing.assert_array_equal(real.matrix[rows], other.matrix[other_rows])
        np.testing.assert_array_equal(real.baseline[rows], other.baseline[other_rows])
    assert not np.isnan(real.matrix).all(axis=0).any(), "a feature with no values has not been put to the test"
    assert {group_of(name) for name in real.names} == set(FEATURE_GROUPS)
    later, other_later = (grid_features(one, origin + 1)[1] for one in (history, scrambled))
    assert later.baseline.sum() != other_later.baseline.sum()


def test_a_launch_has_the_same_features_in_training_as_it_had_the_month_before(tmp_path):
    history = history_of(tmp_path, **chain())
    item = history.catalogue.items.row("0-15")
    items, built = grid_features(history, 15)
    row = items.tolist().index(item) * len(history.catalogue.shops) + history.catalogue.shops.row("big")
    beforehand = features_of(history.before(15), "big", "0-15")
    np.testing.assert_array_equal(built.matrix[row], np.float32([beforehand[name] for name in built.names]))


def test_lags_and_ages_match_a_hand_calculation(tmp_path):
    units = np.zeros((5, 2, 3))
    units[:, :, 0] = 1
    units[:, 0, 1], units[:, 1, 1] = [0, 4, 6, 3, 0], [0, 2, 0, 1, 8]
    units[4, 0, 2] = 5
    history = history_of(tmp_path, sales=monthly(units))
    expected = {
        "pair_lag_1": 0,
        "pair_lag_2": 3,
        "pair_lag_3": 6,
        "pair_mean_3": 3,
        "pair_age": 4,
        "pair_since_sale": 2,
        "item_lag_1": 4,
        "item_lag_2": 2,
        "item_age": 4,
        "item_launch": 3,
        "item_breadth_1": 0.5,
        "category_lag_1": 15 / 6,
        "shop_age": 5,
        "calendar_month": 6,
        "calendar_days": 30,
        "segment": Segment.HISTORY,
    }
    found = features_of(history, "s0", "i1")
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert features_of(history, "s1", "i2")["segment"] == Segment.NEW_TO_SHOP


def test_months_that_a_shop_was_shut_do_not_read_as_a_slump(tmp_path):
    units = np.full((8, 2, 2), 6.0)
    units[[3, 4, 6], 1] = 0
    found = features_of(history_of(tmp_path, sales=monthly(units)), "s1", "i0")
    for name in ("pair_mean_fast", "item_lag_2", "item_mean_slow", "cross_baseline"):
        assert found[name] == pytest.approx(6)


def test_prices_give_a_level_and_a_change(tmp_path):
    lines = monthly(np.ones((4, 1, 1))).with_columns(price=pl.Series([10, 10, 10, 8]))
    plans = pl.DataFrame({"date": [month(2), month(4)], "item": "i0", "price": [10, 4]})
    found = features_of(history_of(tmp_path, sales=lines, plans=plans), "s0", "i0")
    assert [found[name] for name in ("price_level", "price_change", "plan_price_change")] == pytest.approx(
        [8, 0.8, 0.5]
    )


def test_the_christmas_season_is_a_share_of_the_days():
    calendar = Calendar("month", date(2023, 10, 1))
    assert [calendar.features(period)["calendar_christmas"] for period in range(4)] == [0, 8 / 30, 1, 0]


def test_relatives_are_earlier_titles_of_the_series_in_any_script(tmp_path):
    history = history_of(tmp_path, **chain())
    traits, items = describe_items(history), history.catalogue.items
    for series in range(len(SERIES)):
        item = items.row(f"{series}-12")
        closest = traits["relatives"][item][:3]
        assert all(name.startswith(f"{series}-") for name in items.at(closest))
        assert (history.launches[closest] < history.launches[item]).all()


def test_a_sample_stands_for_its_whole_grid(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    units = rng.poisson(rng.lognormal(-1.5, 1.5, 400), (4, 20, 400))
    monkeypatch.setattr(examples, "NEXT_ROWS", 2000 * examples.WINDOW_MONTHS)
    history = history_of(tmp_path, sales=monthly(units))
    last = collect(history, describe_items(history), seed=0)[-1]
    assert len(last.units) == pytest.approx(2000, rel=0.1)
    assert last.weight.sum() == pytest.approx(20 * units[3].any(axis=0).sum(), rel=0.1)
    assert last.weight @ last.units == pytest.approx(units[3].sum(), rel=0.05)
