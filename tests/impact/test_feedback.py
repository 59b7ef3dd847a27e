from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from endcap.v1 import feedback_pb2 as pb
from endcap.v1.forecast_pb2 import StreamForecastsRequest
from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.impact.events import record_events
from endcap_services.impact.reports import experiment_report
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases
from endcap_training.data.reader import Reader
from endcap_training.forecast.actuals import score_sales
from tests.support.registries import start_experiment
from tests.support.servers import refusal

SEEN, CLICK, PURCHASE = pb.EVENT_TYPE_IMPRESSION, pb.EVENT_TYPE_CLICK, pb.EVENT_TYPE_PURCHASE


def shown(arm, number=0, experiment=1):
    return f"bundles.1.{experiment}.{arm}.{number:016x}"


def test_an_event_is_stored_once_however_often_it_is_sent(tmp_path, backend):
    events = [pb.Event(event_id=name, type=PURCHASE, customer_id="C1") for name in ("5", "5.0", "6", "6")]
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: record_events(Registry(tmp_path).database, events), range(8)))
    assert (sum(r.stored for r in replies), sum(r.duplicates for r in replies)) == (3, 29)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"event_id": ""}, "event_id"),
        ({"type": 0}, "type"),
        ({"customer_id": ""}, "customer_id"),
        ({"recommendation_id": ""}, "recommendation_id"),
        ({"recommendation_id": "made up"}, "recommendation_id"),
        ({"revenue": "1"}, "revenue"),
        ({"type": PURCHASE, "revenue": "-1"}, "revenue"),
        ({"time": datetime(2999, 1, 1)}, "time"),
    ],
)
def test_one_bad_event_stores_none(tmp_path, backend, fields, named):
    good, database = (
        {"event_id": "1", "type": SEEN, "customer_id": "C1", "recommendation_id": shown(0)},
        Registry(tmp_path).database,
    )
    with pytest.raises(InvalidArgumentError, match=rf"^events\[1\]\.{named}: "):
        record_events(database, [pb.Event(**good), pb.Event(**good | {"event_id": "2"} | fields)])
    assert record_events(database, [pb.Event(**good)]).stored == 1


def test_a_report_by_hand(home):
    start_experiment(home, 2, percent=50)
    Releases(Registry(home)).stop_experiment("bundles")
    hour_ago = datetime.now(UTC) - timedelta(hours=1)
    log = [
        ("a", SEEN, shown(0, 1), "", 0),
        ("a", SEEN, shown(0, 2), "", 1),
        ("a", PURCHASE, shown(0, 2), "4", 2),
        ("a", PURCHASE, shown(0, 2), "6", 2),
        ("b", PURCHASE, "", "100", 0),  # Before they saw anything.
        ("b", SEEN, shown(0, 3), "", 1),
        ("b", CLICK, shown(0, 3), "", 2),
        ("c", SEEN, shown(1, 4), "", 0),
        ("c", PURCHASE, "", "7.50", 1),  # Not by a recommendation.
        ("d", SEEN, shown(1, 5), "", 0),
        ("d", PURCHASE, shown(1, 5), "2.50", 1),
        ("d", PURCHASE, "", "100", 61),  # After the end.
        ("in both arms", SEEN, shown(0, 6), "", 0),
        ("in both arms", SEEN, shown(1, 7), "", 0),
        ("with no impression", PURCHASE, shown(1, 8), "100", 0),
        ("in no experiment", SEEN, shown(0, 9, experiment=0), "", 0),
    ]
    events = [
        pb.Event(
            event_id=str(n),
            customer_id=who,
            type=kind,
            recommendation_id=rec,
            revenue=paid,
            time=hour_ago + timedelta(minutes=at),
        )
        for n, (who, kind, rec, paid, at) in enumerate(log)
    ]
    record_events(Registry(home).database, events[::-1])
    report = experiment_report(Registry(home).database, "bundles")
    assert (report.control_customers, report.treatment_customers, report.mixed_customers) == (2, 2, 1)
    assert [(part.control.value, part.treatment.value) for part in report.metrics] == [(5, 5), (0.5, 1), (1 / 3, 0.5)]
    assert report.metrics[0].difference.high == pytest.approx(1.96 * (50 / 2 + 12.5 / 2) ** 0.5, rel=1e-4)


@pytest.fixture(scope="module")
def sold(shop):
    """Shop 1 sells just what was forecast for next month, but nothing of one item, and 7 units of an unknown one."""
    parts = list(shop.grpc.forecast.StreamForecasts(StreamForecastsRequest(shop_id="1")))
    missed, *others = [(forecast.item_id, forecast.units) for part in parts for forecast in part.forecasts]
    return parts[0].period_start, missed[1], [*others, ("unheard of", 7)]


def test_a_forecasts_real_error_by_hand(shop, sold):
    start, missed, sales = sold
    request = pb.ScoreForecastRequest(
        period_start=start, sales=[{"shop_id": "1", "item_id": i, "units": u} for i, u in sales]
    )
    score, total = shop.grpc.feedback.ScoreForecast(request), sum(units for _, units in sales[:-1])
    assert (score.version, score.horizon, score.pairs, score.unknown_units) == ("1", 1, len(sales), 7)
    assert (score.rmse, score.wape, score.bias) == pytest.approx(
        (missed / len(sales) ** 0.5, missed / total, missed / total)
    )
    request.period_start = "1999-01-01"
    assert refusal(shop.grpc.feedback.ScoreForecast, request)[0] == "NOT_FOUND"


def test_a_sales_file_is_scored_only_on_whole_periods(shop_home, sold, tmp_path):
    start, missed, sales = sold
    days = pl.date_range(first := date.fromisoformat(start), first + timedelta(days=40), eager=True).alias("date")
    length = (days.dt.month() == first.month).sum()
    daily = pl.DataFrame(sales, ["item_id", "units"], orient="row", strict=False).join(days.to_frame(), how="cross")
    daily = daily.with_columns(pl.col("units") / length, shop_id=1)
    daily.write_csv(tmp_path / "sales.csv")
    (score,) = score_sales(Registry(shop_home), Reader(), tmp_path / "sales.csv")
    assert (score.period_start, score.rmse) == (start, pytest.approx(missed / len(sales) ** 0.5, rel=1e-4))
    late = daily.filter(pl.col("date") < days[20]).with_columns(shop_id=2)
    pl.concat([daily, late]).write_csv(tmp_path / "sales.csv")
    assert score_sales(Registry(shop_home), reader := Reader(), tmp_path / "sales.csv") == [score]
    assert "missing from shop 2" in reader.tables[0].notes[0]
    daily.filter(pl.col("date") < days[20]).write_csv(tmp_path / "sales.csv")
    with pytest.raises(DataError, match="no whole period"):
        score_sales(Registry(shop_home), Reader(), tmp_path / "sales.csv")
