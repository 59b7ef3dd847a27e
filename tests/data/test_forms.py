"""Each kind of input, saved in each way, gives the same table or names the option that settles it."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from endcap_services.errors import DataError
from endcap_training import catalog_feed
from endcap_training.bundles import transactions
from endcap_training.bundles.products import CATALOG_ROLES
from endcap_training.bundles.tasks import BUNDLES
from endcap_training.data.reader import Reader
from endcap_training.forecast import files
from endcap_training.forecast.tasks import FORECAST
from endcap_training.prices.tasks import PRICES
from endcap_training.visits import tasks
from endcap_training.visits.reading import REVIEWS
from tests.data import forms

ROWS = 12
#: Under each role's usual header.
SAMPLE = pl.DataFrame(
    {
        "id": [str(n + 1) for n in range(ROWS)],
        "order_id": [str(500 + n // 3) for n in range(ROWS)],
        "item_id": ["007", "12", "85123A", "ж/7 b", *map(str, range(20, 28))],
        "shop_id": ["1", "1", "north"] * 4,
        "customer_id": ["17850", "17850", "C9"] * 4,
        "date": [datetime(2024, 3, 5, 9, 5) + timedelta(hours=31 * n) for n in range(ROWS)],
        "description": ['12" RULER', "Café, large", '"Best" mug', "=1+1"] * 3,
        "category": ["Home", None, "Toys"] * 4,
        "quantity": [1200.0, -2.0, 0.25] * 4,
        "price": [1234.5, 2.0, 0.85, 19.99] * 3,
        "rating": [1.0, 4.5, None] * 4,
    }
).with_columns(text="description")
#: The roles of each kind, and the columns of its sample.
KINDS = {
    "order lines": (transactions.ROLES, "order_id item_id date customer_id description category quantity price"),
    "orders and items alone": (transactions.ROLES, "order_id item_id"),
    "price list": (transactions.PRICED_ROLES, "item_id description price"),
    "products": (CATALOG_ROLES, "item_id description category price"),
    "sales": (files.SALES, "date shop_id item_id quantity price"),
    "plans": (files.PLANS, "date item_id price"),
    "reviews": (REVIEWS, "customer_id shop_id rating date text"),
}
QUESTIONS = {
    "stock feed": (catalog_feed.ROLES, "item_id shop_id quantity price"),
    "carts": (BUNDLES.roles, "order_id item_id customer_id"),
    "shops and items": (FORECAST.roles, "id shop_id item_id"),
    "descriptions": (PRICES.roles, "item_id description date"),
    "pairs": (tasks.VISITS.roles, "customer_id shop_id"),
    "users": (tasks.PLACES.roles, "customer_id"),
    "texts": (tasks.CATEGORIES.roles, "id text"),
}


def sample_of(kind):
    return SAMPLE.select((KINDS | QUESTIONS)[kind][1].split())


def table_of(kind, path, **options):
    roles, reader = (KINDS | QUESTIONS)[kind][0], Reader(**options)
    frame = reader.read(path, roles).frame if kind in KINDS else pl.concat(reader.read_questions(path, roles).parts)
    (table,) = reader.tables
    assert table.rows_read == len(frame) + sum(count for count, _ in table.dropped.values())
    return frame.select(role.name for role in roles if role.name in table.columns)


@pytest.mark.parametrize("form", forms.FORMS)
@pytest.mark.parametrize(
    "kind",
    [kind if kind == "order lines" else pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS | QUESTIONS],
)
def test_each_form_gives_the_same_table(kind, form, tmp_path):
    sample = sample_of(kind)
    table = table_of(kind, forms.FORMS[form](sample, tmp_path))
    assert sorted(map(sorted_cells, table.rows())) == sorted(map(sorted_cells, sample.rows()))
    assert_frame_equal(table, table_of(kind, forms.clean(sample, tmp_path)), check_row_order=False)


def sorted_cells(row):
    return sorted(map(repr, row))


@pytest.mark.parametrize("kind", ["sales", "descriptions"])
@pytest.mark.parametrize(("form", "order"), [("day_first", "dmy"), ("dotted", "dmy"), ("month_first", "mdy")])
def test_early_days_alone_name_the_option(kind, form, order, tmp_path):
    early = sample_of(kind).filter(pl.col("date").dt.day() <= 12)
    path = forms.FORMS[form](early, tmp_path)
    with pytest.raises(DataError, match="--date-order"):
        table_of(kind, path)
    assert table_of(kind, path, date_order=order)["time"].to_list() == early["date"].to_list()


@pytest.mark.parametrize("form", ["tabs", "excel", "parquet", "json_lines"])
def test_a_doubtful_comma_names_the_option_in_every_format(form, tmp_path):
    path = forms.FORMS[form](sample_of("price list").with_columns(price=pl.lit("1,234")), tmp_path)
    with pytest.raises(DataError, match="--decimal"):
        table_of("price list", path)
    assert table_of("price list", path, decimal=",")["price"].unique().to_list() == [1.234]
