"""The files of a forecast, and their columns."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from endcap_training.data.roles import ITEM, NAME, ORDER, PRICE, QUANTITY, SHOP, TILL, TIME, Kind, Role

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
    TILL.optional(),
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


def amount_of(role: str) -> pl.Expr:
    """A flag as 0 or 1, and a number such as a discount as itself. Any other text, such as a campaign's name, is 1."""
    text = pl.col(role).str.to_lowercase()
    number = text.str.strip_chars(" %").str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(number.is_finite()).then(number).otherwise((~text.is_in(_NO)).cast(pl.Float64))
