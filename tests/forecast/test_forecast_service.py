"""ForecastService and `endcap predict forecast`, on the synthetic chain."""

import math

import grpc
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endcap.v1 import forecast_pb2 as pb
from endcap_services.errors import InvalidArgumentError, NotFoundError
from endcap_services.predictors.forecast.features import build_features
from endcap_training.batch import predict_file
from endcap_training.forecast.tasks import FORECAST
from tests.forecast.shops import SERIES
from tests.support.processes import endcap
from tests.support.servers import serving

SHARED_FIELDS = [name for name in pb.Forecast.DESCRIPTOR.fields_by_name if not name.endswith("_id")]


def get(api, shop, item, **options):
    return api.get_forecast(pb.GetForecastRequest(shop_id=shop, item_id=item, **options))


def batch(api, pairs, **options):
    pairs = [pb.ShopItem(shop_id=shop, item_id=item) for shop, item in pairs]
    return api.batch_get_forecasts(pb.BatchGetForecastsRequest(pairs=pairs, **options)).forecasts


def stream(api, **options):
    return [one for part in api.stream_forecasts(pb.StreamForecastsRequest(**options)) for one in part.forecasts]


def launch(api, name, **options):
    return api.get_launch_forecast(pb.GetLaunchForecastRequest(name=name, **options))


def answer(message):
    return [getattr(message, name) for name in SHARED_FIELDS]


def test_a_forecast_has_units_an_interval_a_segment_and_its_period(api):
    reply = get(api, "big", "staple6")
    assert reply.units == pytest.approx(20, rel=0.2)
    assert 0 < reply.lower < reply.units < reply.upper < 2 * reply.units
    assert (reply.segment, reply.status, reply.source) == (pb.SEGMENT_HISTORY, pb.SALE_STATUS_ON_SALE, "model")
    assert (reply.period_start, reply.period_end) == ("2024-09-01", "2024-09-30")
    assert get(api, "small", "exclusive").segment == pb.SEGMENT_NEW_TO_SHOP
    assert get(api, "small", "exclusive").units < 2


def test_horizons_follow_a_fading_title(api):
    replies = [get(api, "big", "0-19", horizon=horizon) for horizon in (1, 2, 3)]
    assert [reply.period_start for reply in replies] == ["2024-09-01", "2024-10-01", "2024-11-01"]
    assert replies[0].units > replies[1].units > replies[2].units


def test_an_unsold_title_launches_like_its_series(api):
    for number, size in enumerate(SERIES.values()):
        reply = get(api, "mid", f"{number}-20")
        assert (reply.segment, reply.status) == (pb.SEGMENT_NEW_ITEM, pb.SALE_STATUS_NOT_LAUNCHED)
        assert reply.units == pytest.approx(size, rel=0.3, abs=1.5)


def test_a_described_item_launches_like_its_relatives(api):
    hit, flop = launch(api, "DRAGON SAGA: the return", category="books - fiction"), launch(api, "Tax guide, revised")
    assert [one.shop_id for one in hit.forecasts] == ["big", "mid", "small"]
    assert hit.category == flop.category == "1"
    assert hit.relative_item_ids[0].startswith("0-")
    assert hit.forecasts[0].units > hit.forecasts[2].units > 2 * flop.forecasts[2].units
    assert hit.forecasts[1] == launch(api, "DRAGON SAGA: the return", category="1", shop_id="mid").forecasts[0]


@settings(max_examples=25)
@given(st.text(min_size=1).filter(str.strip))
def test_any_name_gets_a_launch_forecast(api, name):
    (forecast,) = launch(api, name, shop_id="big").forecasts
    assert 0 <= forecast.lower <= forecast.units <= forecast.upper < 500


PAIRS = st.tuples(
    st.sampled_from(["big", "small", "gone", "fair", "unknown"]),
    st.sampled_from(["0-0", "0-19", "2-20", "staple3", "dropped", "exclusive", "unknown"]),
)


@settings(max_examples=20)
@given(st.lists(PAIRS, min_size=1, max_size=8), st.integers(1, 3))
def test_a_pair_has_one_answer_alone_in_a_batch_and_in_any_order(api, pairs, horizon):
    options = {"horizon": horizon, "quantile_levels": [0.5], "allow_fallback": True}
    alone = [answer(get(api, *pair, **options)) for pair in pairs]
    assert list(map(answer, batch(api, pairs, **options))) == alone
    assert list(map(answer, batch(api, pairs[::-1], **options))) == alone[::-1]


@pytest.mark.parametrize("horizon", [1, 2, 3])
def test_the_grid_holds_what_the_models_compute(api, horizon):
    predictor = api.predictor
    shops, items = (rows.ravel() for rows in np.meshgrid(*predictor.assortment(None, None, not_launched=True)))
    computed = predictor.model.forecast(predictor.traits, items, shops, horizon)
    assert predictor.forecast(shops, items, horizon)[list(computed.dtype.names)].tolist() == computed.tolist()


def test_quantiles_rise_and_include_the_interval(api):
    levels = [0.01, 0.1, 0.37, 0.5, 0.9, 0.99]
    for forecast in stream(api, shop_id="big", quantile_levels=levels, include_not_launched=True):
        units = [quantile.units for quantile in forecast.quantiles]
        assert [quantile.level for quantile in forecast.quantiles] == levels
        assert units == sorted(units)
        assert (units[1], units[4]) == (forecast.lower, forecast.upper)


def test_drivers_add_up_to_the_forecast(api):
    reply = get(api, "big", "0-19", with_drivers=True)
    start, *main, other = reply.drivers
    assert (start.feature, other.feature, len(main)) == ("starting_point", "other", 5)
    assert sum(driver.units for driver in reply.drivers) == pytest.approx(reply.units, abs=1e-4)
    assert [abs(driver.units) for driver in main] == sorted((abs(driver.units) for driver in main), reverse=True)
    model, predictor = api.predictor.model, api.predictor
    features = build_features(
        model.snapshot, predictor.traits, predictor.items.rows(["0-19"]), predictor.shops.rows(["big"]), 1
    )
    assert start.units + model.ensemble.effects(features, 1, model.weights)[1].sum() == pytest.approx(reply.units)
    assert not get(api, "big", "0-19").drivers


def test_a_total_past_the_limit_is_refused(api, monkeypatch):
    monkeypatch.setattr("endcap_services.api.forecast.MAX_IN_TOTAL", 41)
    with pytest.raises(InvalidArgumentError, match=r"^shop_id: this total covers 42 pairs"):
        api.get_forecast_total(pb.GetForecastTotalRequest(category="Home - Power"))


def test_streams_and_totals_leave_out_phantom_demand(api):
    assert get(api, "big", "dropped").status == get(api, "big", "0-0").status == pb.SALE_STATUS_DISCONTINUED
    assert get(api, "gone", "staple1").status == get(api, "fair", "staple1").status == pb.SALE_STATUS_SHOP_CLOSED
    assert stream(api, shop_id="gone") == []
    assert api.get_forecast_total(pb.GetForecastTotalRequest(shop_id="gone")).units == 0

    home = stream(api, category="2")
    assert {one.shop_id for one in home} == {"big", "mid", "small"}
    assert {one.item_id for one in home} == {"exclusive", "seasonal", *(f"staple{number}" for number in range(12))}
    assert all(answer(one) == answer(get(api, one.shop_id, one.item_id)) for one in home)
    total = api.get_forecast_total(pb.GetForecastTotalRequest(category="Home - Power"))
    assert (total.shops, total.items) == (3, 14)
    assert total.units == pytest.approx(sum(one.units * one.sale_probability for one in home))

    on_sale, everything = (
        {one.item_id for one in stream(api, shop_id="big", include_not_launched=flag)} for flag in (0, 1)
    )
    assert everything - on_sale >= {f"{number}-20" for number in range(len(SERIES))}


def test_an_unknown_id_is_not_found_unless_a_fallback_is_allowed(api):
    with pytest.raises(NotFoundError, match=r"item_id.*'nothing'"):
        get(api, "big", "nothing")
    with pytest.raises(NotFoundError, match=r"pairs\[1\].shop_id"):
        batch(api, [("big", "staple1"), ("nowhere", "staple1")])
    with pytest.raises(NotFoundError, match="category"):
        stream(api, category="Toys")
    item, shop = batch(api, [("big", "nothing"), ("nowhere", "staple6")], allow_fallback=True)
    assert (item.source, shop.source) == ("typical_launch", "typical_shop")
    assert get(api, "small", "staple6").units < shop.units < get(api, "big", "staple6").units


@pytest.mark.parametrize(
    ("call", "field"),
    [
        (lambda api: get(api, "big", "0-1", horizon=4), "horizon"),
        (lambda api: get(api, "big", "0-1", horizon=-1), "horizon"),
        (lambda api: get(api, "big", "0-1", quantile_levels=[0.5, 1]), "quantile_levels[1]"),
        (lambda api: get(api, "big", "0-1", quantile_levels=[math.nan]), "quantile_levels[0]"),
        (lambda api: get(api, "big", "0-1", quantile_levels=[0.5] * 21), "quantile_levels"),
        (lambda api: batch(api, [("big", "0-1"), ("big", " ")]), "pairs[1].item_id"),
        (lambda api: batch(api, [("big", "0-1")] * 10_001), "pairs"),
        (lambda api: batch(api, [("big", "0-1")] * 101, with_drivers=True), "pairs"),
        (lambda api: launch(api, "Dragon Saga", with_drivers=True), "shop_id"),
    ],
)
def test_a_bad_request_names_its_field(api, call, field):
    with pytest.raises(InvalidArgumentError) as refusal:
        call(api)
    assert refusal.value.field == field


def test_streams_over_grpc(api, chain_home):
    with serving(chain_home) as served:
        parts = list(served.grpc.forecast.StreamForecasts(pb.StreamForecastsRequest(category="1", horizon=2)))
        with pytest.raises(grpc.RpcError) as refusal:
            list(served.grpc.forecast.StreamForecasts(pb.StreamForecastsRequest(shop_id="nowhere")))
    assert [one for part in parts for one in part.forecasts] == stream(api, category="1", horizon=2)
    assert {(part.model_version, part.period_start, part.data_end_date) for part in parts} == {
        ("1", "2024-10-01", "2024-08-31")
    }
    assert refusal.value.code() == grpc.StatusCode.NOT_FOUND


def test_the_command_writes_a_kaggle_submission(api, chain_home, tmp_path):
    (tmp_path / "test.csv").write_text("ID,shop_id,item_id\n0,big,staple1\n1,mid,0-20\n2,nowhere,nothing\n")
    endcap("predict", "forecast", "--input", tmp_path / "test.csv", "--output", tmp_path / "out.csv", home=chain_home)
    written = pl.read_csv(tmp_path / "out.csv")
    expected = batch(api, [("big", "staple1"), ("mid", "0-20"), ("nowhere", "nothing")], allow_fallback=True)
    assert written.columns == ["ID", "item_cnt_month"]
    assert written.rows() == [(number, pytest.approx(one.units)) for number, one in enumerate(expected)]


def test_a_file_without_ids_gets_the_whole_answer(api, chain_home, tmp_path):
    questions, output = tmp_path / "pairs.csv", tmp_path / "out.csv"
    questions.write_text("shop_id,item_id\nbig,dropped\n")
    predict_file(FORECAST, chain_home, questions, output, horizon=2)
    (row,) = pl.read_csv(output).to_dicts()
    assert (row["segment"], row["status"], row["period_start"]) == ("history", "discontinued", "2024-10-01")
    assert row["upper"] == pytest.approx(get(api, "big", "dropped", horizon=2).upper)
    with pytest.raises(InvalidArgumentError, match="--horizon"):
        predict_file(FORECAST, chain_home, questions, output, horizon=4)
    questions.write_text("shop_id,item_id\n")
    assert predict_file(FORECAST, chain_home, questions, output) == 0
