"""Synthetic daily sales: a shop's size × an item's appeal × a season that peaks in December."""

from datetime import date

import numpy as np
import polars as pl

from endcap_training.data.synthetic.products import products


def sales(seed: int = 0, *, shops: int = 4, months: int = 24) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    shelf = products()
    end = date(2023 + months // 12, months % 12 + 1, 1)
    days = pl.date_range(date(2023, 1, 1), end, closed="left", eager=True)
    season = 1 + 0.4 * np.cos(2 * np.pi * days.dt.month().to_numpy() / 12)
    rate = 20 * np.einsum("d,s,i->dsi", season, rng.uniform(0.5, 1.5, shops), shelf["appeal"].to_numpy())
    units = rng.poisson(rate)
    day, shop, item = np.nonzero(units)
    return pl.DataFrame(
        {"date": days[day], "shop_id": shop + 1, "item_id": shelf["item_id"][item], "quantity": units[day, shop, item]}
    )
