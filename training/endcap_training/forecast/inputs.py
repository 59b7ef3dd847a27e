"""The files of a forecast: their columns, and the rows that are left out."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import polars as pl

from endcap_services.errors import DataError
from endcap_services.predictors.forecast.periods import Calendar, Unit
from endcap_training.data.ids import rows_of
from endcap_training.data.reader import Reader
from endcap_training.data.roles import ITEM, NAME, PRICE, QUANTITY, SHOP, TIME, Kind, Role
from endcap_training.forecast.catalogue import Catalogue, build_catalogue
from endcap_training.forecast.dates import is_totalled, period_of, whole_periods
from endcap_training.forecast.history import History
from endcap_training.forecast.plans import NO_PLANS, total_plans
from endcap_training.forecast.totals import total_sales

MIN_PERIODS = 3
#: More than any shop sells of one item, and far below where sums of squares overflow.
MAX_QUANTITY = 1e12

CATEGORY = Role(
    "category",
    Kind.ID,
    "item_category_id category_id category_code category item_category product_category category_name "
    "item_category_name department family",
    required=False,
)
CATEGORY_NAME = Role("category_name", Kind.TEXT, "item_category_name category_name category", required=False)
PROMOTION = Role("promotion", Kind.TEXT, "promotion promo on_promotion on_promo is_promo discount", required=False)
OUT_OF_STOCK = Role("out_of_stock", Kind.TEXT, "out_of_stock is_out_of_stock stockout oos", required=False)
IN_STOCK = Role("in_stock", Kind.TEXT, "in_stock is_in_stock available", required=False)

SALES = (TIME, SHOP, ITEM, QUANTITY, PRICE.optional(), PROMOTION, OUT_OF_STOCK, IN_STOCK, NAME.optional(), CATEGORY)
ITEMS = (replace(ITEM, headers=ITEM.headers.replace(" item ", " id item ")), NAME.optional(), CATEGORY, CATEGORY_NAME)
SHOPS = (
    replace(SHOP, headers=f"{SHOP.headers} id"),
    Role("shop_name", Kind.TEXT, "shop_name store_name branch_name name", required=False),
    Role("city", Kind.TEXT, "city town region", required=False),
    Role("shop_type", Kind.TEXT, "shop_type store_type type format", required=False),
)
CATEGORIES = (
    replace(CATEGORY, headers=f"id {CATEGORY.headers}", required=True),
    replace(CATEGORY_NAME, headers=f"{CATEGORY_NAME.headers} name description"),
)
PLANS = (
    replace(TIME, headers=f"start_date start from {TIME.headers}"),
    Role("end", Kind.TIME, "end_date end until to", required=False),
    ITEM,
    SHOP.optional(),
    replace(PRICE, headers=f"planned_price {PRICE.headers}", required=False),
    PROMOTION,
)

_NO = ["false", "f", "no", "n", "none", "-"]


@dataclass(frozen=True)
class Files:
    sales: Path
    items: Path | None = None
    shops: Path | None = None
    categories: Path | None = None
    plans: Path | None = None


def read_history(reader: Reader, files: Files, unit: Unit, clip: float | None, through: date | None) -> History:
    table = reader.read(files.sales, SALES)
    day, quantity = pl.col("time").dt.date(), pl.col("quantity")
    out_of_stock = ((_amount("out_of_stock") > 0) | (_amount("in_stock") <= 0)).fill_null(False)
    table.drop(quantity.abs() > MAX_QUANTITY, f"with a quantity past {MAX_QUANTITY:g}")
    if through:
        table.drop(day > through, "after --through")
    named = table.frame.select("shop", "item", "name", "category")
    # Rows of zeros may be padding, so they say nothing of when an item launched or of where the data ends.
    if (table.frame["quantity"] == 0).any():
        first_sale = pl.when(quantity != 0).then(day).min().over("item")
        table.drop((day < first_sale).fill_null(True), "with no units, before the item's first sale")
    if not (table.frame["quantity"] > 0).any():
        raise DataError(f"{files.sales} has no sales: no row has a quantity above zero")

    days = table.frame.select(day.filter((quantity != 0) | out_of_stock).unique().sort()).to_series().to_list()
    calendar, periods = whole_periods(days, unit, through)
    if periods < MIN_PERIODS:
        raise DataError(f"too little history: {periods} whole {unit}s of sales, and a forecast needs {MIN_PERIODS}")
    catalogue, period = _read_catalogue(reader, files, named), period_of(calendar, day)
    unfinished = _as_rows(table.frame.filter(period >= periods, quantity > 0), catalogue)
    table.drop(period < 0, f"in a first {unit} that is only partly there")
    table.drop(period >= periods, f"in an unfinished last {unit}")

    lines = _as_rows(table.frame, catalogue).select(
        "item",
        "shop",
        "quantity",
        "price",
        day=day,
        period=period,
        promotion=_amount("promotion"),
        out_of_stock=out_of_stock,
    )
    if lines.filter(quantity > 0)["period"].n_unique() < MIN_PERIODS:
        raise DataError(f"too little history: a forecast needs sales in {MIN_PERIODS} whole {unit}s")
    if not lines.select((quantity > 0).filter(pl.col("period") == periods - 1).any()).item():
        raise DataError(f"nothing was sold in the last whole {unit}, which starts on {calendar.start(periods - 1)}")
    plans = _read_plans(reader, files.plans, catalogue, calendar, periods) if files.plans else NO_PLANS
    days_a_line = None if is_totalled(days, unit) else 7 if is_totalled(days, "week") else 1
    return total_sales(
        lines, catalogue, calendar, days_a_line=days_a_line, clip=clip, plans=plans, unfinished=unfinished
    )


def _amount(role: str) -> pl.Expr:
    """A flag as 0 or 1, and a number such as a discount as itself. Any other text, such as a campaign's name, is 1."""
    text = pl.col(role).str.to_lowercase()
    number = text.str.strip_chars(" %").str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number).otherwise((~text.is_in(_NO)).cast(pl.Float64))


def _as_rows(frame: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    return frame.with_columns(rows_of(frame["item"], catalogue.items), rows_of(frame["shop"], catalogue.shops))


def _read_catalogue(reader: Reader, files: Files, sales: pl.DataFrame) -> Catalogue:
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
    named_by_id = items.select("category", category_name="category")
    return build_catalogue(
        items.with_columns(listed=pl.col("item").is_in(listed["item"].implode())),
        _merged("shop", shops, sales.select("shop")),
        _merged("category", categories, listed.select("category", "category_name"), named_by_id),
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


def _read_plans(reader: Reader, path: Path, catalogue: Catalogue, calendar: Calendar, periods: int) -> pl.DataFrame:
    table = reader.read(path, PLANS)
    if not (table.has("price") or table.has("promotion")):
        raise DataError(f"{path} has neither prices nor promotions; name the column with --column price=NAME")
    for key, ids in (("item", catalogue.items), ("shop", catalogue.shops)):
        table.drop(pl.col(key).is_not_null() & pl.lit(rows_of(table.frame[key], ids) < 0), f"for an unknown {key}")
    day, last_day = pl.col("time").dt.date(), pl.coalesce("end", "time").dt.date()
    table.drop(last_day < day, "that end before they start")
    table.require_rows()
    lines = _as_rows(table.frame, catalogue).select(
        "item", "shop", "price", day=day, last_day=last_day, promotion=_amount("promotion")
    )
    plans = total_plans(lines.unique(), calendar, periods + calendar.horizons)
    if not plans["period"].is_between(1, periods - 1).any():
        raise DataError(f"{path} has no plans for past {calendar.unit}s, so their effect cannot be learned; add them")
    return plans
