import math
import os
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from endcap.v1.prices_pb2 import BatchPredictPricesRequest, PredictPriceRequest
from endcap_services.api.base import Resources
from endcap_services.api.prices import Api
from endcap_services.errors import InvalidArgumentError
from endcap_services.registry.registry import Registry
from endcap_training.batch import predict_file
from endcap_training.data.reader import Reader
from endcap_training.data.synthetic.products import price_list, products
from endcap_training.encoders import load_encoder
from endcap_training.prices.levels import split_prices
from endcap_training.prices.model import fit_prices
from endcap_training.prices.tasks import PRICES
from endcap_training.prices.trainer import PriceTrainer


@pytest.fixture(scope="module")
def api(trained):
    registry = Registry(trained("prices"))
    return registry.load(registry.get("prices"))


def ask(api, description, **fields):
    return api.predict_price(PredictPriceRequest(description=description, **fields))


def prepared(table, folder, **options):
    table.write_csv(folder / "lines.csv")
    trainer = PriceTrainer(transactions=folder / "lines.csv", **options)
    return trainer, trainer.read(Reader())


def api_of(trainer, data):
    return Api(trainer.fit(data), "1", "", Resources())


def monthly_sales(shelf, inflation):
    """Each product sells in each month of 2024, and prices rise by `inflation` a month."""
    months = pl.DataFrame({"date": pl.date_range(date(2024, 1, 15), date(2024, 12, 15), "1mo", eager=True)})
    rise = (1 + inflation) ** (pl.col("date").dt.month() - 1)
    return (
        shelf.select("item_id", "name", "price")
        .join(months, how="cross")
        .with_columns((pl.col("price") * rise).round(2))
    )


def test_a_new_colour_costs_what_its_kind_does(api):
    for description, usual in [("Yellow Teapot", 24), ("yellow NAPKINS", 2.2), ("Picnic Basket, yellow", 45)]:
        reply = ask(api, description)
        assert float(reply.price) == pytest.approx(usual, rel=0.35)
        assert float(reply.low) < float(reply.price) < float(reply.high)


def test_similar_products_come_with_their_prices(api):
    similar = ask(api, "blue teapot").similar_products
    assert (similar[0].item_id, similar[0].price, similar[0].similarity) == ("1001", "24.00", pytest.approx(1))
    assert [product.similarity for product in similar] == sorted((p.similarity for p in similar), reverse=True)


def test_an_unfamiliar_description_gets_the_named_fallback(api):
    reply = ask(api, "茶壶")
    assert (reply.source, list(reply.similar_products)) == ("median", [])
    assert float(reply.price) == pytest.approx(price_list()["price"].median(), rel=0.01)


def test_an_answer_is_the_same_alone_in_a_batch_and_in_a_file(api, trained, tmp_path):
    names = ["Red Whisk", "茶壶", "=Small Flask"]
    alone = [ask(api, name) for name in names]
    batch = api.batch_predict_prices(BatchPredictPricesRequest(requests=[{"description": name} for name in names]))
    assert list(batch.responses) == alone

    pl.DataFrame({"description": names}).write_csv(tmp_path / "new.csv")
    predict_file(PRICES, trained("prices"), tmp_path / "new.csv", tmp_path / "out.csv")
    written = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert written["price"].to_list() == [reply.price for reply in alone]
    assert written["description"][2] == "'=Small Flask"


def test_a_bad_date_names_its_field(api):
    with pytest.raises(InvalidArgumentError, match=r"^date: "):
        ask(api, "Teapot", date="1/2/2024")


def test_prices_follow_the_shops_level_and_stay_flat_past_the_data(tmp_path):
    api = api_of(*prepared(monthly_sales(products(), 0.05), tmp_path))
    days = ("2024-01-20", "2024-12-20", "2030-01-01", "")
    first, last, later, unset = (float(ask(api, "Yellow Teapot", date=day).price) for day in days)
    assert last / first == pytest.approx(1.05**11, rel=0.02)
    assert last == later == unset


@pytest.mark.parametrize("inflation", [0, 0.03])
def test_the_level_is_found_in_a_range_that_turns_over_and_grows_dearer(inflation):
    rows = [
        (f"{item}", datetime(2024, month, 1), 2.0**item * math.exp(inflation * month))
        for item in range(1, 10)
        for month in range(item, item + 3)
    ]
    usual, levels = split_prices(pl.DataFrame(rows, ["item", "time", "price"], orient="row"))
    assert levels["level"].to_list() == pytest.approx([inflation * (month - 11) for month in range(1, 12)], abs=1e-9)
    assert usual["log_price"].to_list() == pytest.approx([item * math.log(2) + 11 * inflation for item in range(1, 10)])


def test_the_newest_products_and_their_period_are_held_out(tmp_path):
    newest = pl.col("item_id") > "1108"
    sales = monthly_sales(products(), 0).filter(~newest | (pl.col("date") > date(2024, 11, 1)))
    trainer, data = prepared(sales, tmp_path)
    split = trainer.split(data)
    assert split.held_out["item"].n_unique() == 12
    assert split.past["time"].max() < split.held_out["time"].min()


@pytest.mark.parametrize(("price", "expected"), [(1200, "1200"), (3.5, "3.50"), (0.125, "0.125")])
def test_a_shop_with_one_price_and_one_name_gets_that_price_in_its_own_decimals(tmp_path, price, expected):
    shelf = pl.DataFrame({"item_id": range(50), "name": "Widget", "price": price})
    assert ask(api_of(*prepared(shelf, tmp_path)), "widget").price == expected


def test_the_range_holds_about_eight_in_ten_prices(tmp_path):
    rng = np.random.default_rng(0)
    kinds = rng.integers(60, size=2000)
    noise = np.where(kinds % 2, 0.05, 0.4) * rng.normal(size=len(kinds))
    shelf = pl.DataFrame({"item_id": range(len(kinds)), "name": [f"kind{k}x model{n}" for n, k in enumerate(kinds)]})
    shelf = shelf.with_columns(price=np.exp(rng.uniform(1, 4, 60)[kinds] + noise).round(2))
    new = shelf[1400:]
    predictor = api_of(*prepared(shelf[:1400], tmp_path)).predictor
    low, _, high = predictor.predict(new["name"].to_list(), [None] * len(new)).prices.T
    assert 0.74 < ((low <= new["price"].to_numpy()) & (new["price"].to_numpy() <= high)).mean() < 0.88
    steady = kinds[1400:] % 2 == 1
    assert np.median(np.log(high / low)[steady]) < np.median(np.log(high / low)[~steady]) / 2


def test_a_missing_encoder_is_explained(tmp_path):
    with pytest.raises(InvalidArgumentError, match=r"--encoder: cannot use onnx/model\.onnx"):
        load_encoder(str(tmp_path))


@pytest.mark.skipif(not os.environ.get("ENDCAP_TEST_ENCODER"), reason="ENDCAP_TEST_ENCODER is not set")
def test_an_encoder_is_kept_only_where_it_helps(tmp_path):
    cheap = "apple banana carrot onion potato lemon tomato cabbage lettuce pear plum peach grape melon garlic celery"
    dear = "piano violin cello guitar trumpet saxophone clarinet flute harp oboe trombone tuba banjo viola drums organ"
    cheap += " spinach radish turnip mango cherry apricot pumpkin cucumber"
    dear += " mandolin bassoon ukulele harmonica xylophone accordion harpsichord synthesizer"
    names, prices = f"{cheap} {dear}".split(), [1.5] * 24 + [900.0] * 24
    table = pl.DataFrame({"name": names, "price": prices}).with_row_index("item_id")
    api = api_of(*prepared(table, tmp_path, encoder=os.environ["ENDCAP_TEST_ENCODER"]))
    assert float(ask(api, "broccoli").price) < 36 < float(ask(api, "bagpipes").price)

    one_price = fit_prices(names, np.zeros(len(names)), load_encoder(os.environ["ENDCAP_TEST_ENCODER"]), seed=0)
    assert "encoder" not in one_price.arrays
