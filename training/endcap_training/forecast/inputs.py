"""The files of a forecast: their columns, and the rows that are left out."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.forecast.periods import Calendar, Unit
from endcap_services.predictors.ids import canonical_id
from endcap_training.data.ids import rows_of
from endcap_training.data.reader import Reader
from endcap_training.data.roles import ITEM, NAME, ORDER, PRICE, QUANTITY, SHOP, TIME, Kind, Role
from endcap_training.data.table import Table
from endcap_training.forecast.catalogue import Catalogue, build_catalogue
from endcap_training.forecast.dates import is_totalled, period_of, refuse_strays, whole_periods
from endcap_training.forecast.history import History
from endcap_training.forecast.plans import NO_PLANS, total_plans
from endcap_training.forecast.totals import total_sales
from endcap_training.forecast.uploads import estimate_lines, late_shops
from endcap_training.workers import current_cluster

MIN_PERIODS = 3
#: More than any shop sells of one item, and far below where sums of squares overflow.
MAX_QUANTITY = 1e12
#: Without a cluster, training holds a period's items × shops as one array. With or without, it holds every item's and
#: shop's totals for all the periods.
MAX_PAIRS = 250_000_000
MAX_TOTALS = 100_000_000
#: A shop's period is neither learned from nor scored on, if more than this share of its days is estimated.
MAX_ESTIMATED = 0.1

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

#: The last two only tell one sale from another that is like it, where exports overlap.
UNITS_SOLD = (
    *(TIME, SHOP, ITEM, QUANTITY),
    replace(ORDER, kind=Kind.TEXT, required=False),
    Role("till", Kind.ID, "till_id till register_id register terminal_id pos_id sales_channel channel", required=False),
)
SALES = (*UNITS_SOLD, PRICE.optional(), PROMOTION, OUT_OF_STOCK, IN_STOCK, NAME.optional(), CATEGORY)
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


def read_history(
    reader: Reader, files: Files, unit: Unit, clip: float | None, through: date | None, closed: Collection[str] = ()
) -> History:
    """`closed` are the shops that the user says have closed."""
    table, closed = reader.read(files.sales, SALES), sorted(set(map(canonical_id, closed)))
    if strangers := set(closed) - set(table.frame["shop"].unique()):
        raise InvalidArgumentError("--closed-shop", f"{files.sales} has no shop {min(strangers)!r}")
    day, quantity = pl.col("time").dt.date(), pl.col("quantity")
    out_of_stock = ((_amount("out_of_stock") > 0) | (_amount("in_stock") <= 0)).fill_null(False)
    table.drop(quantity.abs() > MAX_QUANTITY, f"with a quantity past {MAX_QUANTITY:g}")
    reported = table.frame.select("shop", day=day).unique()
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
    refuse_strays(table, days)
    calendar, periods = whole_periods(days, unit, through)
    if periods < MIN_PERIODS:
        raise DataError(f"too little history: {periods} whole {unit}s of sales, and a forecast needs {MIN_PERIODS}")
    catalogue, period = _read_catalogue(reader, files, named, periods), period_of(calendar, day)
    late = late_shops(reported, days, table.notes, closed)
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
    late_rows = {catalogue.shops.row(shop): last for shop, last in late.items()}
    if late:
        lines = _with_estimates(table, lines, late_rows, calendar)
    history = total_sales(
        lines, catalogue, calendar, days_a_line=days_a_line, clip=clip, plans=plans, unfinished=unfinished
    )
    estimated = np.zeros_like(history.shops["open"])
    for shop, last in late_rows.items():
        missing = lines.select("period", "day").unique().group_by("period").agg(share=(pl.col("day") > last).mean())
        estimated[missing.filter(pl.col("share") > MAX_ESTIMATED)["period"].to_numpy(), shop] = 1
    return replace(
        history,
        shops=history.shops | {"estimated": estimated},
        trading_now=np.union1d(history.trading_now, np.array(list(late_rows), np.int32)),
        closed=catalogue.shops.rows(closed).tolist(),
    )


def _with_estimates(table: Table, lines: pl.DataFrame, late: Mapping[int, date], calendar: Calendar) -> pl.DataFrame:
    estimates = estimate_lines(lines, late, calendar)
    latest = pl.col("quantity").filter(pl.col("period") == lines["period"].max()).clip(0).sum()
    if estimates.select(latest).item() > lines.select(latest).item():
        raise DataError(
            f"most of the last {calendar.unit}'s sales are missing, as {len(late):,} shops stop before the others. "
            f"Wait for their uploads, or train on what all have with --through {min(late.values())}. "
            "--closed-shop names one that has closed"
        )
    table.notes.append(
        f"{estimates['quantity'].sum():,.0f} units stand in for the missing sales, and those shops stay open; "
        "--closed-shop names one that has closed"
    )
    return pl.concat([lines, estimates])


def _amount(role: str) -> pl.Expr:
    """A flag as 0 or 1, and a number such as a discount as itself. Any other text, such as a campaign's name, is 1."""
    text = pl.col(role).str.to_lowercase()
    number = text.str.strip_chars(" %").str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number).otherwise((~text.is_in(_NO)).cast(pl.Float64))


def _as_rows(frame: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    return frame.with_columns(rows_of(frame["item"], catalogue.items), rows_of(frame["shop"], catalogue.shops))


def _read_catalogue(reader: Reader, files: Files, sales: pl.DataFrame, periods: int) -> Catalogue:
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
