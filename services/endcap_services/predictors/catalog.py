"""The live catalogue in memory: what a shop has said about its products since, or apart from, training."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ALL_SHOPS = ""
#: In a column, a product with no value.
ABSENT = -1
#: The slot of a product that the catalogue has never heard of. Reading a column there gives ABSENT.
NO_SLOT = np.iinfo(np.int32).max

#: Filters read these for many products at once, so they are kept as columns of integers.
_NUMBERS = ("stock", "price", "cost", "blocked")
_KEYS = ("category", "parent_id")
_DESCRIBING = ("name", "price", "cost", "parent_id", "pinned", "never_with")
_LONGEST_REMEMBERED = 256


class Fact(NamedTuple):
    item_id: str
    shop_id: str
    #: A field of the CatalogItem message.
    field: str
    #: An int (money is in ten-thousandths), a string or a list of ids. None forgets the field.
    value: Any


def key_of(name: str, text: str) -> int:
    """A category or a parent as an integer that is never ABSENT, and is the same in every process."""
    text = text.strip().casefold() if name == "category" else text
    # A filter's category can be as long as its request, and must not stay in memory.
    return _digest(text) if len(text) <= _LONGEST_REMEMBERED else _digest.__wrapped__(text)


@lru_cache(4096)
def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=7).digest())


@dataclass(frozen=True)
class Catalog:
    """A snapshot, which never changes, so one answer never mixes two states. Each product has a slot."""

    revision: int = 0
    item_ids: list[str] = field(default_factory=list)
    slots: dict[str, int] = field(default_factory=dict)
    #: By (field, shop), then by slot. Each ends in an ABSENT, which reads past the end are clipped to.
    columns: dict[tuple[str, str], NDArray[np.int64]] = field(default_factory=dict)
    #: Names, pins and blocks: by (field, shop), then by slot.
    details: dict[tuple[str, str], dict[int, Any]] = field(default_factory=dict)
    #: The latest revision that added a product or changed a `description`. Most change stock alone.
    edition: int = 0
    #: The shops that have said anything in a `description`.
    describing_shops: frozenset[str] = frozenset()

    def layers(self, name: str, shop_id: str) -> list[NDArray[np.int64]]:
        """The columns that hold a field for a shop. A value in a later one comes first."""
        layers = [self.columns[name, ALL_SHOPS]] if (name, ALL_SHOPS) in self.columns else []
        if shop_id and (name, shop_id) in self.columns:
            layers.append(self.columns[name, shop_id])
        return layers

    def description(self, slot: int, shop_id: str) -> dict[str, Any]:
        """What is known of a product, other than that which only filters read. A shop's own values come first."""
        known: dict[str, Any] = {}
        for shop in (ALL_SHOPS, shop_id) if shop_id else (ALL_SHOPS,):
            for name in _DESCRIBING if shop in self.describing_shops else ():
                if (column := self.columns.get((name, shop))) is not None:
                    if slot < len(column) and (number := column.item(slot)) != ABSENT:
                        known[name] = number
                elif (value := self.details.get((name, shop), {}).get(slot)) is not None:
                    known[name] = value
        return known

    def updated(self, facts: Iterable[Fact], revision: int) -> "Catalog":
        """The next snapshot. It shares all that the facts do not touch, and keeps every slot."""
        slots = self.slots
        changes: dict[tuple[str, str], dict[int, Any]] = defaultdict(dict)
        for item_id, shop_id, name, value in facts:
            if item_id not in slots:
                slots = dict(slots) if slots is self.slots else slots
                slots[item_id] = len(slots)
            changes[name, shop_id][slots[item_id]] = value

        columns, details = dict(self.columns), dict(self.details)
        for (name, shop_id), values in changes.items():
            if name in _NUMBERS + _KEYS:
                columns[name, shop_id] = _patched(columns.get((name, shop_id)), name, values, len(slots))
            else:
                details[name, shop_id] = details.get((name, shop_id), {}) | values
        item_ids = self.item_ids if slots is self.slots else list(slots)
        shops = {shop_id for name, shop_id in changes if name in _DESCRIBING}
        edition = revision if shops or slots is not self.slots else self.edition
        return Catalog(revision, item_ids, slots, columns, details, edition, self.describing_shops | shops)


def _patched(old: NDArray[np.int64] | None, name: str, values: dict[int, Any], slots: int) -> NDArray[np.int64]:
    column = np.full(slots + 1, ABSENT, np.int64)
    if old is not None:
        column[: len(old)] = old
    column[list(values)] = [
        ABSENT if value is None else key_of(name, value) if name in _KEYS else value for value in values.values()
    ]
    return column
