"""Files → periods, cells and demand."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.forecast.periods import Calendar
from endcap_training.data.reader import Reader
from endcap_training.forecast.dates import period_of, whole_periods
from tests.forecast.shops import chain, daily, history_of, month, monthly, rows, trainer_of

NEW_YEAR = date(2023, 1, 1)


def cube(history, column="units"):
    """(periods, items, shops)"""
    everything = np.arange(len(history.catalogue.items)), np.arange(len(history.catalogue.shops))
    return np.array([history.grid(period, *everything, column) for period in range(history.periods)])


def days_of(sales):
    return sales["date"].to_list()


@pytest.mark.parametrize(
    ("days", "first", "following"),
    [
        pytest.param(days_of(daily(NEW_YEAR, date(2023, 4, 30))), month(0), month(4), id="whole"),
        pytest.param(days_of(daily(NEW_YEAR, date(2023, 4, 29))), month(0), month(3), id="a day short"),
        pytest.param(days_of(daily(NEW_YEAR, date(2023, 5, 1))), month(0), month(4), id="a day over"),
        pytest.param(
            days_of(daily(NEW_YEAR, date(2023, 4, 30), skip_weekday=6)), month(0), month(4), id="shut Sundays"
        ),
        pytest.param(days_of(daily(date(2023, 1, 20), date(2023, 4, 30))), month(1), month(4), id="starts late"),
        pytest.param(days_of(daily(date(2023, 1, 3), date(2023, 4, 30))), month(0), month(4), id="after the holidays"),
        pytest.param([month(n) for n in range(4)], month(0), month(4), id="monthly, on the first"),
        pytest.param([month(n) - timedelta(1) for n in range(1, 5)], month(0), month(4), id="monthly, on the last"),
        pytest.param([date(2023, 1, 2) + timedelta(weeks=n) for n in range(17)], month(0), month(4), id="Mondays"),
        pytest.param(
            [date(2023, 1, 2) + timedelta(weeks=n) for n in range(16)], month(0), month(3), id="a Monday short"
        ),
    ],
)
def test_finds_the_whole_months(days, first, following):
    calendar, periods = whole_periods(days, "month")
    assert (calendar.start(0), calendar.start(periods)) == (first, following)


def test_weeks_start_on_monday_or_on_the_day_of_a_weekly_file():
    calendar, periods = whole_periods(days_of(daily(date(2023, 1, 4), date(2023, 2, 8))), "week")
    assert (calendar.start(0), calendar.start(periods)) == (date(2023, 1, 9), date(2023, 2, 6))
    saturdays = [date(2023, 1, 7) + timedelta(weeks=n) for n in range(6)]
    assert whole_periods(saturdays, "week") == (Calendar("week", saturdays[0]), 6)


@given(st.sampled_from(["month", "week"]), st.dates(date(1990, 1, 1), date(2060, 1, 1)))
def test_every_day_lies_in_its_period(unit, day):
    calendar = Calendar(unit, date(2021, 3, 1))
    period = pl.select(period_of(calendar, pl.lit(day))).item()
    assert calendar.start(period) <= day <= calendar.end(period)


def test_through_settles_what_dates_cannot(tmp_path):
    assert history_of(tmp_path, sales=daily(NEW_YEAR, date(2023, 4, 28)), through="2023-04-30").periods == 4
    assert history_of(tmp_path, sales=monthly(np.ones((5, 1, 1))), through="2023-05-12").periods == 4


def test_an_unfinished_month_is_dropped_and_counted(tmp_path):
    reader = Reader()
    history = trainer_of(tmp_path, sales=daily(NEW_YEAR, date(2023, 4, 10))).read(reader)
    assert cube(history).ravel().tolist() == [31, 28, 31]
    assert reader.tables[0].dropped["in an unfinished last month"][0] == 10


def test_totals_match_a_plain_sum_with_returns_netted_and_a_clip(tmp_path):
    rng, expected, lines = np.random.default_rng(0), np.zeros((4, 5, 3)), []
    for day in days_of(daily(NEW_YEAR, date(2023, 4, 30))) * 2:
        item, shop, units = rng.integers(5), rng.integers(3), int(rng.choice([-3, -1, 1, 2, 4]))
        lines.append((day, f"s{shop}", f"i{item}", units))
        expected[day.month - 1, item, shop] += units
    assert expected.min() < 0
    assert expected.max() > 6
    assert (cube(history_of(tmp_path, sales=rows(*lines), clip=6), "sold") == expected.clip(0, 6)).all()


def test_padding_before_a_launch_and_after_the_end_changes_nothing(tmp_path):
    units = np.ones((4, 1, 2))
    units[:2, 0, 1] = 0
    padding = rows((month(0), "s0", "i1", 0.0), (month(1), "s0", "i1", 0.0), (month(4), "s0", "i0", 0.0))
    history = history_of(tmp_path, sales=pl.concat([monthly(units), padding]))
    assert (history.periods, history.launches.tolist()) == (4, [0, 2])


def test_zeros_for_the_rest_of_a_month_do_not_make_it_whole(tmp_path):
    sales = daily(NEW_YEAR, date(2023, 4, 30)).with_columns(quantity=(pl.col("date") <= date(2023, 4, 26)).cast(int))
    assert history_of(tmp_path, sales=sales).periods == 3


def test_a_weekly_line_out_of_stock_stands_for_seven_days(tmp_path):
    mondays = [date(2023, 1, 2) + timedelta(weeks=n) for n in range(17)]
    lines = rows(*((day, "s", "i", 7 * (n != 6), n == 6) for n, day in enumerate(mondays)), extra=["out_of_stock"])
    assert cube(history_of(tmp_path, sales=lines), "available").ravel().tolist() == [1, 0.75, 1, 1]


@pytest.mark.parametrize("clip", [0, float("nan"), float("inf")])
def test_a_clip_is_a_number_above_zero(tmp_path, clip):
    with pytest.raises(InvalidArgumentError, match="--clip"):
        history_of(tmp_path, sales=STEADY, clip=clip)


def test_a_lone_huge_sale_is_trimmed_but_a_hit_in_every_shop_is_not(tmp_path):
    units = np.full((5, 4, 30), 3.0)
    units[3, 0, 0], units[3, :, 1] = 80_995, 500
    history = history_of(tmp_path, sales=monthly(units))
    demand = cube(history)[3]
    assert demand[0, 0] <= 500
    assert (demand[1] == 500).all()
    assert cube(history, "sold")[3, 0, 0] == 80_995


@pytest.mark.parametrize(("column", "out", "fine"), [("out_of_stock", "TRUE", "false"), ("in_stock", "0", "1")])
@pytest.mark.parametrize("days_out", [15, 30])
def test_days_out_of_stock_are_not_zero_demand(tmp_path, column, out, fine, days_out):
    lines = []
    for day in days_of(daily(NEW_YEAR, date(2023, 5, 31))):
        empty = day.month == 4 and day.day <= days_out
        lines += [(day, "s", "i", 0 if empty else 2, out if empty else fine), (day, "s", "j", 1, fine)]
    history = history_of(tmp_path, sales=rows(*lines, extra=[column]))
    assert cube(history, "sold")[3, 0, 0] == 60 - 2 * days_out
    assert cube(history)[3, 0, 0] == pytest.approx(60, rel=0.05)


def test_names_give_cities_and_types(tmp_path):
    catalogue = history_of(tmp_path, **chain()).catalogue
    big, mid, small = catalogue.shops.rows(["big", "mid", "small"])
    assert catalogue.cities[big] == catalogue.cities[mid] != catalogue.cities[small]
    assert catalogue.shop_types[big] == catalogue.shop_types[small] != catalogue.shop_types[mid]


def test_plans_are_spread_over_the_days_that_they_cover(tmp_path):
    plans = pl.DataFrame(
        {
            "start_date": ["2023-03-17"],
            "end_date": ["2023-04-30"],
            "item_id": ["i0"],
            "price": [5.0],
            "promotion": ["BOGOF"],
        }
    )
    planned = history_of(tmp_path, sales=monthly(np.ones((4, 1, 1))), plans=plans).plans
    assert planned.rows() == [(2, 0, -1, 5, pytest.approx(15 / 31)), (3, 0, -1, 5, 1)]


STEADY = monthly(np.ones((4, 1, 1)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sales": STEADY[:2]}, "too little history: 2 whole months"),
        ({"sales": STEADY.with_columns(quantity=0)}, "has no sales"),
        ({"sales": STEADY.with_columns(quantity=-1)}, "has no sales"),
        ({"sales": pl.concat([STEADY, rows((date(2060, 1, 1), "s0", "i0", 1.0))])}, "stray dates"),
        ({"sales": STEADY, "unit": "week"}, "needs daily or weekly sales"),
        ({"sales": STEADY, "items": pl.DataFrame({"item_id": ["x"]})}, "none of the item ids"),
        ({"sales": STEADY, "categories": pl.DataFrame({"category_id": ["x"]})}, "no item has a category"),
        ({"sales": STEADY, "plans": STEADY}, "neither prices nor promotions"),
        (
            {"sales": STEADY, "plans": pl.DataFrame({"date": [month(4)], "item": ["i0"], "promo": [1]})},
            "no plans for past",
        ),
    ],
)
def test_explains_what_it_cannot_use(tmp_path, options, message):
    with pytest.raises(DataError, match=message):
        history_of(tmp_path, **options)


def test_reads_kaggles_daily_file_as_it_comes(real_data):
    folder = real_data / "1c"
    path = folder / "sales_train_subset.csv.gz"
    history = trainer_of(folder, sales=path, shops=folder / "shops.csv.gz").read(Reader())
    assert (history.calendar.start(0), history.periods) == (date(2013, 1, 1), 33)
    totals = pl.read_csv(path).group_by("date_block_num", "shop_id", "item_id").agg(pl.sum("item_cnt_day").clip(0))
    assert history.cells["sold"].sum() == totals["item_cnt_day"].sum()
    assert np.isfinite(history.cells["price"]).mean() > 0.99
