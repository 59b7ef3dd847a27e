"""Writes offers into reply messages."""

from collections.abc import Sequence

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api.bundles.offers import Choice
from endcap_services.api.bundles.pricing import Terms
from endcap_services.api.bundles.shelf import Shelf
from endcap_services.predictors.money import NO_PRICE, format_minor_units

Items = RepeatedCompositeFieldContainer[pb.RecommendedItem]


def add_items(items: Items, shelf: Shelf, choices: Sequence[Choice]) -> list[pb.RecommendedItem]:
    add, product_at, added = items.add, shelf.product, []
    for row, score, reason in choices:
        product, item = product_at(row), add()  # Setting fields costs less than passing them as keywords.
        item.item_id, item.name, item.price = product.item_id, product.name, product.price_text
        item.score, item.reason = score, reason  # type: ignore[assignment]
        added.append(item)
    return added


def add_bundle(reply: pb.GetBundleResponse, shelf: Shelf, row: int, choices: Sequence[Choice], terms: Terms) -> None:
    """The product and its items and, if each has a price, the price of them all."""
    product, first = shelf.product(row), reply.product
    first.item_id, first.name, first.price = product.item_id, product.name, product.price_text
    lines = [first, *add_items(reply.items, shelf, choices)]
    products = [product, *[shelf.product(choice[0]) for choice in choices]]
    amounts = [product.price for product in products]
    if NO_PRICE in amounts:
        return

    prices, discounts, limited = terms.quote(amounts, [product.cost for product in products])
    places = terms.decimals
    for line, price, discount in zip(lines, prices, discounts, strict=True):
        line.price = listed = format_minor_units(price, places)
        line.bundle_price = format_minor_units(price - discount, places) if discount else listed
    whole, total, discount = reply.price, sum(prices), sum(discounts)
    whole.list_total = format_minor_units(total, places)
    whole.discount = format_minor_units(discount, places)
    whole.total = format_minor_units(total - discount, places)
    whole.limited_by_margin = limited
