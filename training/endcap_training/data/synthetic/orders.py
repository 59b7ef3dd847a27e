"""Synthetic order lines. A basket is mostly one theme in one colour, and a customer keeps returning to a favourite."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from endcap_training.data.synthetic.products import products


def orders(seed: int = 0, *, baskets: int = 3000, customers: int = 200, days: int = 180) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    shelf = products()
    appeal = shelf["appeal"].to_numpy()
    sets = (shelf["category"] + shelf["colour"]).rank("dense").to_numpy()
    favourites = rng.choice(len(shelf), customers, p=appeal)
    lines = []
    for basket, day in enumerate(np.sort(rng.uniform(0, days, baskets))):
        customer = int(rng.integers(customers)) if rng.random() < 0.8 else None
        first = rng.choice(len(shelf), p=appeal)
        matching = np.flatnonzero((sets == sets[first]) & (rng.random(len(shelf)) < 0.6))
        extras = [favourites[customer]] if customer is not None and rng.random() < 0.5 else []
        time = datetime(2024, 1, 1) + timedelta(minutes=int(day * 1440))
        for row in np.unique([first, *matching, *extras, *rng.choice(len(shelf), rng.poisson(0.5), p=appeal)]):
            who = None if customer is None else f"C{customer + 1}"
            lines.append((str(50001 + basket), int(row), int(rng.integers(1, 4)), time, who))
    table = pl.DataFrame(lines, schema=["order_id", "row", "quantity", "timestamp", "customer_id"], orient="row")
    sold = shelf[table["row"]].select("item_id", "category", "price", description="name")
    return table.drop("row").hstack(sold)
