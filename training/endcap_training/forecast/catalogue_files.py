"""Reads the shops, items and categories, from their own files and from the sales."""

import math
from pathlib import Path

import polars as pl

from endcap_services.errors import DataError
from endcap_training.data.ids import rows_of
from endcap_training.data.reader import Reader
from endcap_training.data.roles import Role
from endcap_training.forecast.catalogue import Catalogue, build_catalogue
from endcap_training.forecast.files import (
    CATEGORIES,
    ITEMS,
    SHOPS,
    Files,
)
from endcap_training.workers import current_cluster

#: Without a cluster, training holds a period's items × shops as one array. With or without, it holds every item's and
#: shop's totals for all the periods.
MAX_PAIRS = 250_000_000
MAX_TOTALS = 100_000_000


def as_rows(frame: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    return frame.with_columns(rows_of(frame["item"], catalogue.items), rows_of(frame["shop"], catalogue.shops))


def read_catalogue(reader: Reader, files: Files, sales: pl.DataFrame, periods: int) -> Catalogue:
    def read(path: Path | None, roles: tuple[Role, ...]) -> pl.DataFrame:
        names = [role.name for role in roles]
        return (
            reader.read(path, roles).frame.select(names)
            if path
            else pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        )

    listed, shops, categories = read(files.items, ITEMS), read(files.shops, SHOPS), read(files.categories, CATEGORIES)
    for path, frame, key in ((files.items, listed, "item"), (files.shops, shops, "shop")):
        if path and not sales[key].is_in(frame[key].implode()).any():
            raise DataError(f"{path} has none of the {key} ids that the sales have, such as {sales[key].min()!r}")
    items = _merged("item", listed.drop("category_name"), sales.select("item", "name", "category"))
    if files.categories and not items["category"].is_in(categories["category"].implode()).any():
        raise DataError(f"no item has a category that {files.categories} lists; --items gives each item's category")
    shops = _merged("shop", shops, sales.select("shop"))
    _check_grid(len(items), len(shops), periods)
    named_by_id = items.select("category", category_name="category")
    return build_catalogue(
        items.with_columns(listed=pl.col("item").is_in(listed["item"].implode())),
        shops,
        _merged("category", categories, listed.select("category", "category_name"), named_by_id),
    )


def _check_grid(items: int, shops: int, periods: int) -> None:
    pairs = math.inf if current_cluster() else MAX_PAIRS
    for grid, cells, limit in (
        (f"{items:,} items in {shops:,} shops", items * shops, pairs),
        (f"{items + shops:,} items and shops over {periods:,} periods", (items + shops) * periods, MAX_TOTALS),
    ):
        if cells > limit:
            raise DataError(
                f"{grid} make a grid of {cells:,} cells, and the limit is {limit:,}; "
                "check that the right columns were taken, or train on a part"
                + (" or with --dask" if limit == pairs else "")
            )


def _merged(key: str, *frames: pl.DataFrame) -> pl.DataFrame:
    """A row for each id, in order. A column has its commonest value in the first frame that has one, or is empty."""
    merged = pl.concat(frame[key].unique() for frame in frames).drop_nulls().unique().to_frame()
    for name in frames[0].drop(key).columns:
        counts = pl.concat(
            frame.group_by(key, name).len().drop_nulls().with_columns(rank=rank)
            for rank, frame in enumerate(frames)
            if name in frame.columns
        )
        best = counts.sort("rank", "len", name, descending=[False, True, False]).unique(key, keep="first")
        merged = merged.join(best.select(key, name), on=key, how="left")
    return merged.fill_null("").sort(key)
