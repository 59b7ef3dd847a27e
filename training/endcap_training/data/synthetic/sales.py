"""Synthetic daily sales: a shop's size × an item's appeal × a season that peaks in December.

Red and White products launch along the way, at twice their settled rate. A few products have yet to launch.
"""

from datetime import date

import numpy as np
import polars as pl

from endcap_training.data.synthetic.products import products

_COMING = {"2001": ("Silver Teapot", "Tea"), "2002": ("Silver Whisk", "Baking"), "2003": ("Picnic Chair", "Picnic")}


def catalogue() -> pl.DataFrame:
    coming = pl.DataFrame(
        [(item, *rest) for item, rest in _COMING.items()], ["item_id", "name", "category"], orient="row"
    )
    return pl.concat([products().select(coming.columns), coming])


def sales(seed: int = 0, *, shops: int = 4, months: int = 24) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    shelf = products()
    end = date(2023 + months // 12, months % 12 + 1, 1)
    days = pl.date_range(date(2023, 1, 1), end, closed="left", eager=True)
    season = 1 + 0.4 * np.cos(2 * np.pi * days.dt.month().to_numpy() / 12)
    month = ((days.dt.year() - 2023) * 12 + days.dt.month() - 1).to_numpy()
    launch = np.where(shelf["colour"].is_in(["Red", "White"]), rng.integers(1, max(months, 2), shelf.height), -99)
    age = month[:, None] - launch
    life = (age >= 0) * (1 + 0.5 ** age.clip(0))
    rate = 20 * np.einsum("d,di,s,i->dsi", season, life, rng.uniform(0.5, 1.5, shops), shelf["appeal"].to_numpy())
    units = rng.poisson(rate)
    day, shop, item = np.nonzero(units)
    return pl.DataFrame(
        {"date": days[day], "shop_id": shop + 1, "item_id": shelf["item_id"][item], "quantity": units[day, shop, item]}
    )
