"""Reads a stock or price file into the live catalogue."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import polars as pl

from endcap_services.api.fields import MAX_AMOUNT, MAX_TEXT_CHARACTERS
from endcap_services.errors import DataError
from endcap_services.predictors.catalog import ALL_SHOPS, Fact
from endcap_services.predictors.money import SCALE
from endcap_services.registry.registry import Registry
from endcap_training.data.reader import Reader
from endcap_training.data.roles import CATEGORY, COST, ITEM, NAME, PARENT, PRICE, SHOP, Kind, Role

STOCK = Role("stock", Kind.NUMBER, "stock in_stock on_hand stock_level inventory available quantity qty")
_FACTS = (STOCK, PRICE, COST, NAME, CATEGORY, PARENT)


def update_catalog(home: Path, path: Path, reader: Reader, as_of: datetime | None = None) -> tuple[int, int]:
    """Store all of the file or none of it, and return how many values were applied and how many were outdated."""
    table = reader.read_questions(path, (ITEM, *(role.optional() for role in (SHOP, *_FACTS))))
    reader.check_column_choices()
    if not any(role.name in table.columns for role in _FACTS):
        raise DataError(f"{path} has none of the columns {', '.join(role.name for role in _FACTS)}")
    unsound = pl.any_horizontal(
        ~pl.col("price", "cost").is_between(0, MAX_AMOUNT),
        pl.col("name", "category").str.len_chars() > MAX_TEXT_CHARACTERS,
    )
    if len(lines := table.frame.filter(unsound)["line"]):
        raise DataError(f"{path}, line {lines[0]}: a price or cost is negative or too large, or a text is too long")
    return Registry(home).catalog.update(_facts_of(table.frame), as_of)


def _facts_of(frame: pl.DataFrame) -> Iterator[Fact]:
    values = frame.select(
        "item",
        pl.col("shop").fill_null(ALL_SHOPS),
        # Stock systems show an oversold product as negative, and goods sold by weight in fractions.
        pl.col("stock").ceil().clip(0, 2**31 - 1).cast(pl.Int64),
        (pl.col("price", "cost") * SCALE).round().cast(pl.Int64),
        "name",
        "category",
        parent_id="parent",
    )
    for field in values.columns[2:]:
        for item_id, shop_id, value in values.select("item", "shop", field).drop_nulls().iter_rows():
            yield Fact(item_id, shop_id, field, value)
