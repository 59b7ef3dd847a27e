"""A shop whose latest upload is missing."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_training.data.reader import Reader
from endcap_training.forecast import catalogue_files
from endcap_training.forecast.assortment import open_shops
from tests.forecast.shops import month, monthly, rows, trainer_of

END = date(2023, 6, 30)
DAYS = pl.date_range(date(2023, 1, 1), END, eager=True)
#: Shop c is twice as big, everyone sells more at weekends, and June is twice as busy.
DAILY = rows(
    *(
        (day, shop, item, (1 + (shop == "c")) * (1 + (day.weekday() > 4)) * (1 + (day.month == 6)) * 50)
        for day in DAYS
        for shop in "abc"
        for item in "ij"
    )
)


def read(folder, sales, **options):
    reader = Reader()
    return trainer_of(folder, sales=sales, **options).read(reader), " ".join(reader.tables[0].notes)


def without(sales, shops, after):
    return sales.filter(~(pl.col("shop_id").is_in(shops) & (pl.col("date") > after)))


def last_period(history):
    return history.grid(history.periods - 1, np.arange(len(history.catalogue.items)), np.arange(3))


@pytest.mark.parametrize("unit", ["month", "week"])
@pytest.mark.parametrize("days_missing", [1, 12, 30, 45])
def test_missing_days_are_named_and_estimated(tmp_path, unit, days_missing):
    last = END - timedelta(days_missing)
    history, notes = read(tmp_path, without(DAILY, ["c"], last), unit=unit)
    whole, _ = read(tmp_path, DAILY, unit=unit)
    assert f"missing from shop c (last sale {last})" in notes
    assert open_shops(history).all()
    assert last_period(history) == pytest.approx(last_period(whole), rel=0.01)
    # An estimate is no target to learn from or to score on.
    assert history.on_sale(history.periods - 1)[1].tolist() == ([0, 1, 2] if days_missing == 1 else [0, 1])


def test_a_missing_month_follows_the_other_shops_launches_and_ends(tmp_path):
    units = np.zeros((6, 3, 4))
    units[:, :, 0], units[:-1, :, 1], units[-1, :, 2], units[:, 2, 3] = 100, 100, 40, 10
    history, _ = read(tmp_path, without(monthly(units), ["s2"], month(4)))
    steady, ended, launched, exclusive = last_period(history)[:, 2]
    assert (steady, ended, launched) == (pytest.approx(100, rel=0.05), 0, pytest.approx(40, rel=0.1))
    assert exclusive > 0


@pytest.mark.parametrize(
    ("sales", "options", "note", "is_open"),
    [
        pytest.param(without(DAILY, ["c"], date(2023, 4, 30)), {}, "read as closed", False, id="long silent"),
        pytest.param(
            without(DAILY, ["c"], date(2023, 6, 20)), {"closed_shops": ["c"]}, "", False, id="said to be closed"
        ),
        pytest.param(
            DAILY.filter((pl.col("shop_id") != "c") | (pl.col("date").dt.weekday() < 4)),
            {},
            "",
            True,
            id="shut from Thursdays",
        ),
        pytest.param(
            DAILY.with_columns(pl.col("quantity") * ((pl.col("shop_id") != "c") | (pl.col("date") < END))),
            {},
            "",
            True,
            id="reports zeros",
        ),
        pytest.param(
            DAILY.filter((pl.col("shop_id") != "c") | pl.col("date").dt.month().is_in([1, 5])),
            {},
            "",
            False,
            id="now and then",
        ),
    ],
)
def test_other_silences_are_not_filled(tmp_path, sales, options, note, is_open):
    history, notes = read(tmp_path, sales, **options)
    assert notes.startswith(note) if note else not notes
    assert open_shops(history)[2] == is_open
    assert history.cells["sold"].sum() == sales["quantity"].sum()


@pytest.mark.parametrize(
    ("sales", "message"),
    [
        (
            without(DAILY, ["b", "c"], date(2023, 5, 31)),
            "most of the last month's sales are missing.*--through 2023-05-31",
        ),
        (pl.concat([DAILY, rows((date(2024, 6, 30), "a", "i", 1))]), r"stray dates, as at line 1088, or .*--through"),
        (pl.concat([rows((date(1999, 6, 30), "a", "i", 1)), DAILY]), r"stray dates, as at line 2$"),
    ],
)
def test_an_end_that_few_shops_reach_is_refused(tmp_path, sales, message):
    with pytest.raises(DataError, match=message):
        read(tmp_path, sales)


def test_a_closed_shop_must_be_in_the_sales(tmp_path):
    with pytest.raises(InvalidArgumentError, match="no shop 'z'"):
        read(tmp_path, DAILY, closed_shops=["z"])


@pytest.mark.parametrize(("limit", "grid"), [("MAX_PAIRS", "2 items in 3 shops"), ("MAX_TOTALS", "over 6 periods")])
def test_a_grid_past_the_limit_is_refused(tmp_path, monkeypatch, limit, grid):
    monkeypatch.setattr(catalogue_files, limit, 5)
    with pytest.raises(DataError, match=grid):
        read(tmp_path, DAILY)
