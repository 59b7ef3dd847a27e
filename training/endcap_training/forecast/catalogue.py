"""The shops, items and categories, and all that their names give away. Nothing here depends on what was sold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from endcap_services.predictors.forecast.traits import name_keys, title_first
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Texts
from endcap_services.predictors.text import TextIndex, Tfidf, words_of
from endcap_training.data.ids import index_of, rows_of

#: A term in more names than this says little, and would make each search as slow as the catalogue is long.
MAX_NAMES_A_TERM = 2000
#: What divides a category's name into levels, as in "Games - PS4" or "Home > Kitchen".
_LEVELS = re.compile(r"\s[-–—]\s|[>/|:»]")


@dataclass(frozen=True)
class Catalogue:
    shops: IdIndex
    items: IdIndex
    names: list[str]
    #: The rows of each item in the groups of `traits.GROUPS`, and the number of rows that each group has.
    groups: dict[str, NDArray[np.int32]]
    sizes: dict[str, int]
    #: (shops,) each.
    cities: NDArray[np.int32]
    shop_types: NDArray[np.int32]
    #: What a `Describer` reads, for the artifact.
    arrays: dict[str, NDArray[Any]]

    @property
    def no_category(self) -> int:
        """The row of the empty category, or UNKNOWN if every item has a real one."""
        return IdIndex(self.arrays["category_ids"]).row("")


def build_catalogue(items: pl.DataFrame, shops: pl.DataFrame, categories: pl.DataFrame) -> Catalogue:
    """Each frame has one row an id, in order, and no nulls. Items without a category have the empty one.

    `items` has item, name, category and listed; `shops` has shop, shop_name, city and shop_type; `categories` has
    category and category_name.
    """
    category_ids = index_of(categories["category"])
    category = rows_of(items["category"], category_ids).to_numpy()
    levels = [_LEVELS.split(name) for name in categories["category_name"]]
    types = _codes(["".join(words_of(parts[0])[:1]) for parts in levels])
    subtypes = _codes([" ".join(words_of(parts[-1])) for parts in levels])

    words = [words_of(name) for name in items["name"]]
    groups = {"category": category, "type": types[category]}
    sizes = {"category": len(category_ids), "type": int(types.max()) + 1}
    arrays: dict[str, NDArray[Any]] = {}
    keys = [name_keys(name, row) for name, row in zip(words, category.tolist(), strict=True)]
    for group in name_keys([], 0):
        texts = [key[group] for key in keys]
        index = IdIndex.of(texts)
        arrays[f"{group}_keys"], groups[group], sizes[group] = index.array, _codes(texts), len(index)

    shop_ids, item_ids = index_of(shops["shop"]), index_of(items["item"])
    arrays |= TextIndex.pack("titles", list(map(title_first, words)), range(3, 4), max_texts=MAX_NAMES_A_TERM)
    arrays |= Tfidf.pack("words", items["name"].to_list(), grams=range(0))
    arrays |= Texts.pack("category_names", categories["category_name"])
    arrays |= Texts.pack("names", items["name"])
    arrays |= Texts.pack("shop_names", shops["shop_name"])
    arrays |= {
        "shop_ids": shop_ids.array,
        "item_ids": item_ids.array,
        "category_ids": category_ids.array,
        "item_category": category,
        "item_listed": items["listed"].to_numpy(),
        "item_first_words": groups["first_words"],
        "category_type": np.append(types, np.int32(UNKNOWN)),
        "category_subtype": np.append(subtypes, np.int32(UNKNOWN)),
    }
    # Where the table has no such columns, a name is read as "city, type, the rest".
    named = [[*words_of(name), "", ""] for name in shops["shop_name"]]
    cities = _codes([city or name[0] for city, name in zip(shops["city"], named, strict=True)])
    shop_types = _codes([kind or name[1] for kind, name in zip(shops["shop_type"], named, strict=True)])
    return Catalogue(shop_ids, item_ids, items["name"].to_list(), groups, sizes, cities, shop_types, arrays)


def _codes(texts: Sequence[str]) -> NDArray[np.int32]:
    return IdIndex.of(texts).rows(texts).astype(np.int32)
