"""Reads and cleans reviews."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.ids import IdIndex, canonical_id
from endcap_services.predictors.visits.places import category_key
from endcap_training.data.ids import index_of, rows_of
from endcap_training.data.reader import Reader
from endcap_training.data.records import parse_literal
from endcap_training.data.roles import TIME, Kind, Role
from endcap_training.data.table import Table
from endcap_training.visits.log import Log, ones

USER = Role("user", Kind.ID, "user_id reviewer_id customer_id visitor_id author_id user customer reviewer visitor")
BUSINESS = Role(
    "business",
    Kind.ID,
    "business_id place_id venue_id gmap_id shop_id store_id location_id business place venue shop store",
)
RATING = Role("rating", Kind.NUMBER, "rating stars overall review_rating star_rating score", required=False)
TEXT = Role("text", Kind.TEXT, "review_text text review comment body content", required=False)
#: What a business is, which may be several things, and the one thing that a review is about.
CATEGORIES = Role("categories", Kind.TEXT, "categories category_names tags", required=False)
CATEGORY = Role("category", Kind.TEXT, "category_id category category_name", required=False)
VISIT_TIME = Role("time", Kind.TIME, f"unix_review_time visit_time visit_date review_date {TIME.headers}", False)
REVIEWS = (USER, BUSINESS, RATING, VISIT_TIME, TEXT, CATEGORIES, CATEGORY)

#: Without --rating-scale, the scale is the first of these that holds this share of the ratings.
_USUAL_SCALES = ((1, 5), (0, 5), (1, 10), (0, 10), (0, 100))
_SCALE_SHARE = 0.95


def read_log(
    reader: Reader, reviews: Path, businesses: Path | None, scale: tuple[float, float] | None, seed: int
) -> Log:
    if scale and not -np.inf < scale[0] < scale[1] < np.inf:
        raise InvalidArgumentError("--rating-scale", "must be the lowest rating and then the highest, as in 1 5")
    table = reader.read(reviews, REVIEWS)
    scale = (scale or _usual_scale(table.frame["rating"].drop_nulls())) if table.has("rating") else None
    if scale:
        table.drop(~pl.col("rating").is_between(*scale), f"with a rating outside {scale[0]:g} to {scale[1]:g}")
        table.require_rows()
    reviewed = _business_categories(table)
    listed = (
        _business_categories(reader.read(businesses, (BUSINESS, CATEGORIES, CATEGORY))) if businesses else reviewed[:0]
    )
    _drop_repeats(table)

    frame = table.frame.sample(fraction=1, shuffle=True, seed=seed).sort("time", maintain_order=True)
    users, places = index_of(frame["user"]), index_of(frame["business"], listed["business"])
    keys = index_of(reviewed["key"], listed["key"])
    frame = frame.select(
        rows_of(frame["user"], users),
        rows_of(frame["business"], places),
        "rating",
        "time",
        "text",
        labels=_split(frame["category" if table.has("category") else "categories"]),
    )
    return Log(frame, users, places, keys, _matrix(reviewed, places, keys), _matrix(listed, places, keys), scale)


def _usual_scale(ratings: pl.Series) -> tuple[float, float]:
    values = ratings.to_numpy()
    if values.max() > 1:
        for lowest, highest in _USUAL_SCALES:
            # Half a star is the lowest rating wherever there are halves.
            start = 0.5 if lowest == 1 and (values == 0.5).any() and (values == 1.5).any() else float(lowest)
            if np.mean((start <= values) & (values <= highest)) >= _SCALE_SHARE:
                return start, float(highest)
    return float(values.min()), float(values.max())


def _drop_repeats(table: Table) -> None:
    """Keeps a pair's latest rated row, or else its latest row. Ties go by content, so row order never matters."""
    order = pl.col("rating").is_not_null(), "time", "rating", "text", "category", "categories", "line"
    table.frame = table.frame.sort("user", "business", *order)
    table.drop(~pl.struct("user", "business").is_last_distinct(), "repeats of a user's visit to a business")


def _business_categories(table: Table) -> pl.DataFrame:
    """Distinct `business` and `key`, from all of a business's rows. `key` is null for a business with none."""
    cells = table.frame.select("business", name="categories" if table.has("categories") else "category").unique()
    names = cells.with_columns(_split(cells["name"])).explode("name")
    return names.select("business", key=keys_of(names["name"])).unique()


def keys_of(names: pl.Series) -> pl.Series:
    keys = {name: category_key(name) for name in names.drop_nulls().unique()}
    return names.replace_strict(keys, default=None, return_dtype=pl.String)


def _split(cells: pl.Series) -> pl.Series:
    """Lists of names. A cell is a list as Python or JSON prints it, or is split at the column's one separator."""
    spellings = cells.drop_nulls().unique().to_list()
    separator = next((mark for mark in "|;" if any(mark in cell for cell in spellings)), ",")
    if cells.name == CATEGORY.name and separator == ",":
        separator = "|"  # One category's name may well hold a comma.

    def names(cell: str) -> list[str]:
        parts = parse_literal(cell) if cell.startswith("[") else None
        parts = parts if isinstance(parts, list) else cell.split(separator)
        return sorted({name for part in parts if (name := canonical_id(" ".join(str(part).split())))})

    lists = pl.DataFrame(
        {"cell": spellings, "names": list(map(names, spellings))}, {"cell": pl.String, "names": pl.List(pl.String)}
    )
    return cells.to_frame("cell").join(lists, "cell", "left", maintain_order="left")["names"].alias(cells.name)


def _matrix(pairs: pl.DataFrame, businesses: IdIndex, keys: IdIndex) -> sparse.csr_array:
    pairs = pairs.drop_nulls()
    cells = rows_of(pairs["business"], businesses).to_numpy(), rows_of(pairs["key"], keys).to_numpy()
    return ones(*cells, (len(businesses), len(keys)))
