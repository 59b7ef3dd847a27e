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
from endcap_training.data.table import Table

STOCK = Role("stock", Kind.NUMBER, "stock in_stock on_hand stock_level inventory available quantity qty")
_FACTS = (STOCK, PRICE, COST, NAME, CATEGORY, PARENT)
ROLES = (ITEM, *(role.optional() for role in (SHOP, *_FACTS)))


def update_catalog(home: Path, path: Path, reader: Reader, as_of: datetime | None = None) -> tuple[int, int]:
    """Store all of the file or none of it, and return how many values were applied and how many were outdated."""
    table = read_feed(reader, path)
    return Registry(home).catalog.update(_facts_of(table.frame), as_of)


def read_feed(reader: Reader, path: Path) -> Table:
    feed = reader.read_questions(path, ROLES)
    reader.check_column_choices()
    table = feed.table
    table.frame = pl.concat(part.select("line", *(role.name for role in ROLES)) for part in feed.parts)
    if not any(role.name in table.columns for role in _FACTS):
        raise DataError(f"{path} has none of the columns {', '.join(role.name for role in _FACTS)}")
    faults = {
        "a price or cost is negative or too large": ~pl.col("price", "cost").is_between(0, MAX_AMOUNT),
        f"a text is over {MAX_TEXT_CHARACTERS:,} characters long": pl.col("name", "category").str.len_chars()
        > MAX_TEXT_CHARACTERS,
    }
    # Which of two values is the later cannot be told from the order of rows or the names of files.
    for name in (role.name for role in _FACTS):
        first = pl.col(name).drop_nulls().first().over("item", "shop")
        faults[f"an earlier row gives the same item and shop another {name}"] = pl.col(name) != first
    for fault, is_faulty in faults.items():
        if len(lines := table.frame.filter(pl.any_horizontal(is_faulty))["line"]):
            raise DataError(f"{path}, {table.place(lines[0])}: {fault}")
    return table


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
