"""Writes offers into reply messages."""

from collections.abc import Sequence

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from endcap.v1 import bundles_pb2 as pb
from endcap_services.api.bundles.offers import Choice
from endcap_services.api.bundles.pricing import Terms
from endcap_services.api.bundles.shelf import Shelf
from endcap_services.predictors.money import NO_PRICE, format_amount, format_minor_units

Items = RepeatedCompositeFieldContainer[pb.RecommendedItem]


def add_items(items: Items, shelf: Shelf, choices: Sequence[Choice]) -> None:
    amounts = shelf.column("price", [choice.row for choice in choices]).tolist() if choices else []
    for choice, amount in zip(choices, amounts, strict=True):
        _add(items, shelf, choice, format_amount(amount))


def add_bundle(
    reply: pb.GetBundleResponse, shelf: Shelf, product: int, choices: Sequence[Choice], terms: Terms
) -> None:
    """The product and its items and, if each has a price, the price of them all."""
    reply.product.item_id, reply.product.name = shelf.item_id(product), shelf.name(product)
    rows = [product, *(choice.row for choice in choices)]
    amounts = shelf.column("price", rows).tolist()
    if NO_PRICE in amounts:
        reply.product.price = format_amount(amounts[0])
        add_items(reply.items, shelf, choices)
        return

    prices, discounts, limited = terms.quote(amounts, shelf.column("cost", rows).tolist() if terms.discount else [])
    places = terms.decimals
    listed = [format_minor_units(price, places) for price in prices]
    paid = [
        format_minor_units(price - discount, places) if discount else text
        for price, discount, text in zip(prices, discounts, listed, strict=True)
    ]
    reply.product.price, reply.product.bundle_price = listed[0], paid[0]
    for choice, price, share in zip(choices, listed[1:], paid[1:], strict=True):
        _add(reply.items, shelf, choice, price, share)
    whole = reply.price
    whole.list_total = format_minor_units(sum(prices), places)
    whole.discount = format_minor_units(sum(discounts), places)
    whole.total = format_minor_units(sum(prices) - sum(discounts), places)
    whole.limited_by_margin = limited


def _add(items: Items, shelf: Shelf, choice: Choice, price: str, bundle_price: str = "") -> None:
    row, score, reason = choice
    items.add(
        item_id=shelf.item_id(row),
        name=shelf.name(row),
        score=score,
        reason=reason,
        price=price,
        bundle_price=bundle_price,
    )
