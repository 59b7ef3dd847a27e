"""Small shops for tests, and short ways to fit them."""

from datetime import datetime, timedelta

import polars as pl

from endcap_services.predictors.bundles import BundlePredictor
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.products import Products, describe_products
from endcap_training.bundles.trainer import BundleTrainer
from endcap_training.data.ids import index_of
from endcap_training.data.reader import Reader


def table_of(baskets, customers=None):
    """Order lines from lists of item ids, an hour apart."""
    rows = [
        (str(order), str(item), datetime(2024, 1, 1) + timedelta(hours=order), customers and customers[order])
        for order, basket in enumerate(baskets)
        for item in basket
    ]
    schema = {"order_id": pl.String, "item_id": pl.String, "timestamp": pl.Datetime, "customer_id": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def read(folder, table, catalog=None, **options):
    """A trainer, and its sales."""
    table.write_csv(folder / "orders.csv")
    if catalog is not None:
        catalog.write_csv(folder / "catalog.csv")
        options["catalog"] = folder / "catalog.csv"
    trainer = BundleTrainer(transactions=folder / "orders.csv", **{"trials": 0} | options)
    return trainer, trainer.read(Reader())


def fit(folder, table, catalog=None, **options):
    trainer, sales = read(folder, table, catalog, **options)
    return BundlePredictor(trainer.fit(sales))


def baskets_of(folder, table):
    lines = read(folder, table)[1].lines
    return Baskets.of(lines, Products.of(describe_products(lines)), index_of(lines["customer"]))


def ids(predictor, ranking, count=None):
    return predictor.items.at(ranking.rows[:count])


def same_bytes(first, second):
    arrays = [{name: (a.dtype, a.shape, a.tobytes()) for name, a in one.arrays.items()} for one in (first, second)]
    return arrays[0] == arrays[1] and first.texts == second.texts and first.meta == second.meta
