"""CatalogService."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from endcap.v1 import catalog_pb2 as pb
from endcap_services.api import fields
from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.catalog import Fact
from endcap_services.predictors.money import format_amount
from endcap_services.registry.catalog_store import CatalogStore


class _Field(NamedTuple):
    #: (the field's name, its value in a message) → the value to store.
    check: Callable[[str, Any], Any]
    #: The stored value → its value in a message.
    show: Callable[[Any], Any] = lambda value: value


def _id_list(most: int) -> _Field:
    return _Field(
        lambda name, ids: fields.id_list(f"{name}.item_ids", ids.item_ids, most, least=0),
        lambda ids: pb.ItemIds(item_ids=ids),
    )


_FIELDS = {
    "stock": _Field(partial(fields.count, default=0, most=2**31 - 1)),
    "price": _Field(fields.decimal, format_amount),
    "cost": _Field(fields.decimal, format_amount),
    "name": _Field(partial(fields.text, required=True)),
    "category": _Field(partial(fields.text, required=True)),
    "parent_id": _Field(fields.required_id),
    "blocked": _Field(lambda _, blocked: int(blocked), bool),
    "pinned": _id_list(fields.MAX_RESULTS),
    "never_with": _id_list(1000),
}


class CatalogService:
    service = pb.DESCRIPTOR.services_by_name["CatalogService"]

    def __init__(self, store: CatalogStore) -> None:
        self._store = store

    def update_items(self, request: pb.UpdateItemsRequest) -> pb.UpdateItemsResponse:
        cleared = dict.fromkeys(request.clear_fields)
        if unknown := cleared.keys() - _FIELDS.keys():
            raise InvalidArgumentError("clear_fields", f"{min(unknown)[:40]!r} is not one of {', '.join(_FIELDS)}")
        facts = fields.each("items", request.items, partial(_facts_of, cleared=cleared), fields.MAX_BATCH)
        as_of = fields.optional_time(request, "as_of")
        applied, outdated = self._store.update((fact for item in facts for fact in item), as_of)
        self._store.refresh()  # A caller who stays on this connection sees the change at once.
        return pb.UpdateItemsResponse(applied=applied, outdated=outdated)

    def get_items(self, request: pb.GetItemsRequest) -> pb.GetItemsResponse:
        item_ids = fields.id_list("item_ids", request.item_ids, fields.MAX_BATCH)
        shop_id = fields.optional_id("shop_id", request.shop_id)
        stored: dict[str, dict[str, Any]] = {item_id: {"item_id": item_id, "shop_id": shop_id} for item_id in item_ids}
        for fact in self._store.facts_of(stored.keys(), shop_id):
            stored[fact.item_id][fact.field] = _FIELDS[fact.field].show(fact.value)
        return pb.GetItemsResponse(items=[pb.CatalogItem(**stored[item_id]) for item_id in item_ids])


def _facts_of(item: pb.CatalogItem, cleared: dict[str, None]) -> list[Fact]:
    item_id, shop_id = fields.required_id("item_id", item.item_id), fields.optional_id("shop_id", item.shop_id)
    given = {f.name: _FIELDS[f.name].check(f.name, value) for f, value in item.ListFields() if f.name in _FIELDS}
    if both := given.keys() & cleared.keys():
        raise InvalidArgumentError(min(both), "is set, and is also in clear_fields")
    return [Fact(item_id, shop_id, name, value) for name, value in (cleared | given).items()]
