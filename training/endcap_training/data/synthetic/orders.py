"""Synthetic order lines, for shops of three shapes."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from endcap_training.data.synthetic.products import products


def orders(seed: int = 0, *, baskets: int = 3000, customers: int = 200, days: int = 180) -> pl.DataFrame:
    """The demo shop. A basket is mostly one theme in one colour, and a customer keeps returning to a favourite."""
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


def cafe_orders(seed: int = 0, *, baskets: int = 9000, products: int = 90) -> pl.DataFrame:
    """A till with a short menu, and no customers, prices or quantities.

    Orders hold two or three products. Some products go in pairs, and mornings and afternoons have their own favourites.
    """
    rng = np.random.default_rng(seed)
    appeal = 1 / np.arange(1, products + 1) ** 1.1 * rng.lognormal(0, 0.8, (2, products))
    appeal /= appeal.sum(axis=1, keepdims=True)
    partners, loyalty = rng.permutation(products), rng.beta(1, 3, products)
    order = np.arange(baskets).repeat(1 + rng.poisson(0.9, baskets))
    afternoon = rng.random(baskets) < 0.5
    item = np.where(afternoon[order], *(rng.choice(products, len(order), p=shares) for shares in appeal))
    paired = rng.random(len(order)) < loyalty[item]
    hours = 24 * rng.integers(160, size=baskets) + 8 + 5 * afternoon + rng.uniform(0, 5, baskets)
    return _table(np.r_[order, order[paired]], np.r_[item, partners[item[paired]]], hours / 24)


def grocery_orders(
    seed: int = 0, *, baskets: int = 80_000, products: int = 50_000, customers: int = 8000
) -> pl.DataFrame:
    """A large range, of which each customer keeps buying the same few dozen products.

    About 60% of the lines are such staples. The rest are a recipe's products, or anything from the customer's aisles.
    Codes say nothing of a product, and a name gives only its aisle and its brand.
    """
    rng = np.random.default_rng(seed)
    aisle_size, recipe_size, staples_each = 50, 5, 24
    aisles = products // aisle_size

    def skewed(limit: int, size: int | tuple[int, int]) -> NDArray[np.int64]:
        return (limit * rng.random(size) ** 2).astype(np.int64)

    def from_aisles(who: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.asarray(liked[who, rng.integers(8, size=len(who))] * aisle_size + skewed(aisle_size, len(who)))

    liked = skewed(aisles, (customers, 8))
    staples = from_aisles(np.arange(customers).repeat(staples_each)).reshape(customers, staples_each)
    recipes = rng.permutation(products)[: products // recipe_size * recipe_size].reshape(-1, recipe_size)
    customer = rng.integers(customers, size=baskets)
    habitual, browsed = (np.arange(baskets).repeat(rng.poisson(mean, baskets)) for mean in (7, 2))
    cooked, part = np.nonzero((rng.random((baskets, 1)) < 0.6) & (rng.random((baskets, recipe_size)) < 0.7))
    item = np.r_[
        staples[customer[habitual], skewed(staples_each, len(habitual))],
        from_aisles(customer[browsed]),
        recipes[skewed(len(recipes), baskets)[cooked], part],
    ]
    order = np.r_[habitual, browsed, cooked]
    brand, price = rng.integers(aisles, size=products), rng.lognormal(1, 0.6, products).round(2)
    return _table(order, rng.permutation(products)[item], rng.uniform(0, 180, baskets)).with_columns(
        customer_id=customer[order],
        description=pl.format("brand{} aisle{}", pl.Series(brand[item]), pl.Series(item // aisle_size)),
        price=price[item],
    )


def _table(order: NDArray[np.int64], item: NDArray[np.int64], days: NDArray[np.float64]) -> pl.DataFrame:
    """`order` and `item` are by line, and `days` by order."""
    times = np.datetime64("2024-01-01", "ms") + (days[order] * 1440).astype("timedelta64[m]")
    return pl.DataFrame({"order_id": order + 1, "item_id": item + 1, "timestamp": times})
