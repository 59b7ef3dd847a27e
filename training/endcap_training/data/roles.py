"""The roles that columns play, and how a file's headers are matched to them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache


class Kind(Enum):
    ID = auto()
    TEXT = auto()
    NUMBER = auto()
    TIME = auto()


@dataclass(frozen=True)
class Role:
    #: The column's name in the table, and in `--column ROLE=NAME`.
    name: str
    kind: Kind
    #: Its usual headers, separated by spaces, the likeliest first. Case and punctuation do not count.
    headers: str
    #: A file must have the column, and a row must have a value in it.
    required: bool = True

    def optional(self) -> "Role":
        return replace(self, required=False)


ITEM = Role(
    "item",
    Kind.ID,
    "item_id stock_code product_id sku item_code product_code article_id item_no item_nbr item_number item product "
    "article items item_name product_name",
)
ORDER = Role(
    "order",
    Kind.ID,
    "order_id invoice_no invoice_id invoice_number transaction_id transaction_no basket_id receipt_id order_no "
    "order_number bill_no invoice order transaction basket receipt",
)
SHOP = Role("shop", Kind.ID, "shop_id store_id store_nbr branch_id location_id outlet_id shop store branch outlet")
TILL = Role("till", Kind.ID, "till_id till register_id register terminal_id pos_id sales_channel channel")
CUSTOMER = Role("customer", Kind.ID, "customer_id client_id user_id member_id member_number customer client user")
NAME = Role("name", Kind.TEXT, "description item_name product_name item_description product_description name title")
CATEGORY = Role("category", Kind.TEXT, "category category_name product_category item_category department category_id")
QUANTITY = Role("quantity", Kind.NUMBER, "quantity qty units item_cnt_day item_cnt_month units_sold unit_sales")
PRICE = Role("price", Kind.NUMBER, "unit_price item_price price sell_price list_price")
COST = Role("cost", Kind.NUMBER, "unit_cost cost cost_price purchase_price")
PARENT = Role("parent", Kind.ID, "parent_id parent_sku parent item_group_id style_id")
TIME = Role(
    "time",
    Kind.TIME,
    "invoice_date order_date transaction_date sale_date purchase_date timestamp date_time date created_at "
    "unix_review_time review_time time day week month",
)
#: The time of day, where a file keeps it apart from the date.
CLOCK = Role(
    "clock",
    Kind.TEXT,
    "time time_of_day invoice_time order_time transaction_time sale_time purchase_time",
    required=False,
)
#: The roles that name a person.
PERSONAL_ROLES = {"customer", "user"}


def match_columns(headers: Sequence[str], roles: Sequence[Role], chosen: Mapping[str, str]) -> dict[str, str]:
    """Each role's header, for the roles that have one. `chosen` holds the user's own choices, which come first."""
    free = {_bare(header): header for header in reversed(headers)}
    found = {role.name: free.pop(_bare(chosen[role.name])) for role in roles if _bare(chosen.get(role.name)) in free}
    for role in roles:
        usual = next((name for name in map(_bare, role.headers.split()) if name in free), None)
        if usual and role.name not in found:
            found[role.name] = free.pop(usual)
    return {role.name: found[role.name] for role in roles if role.name in found}


def header_score(roles: Sequence[Role], chosen: Mapping[str, str]) -> Callable[[Sequence[str]], int]:
    """Says how many wanted names a row has, which tells a header from a title."""
    wanted = {_bare(name) for role in roles for name in role.headers.split()} | set(map(_bare, chosen.values()))
    return lambda cells: len(wanted.intersection(map(_bare, cells)))


def same_header(one: str | None, other: str) -> bool:
    return _bare(one) == _bare(other)


@lru_cache(4096)
def _bare(header: str | None) -> str | None:
    return header and (re.sub(r"[\W_]", "", header.casefold()) or header)
