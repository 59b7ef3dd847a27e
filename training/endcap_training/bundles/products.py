"""What is known of each product: the catalogue's word where there is one, and otherwise what the sales show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.errors import DataError
from endcap_services.predictors.ids import IdIndex
from endcap_services.predictors.money import NO_PRICE, SCALE
from endcap_services.predictors.ragged import Texts
from endcap_services.predictors.text import TextIndex
from endcap_training.data.ids import index_of
from endcap_training.data.reader import Reader
from endcap_training.data.roles import CATEGORY, COST, ITEM, NAME, PARENT, PRICE
from endcap_training.data.table import Table

CATALOG_ROLES = (ITEM, *(role.optional() for role in (NAME, CATEGORY, PRICE, COST, PARENT)))

#: A product's name and price come from this many of its latest sales, so a change shows after half as many.
_NAMING_SALES = 51
_PRICING_SALES = 15
_PRICING_DAYS = 60


def read_catalog(reader: Reader, path: Path) -> Table:
    """One row a product."""
    table = reader.read(path, CATALOG_ROLES)
    table.drop(~pl.struct(pl.exclude("line")).is_first_distinct(), "repeated")
    for problem, rows in {
        "twice, with different values": table.frame.filter(pl.col("item").is_duplicated()),
        "with a negative cost": table.frame.filter(pl.col("cost") < 0),
    }.items():
        if len(rows):
            raise DataError(f"{path} lists product {rows['item'][0]} {problem} ({table.place(rows['line'][0])})")
    return table


def describe_products(lines: pl.DataFrame, catalog: pl.DataFrame | None = None) -> pl.DataFrame:
    """item, name, category, price, cost and parent, sorted by item. `lines` is from `read_transactions`."""
    texts = pl.col("name", "category").drop_nulls().tail(_NAMING_SALES).mode().min()
    products = lines.group_by("item").agg(texts).join(_recent_prices(lines), on="item", how="left")
    products = products.with_columns(cost=pl.lit(None, pl.Float64), parent=pl.lit(None, pl.String))
    if catalog is not None:
        listed = catalog.with_columns(pl.when(pl.col("price") > 0).then("price")).select(products.columns)
        products = pl.concat([listed, products]).group_by("item").agg(pl.all().drop_nulls().first())
    return products.sort("item")


def _recent_prices(lines: pl.DataFrame) -> pl.DataFrame:
    """The median of the latest prices paid, so that neither one deal nor one mistake sets a price.

    Known customers are trusted where there are three such sales: anonymous lines often come from another channel, at
    other prices. The lower median is a price that someone really paid.
    """
    time, known = pl.col("time"), pl.col("customer").is_not_null()
    priced = lines.filter(pl.col("price") > 0).unique(["order", "item", "price"], maintain_order=True)
    recent = priced.filter((time >= time.max().over("item") - pl.duration(days=_PRICING_DAYS)).fill_null(True))
    trusted = recent.filter(known | (known.sum().over("item") < 3))
    return trusted.group_by("item").agg(pl.col("price").tail(_PRICING_SALES).quantile(0.5, "lower"))


@dataclass(frozen=True)
class Products:
    """The products as rows of a model."""

    ids: IdIndex
    #: Their part of the artifact.
    arrays: dict[str, NDArray[Any]]
    #: (products, terms) unit TF-IDF vectors of the name and category.
    words: sparse.csr_array
    #: (products, dimensions) unit vectors of the names from a transformer, where one is in use.
    meanings: NDArray[np.float32] | None = None

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Products":
        """`table` is from `describe_products`."""
        ids = index_of(table["item"])
        # Many tills export the product's name as its only code.
        table = table.with_columns(pl.col("name").fill_null(pl.col("item")), pl.col("category", "parent").fill_null(""))
        texts = TextIndex.pack("text", (table["name"] + " " + table["category"]).to_list(), grams=range(0))
        folded = pl.DataFrame({"id": [item.lower() for item in table["item"]]}).with_row_index("row")
        folded = folded.unique("id", keep="none").sort("id")
        arrays = {
            "item_ids": ids.array,
            "folded_ids": index_of(folded["id"]).array,
            "folded_rows": folded["row"].to_numpy().astype(np.int32),
            **Texts.pack("names", table["name"]),
            **Texts.pack("categories", table["category"]),
            **Texts.pack("parents", table["parent"]),
            "prices": _amounts(table["price"]),
            "costs": _amounts(table["cost"]),
            **texts,
        }
        return cls(ids, arrays, TextIndex(texts, "text").postings.T.tocsr())

    def with_meanings(self, encode: Callable[[Sequence[str]], NDArray[np.float32]]) -> "Products":
        """Vectors are centred, because a transformer finds all of one shop's names somewhat alike."""
        names = Texts(self.arrays, "names")
        vectors = encode([names[row] for row in range(len(self))])
        vectors = vectors - vectors.mean(axis=0)
        return replace(self, meanings=vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6))

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def prices(self) -> NDArray[np.int64]:
        return self.arrays["prices"]


def _amounts(values: pl.Series) -> NDArray[np.int64]:
    return (values * SCALE).round().cast(pl.Int64, strict=False).fill_null(NO_PRICE).to_numpy()
