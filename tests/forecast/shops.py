"""Synthetic shops with planted answers, and the shortest ways from their tables to a model."""

from datetime import date

import numpy as np
import polars as pl

from endcap_services.api.base import Resources
from endcap_services.api.forecast import Api
from endcap_training.data.reader import Reader
from endcap_training.forecast.trainer import ForecastTrainer

COLUMNS = ["date", "shop_id", "item_id", "quantity"]
#: A series → how many units each of its titles sells at launch, in a shop of size one.
SERIES = {"Dragon Saga": 30, "Ночной дозор": 14, "星の物語": 22, "Tax Guide": 2, "किसान कथा": 1, "Knitting Today": 3}
CHAIN_MONTHS = 20


def month(number):
    return date(2023 + number // 12, number % 12 + 1, 1)


def rows(*lines, extra=()):
    return pl.DataFrame(list(lines), [*COLUMNS, *extra], orient="row", infer_schema_length=None)


def monthly(units):
    """(months, shops, items) → sales. Shops are s0, s1… and items i0, i1…"""
    return rows(*((month(m), f"s{s}", f"i{i}", float(units[m, s, i])) for m, s, i in np.argwhere(units).tolist()))


def daily(first, last, *, skip_weekday=None):
    days = pl.date_range(first, last, eager=True)
    return rows(*((day, "s", "i", 1) for day in days if day.weekday() != skip_weekday))


def chain():
    """Each series launches a title a month, which then fades. Shop `gone` has closed, and `fair` opens yearly."""
    rng, sales, items = np.random.default_rng(0), [], []
    sizes = {"big": 2, "mid": 1, "small": 0.5, "gone": 1, "fair": 1}
    trades = {"gone": range(15), "fair": (7, 19)}

    def sell(item, rates):
        for shop, size in sizes.items():
            for now in trades.get(shop, range(CHAIN_MONTHS)):
                if units := rng.poisson(size * rates[now]):
                    sales.append((month(now), shop, item, units))

    months = np.arange(CHAIN_MONTHS)
    for number, (series, size) in enumerate(SERIES.items()):
        for launch in range(CHAIN_MONTHS + 1):
            items.append((f"{number}-{launch}", f"{series} {launch + 100}", "1"))
            sell(items[-1][0], np.where(months >= launch, size * 0.5 ** (months - launch), 0))
    staples = {f"staple{number}": np.full(CHAIN_MONTHS, 4.0 + number) for number in range(12)}
    staples |= {"dropped": 10.0 * (months < 17), "seasonal": 20.0 * np.isin(months % 12, (8, 9)) + 20 * (months == 0)}
    for item, rates in staples.items():
        items.append((item, f"Battery {item}", "2"))
        sell(item, rates)
    sales += [(month(now), "big", "exclusive", 10) for now in range(CHAIN_MONTHS)]
    return {
        "sales": rows(*sales),
        "items": pl.DataFrame(
            [*items, ("exclusive", "Gold Lamp", "2")], ["item_id", "item_name", "category_id"], orient="row"
        ),
        "categories": pl.DataFrame({"category_id": ["1", "2"], "category_name": ["Books - Fiction", "Home - Power"]}),
        "shops": pl.DataFrame(
            {"shop_id": list(sizes), "shop_name": ["Leeds Mall", "!Leeds Kiosk", "York Mall", "Hull", "Fair"]}
        ),
    }


def trainer_of(folder, **options):
    """Options that are tables are saved as files."""
    for name, table in options.items():
        if isinstance(table, pl.DataFrame):
            options[name] = folder / f"{name}.csv"
            table.write_csv(options[name])
    return ForecastTrainer(**options)


def history_of(folder, **options):
    return trainer_of(folder, **options).read(Reader())


def api_of(artifact):
    return Api(artifact, "1", "", Resources())


def fitted(folder, **options):
    trainer = trainer_of(folder, **options)
    return api_of(trainer.fit(trainer.read(Reader())))
