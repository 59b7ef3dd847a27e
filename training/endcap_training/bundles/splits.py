"""Ways to divide order lines into what a model learns from and what it is scored on. An order is never divided."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from endcap_services.errors import DataError
from endcap_training.bundles.baskets import latest_period

#: A shop needs this many orders of several products.
MIN_BASKETS = 20
DEFAULT_RATIOS = (60.0, 20.0, 20.0)


class Fold(NamedTuple):
    training: pl.DataFrame
    #: By name: "test", and "validation" before it where three ratios were given.
    held_out: dict[str, pl.DataFrame]


def folds(lines: pl.DataFrame, kind: str, ratios: Sequence[float] | None, count: int, seed: int) -> Iterator[Fold]:
    """`kind` is time, invoice, customer or kfold. `count` is for kfold, and `ratios` for the others."""
    if kind == "time" and not ratios:
        past, latest = split_latest(lines)
        yield Fold(past, {"test": latest})
        return
    _orders(lines)
    position = _positions(lines, kind, seed)
    if kind == "kfold":
        number = (position * count).floor()
        yield from (Fold(lines.filter(number != fold), {"test": lines.filter(number == fold)}) for fold in range(count))
        return
    bounds = np.cumsum([0, *(ratios or DEFAULT_RATIOS)])
    training, *rest = (lines.filter(position.is_between(*span, "left")) for span in pairwise(bounds / bounds[-1]))
    yield Fold(training, dict(zip(["validation", "test"][-len(rest) :], rest, strict=True)))


def split_latest(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`lines` is from `read_transactions`, so each order's lines are together and the oldest order is first."""
    orders = _orders(lines)
    start = orders["lines"][: latest_period(orders["day"].to_numpy(), orders["size"].to_numpy())].sum()
    return lines[: int(start)], lines[int(start) :]


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    orders = lines.group_by("order", maintain_order=True).agg(
        lines=pl.len(), size=pl.n_unique("item"), day=(pl.min("time").dt.epoch("s") / 86_400).fill_null(0)
    )
    if (several := (orders["size"] > 1).sum()) < MIN_BASKETS:
        raise DataError(f"too little history: {several} orders have two or more products, and {MIN_BASKETS} must")
    return orders


def _positions(lines: pl.DataFrame, kind: str, seed: int) -> pl.Series:
    """For each line a number from 0 to 1, the same for all that must stay together, and evenly spread over those."""
    unit = pl.col("order")
    if kind == "customer":
        if lines["customer"].null_count() == len(lines):
            raise DataError("a split by customer needs a customer column; name it with --column customer=NAME")
        unit = pl.coalesce("customer " + pl.max("customer").over("order"), "guest " + unit)
    units = lines.select(unit).to_series()
    names = units.unique(maintain_order=True)
    ranks = np.arange(len(names)) if kind == "time" else np.random.default_rng(seed).permutation(len(names))
    return units.replace_strict(names, pl.Series((ranks + 0.5) / len(names)))
