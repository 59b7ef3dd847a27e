"""The model's products and the live catalogue's, as one range."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.catalog import ABSENT, NO_SLOT, Catalog, key_of
from endcap_services.predictors.ids import UNKNOWN

Rows = NDArray[np.integer[Any]]


class Products:
    """Gives every product a row: the model's own first, then one for each of the catalogue's slots.

    It follows a catalogue as that grows, at a cost in proportion to the new products alone. Thread-safe.
    """

    def __init__(self, predictor: BundlePredictor) -> None:
        self.predictor = predictor
        self.modelled = len(predictor.items)
        self._linked = 0, np.full(self.modelled, NO_SLOT, np.int32)

    @cached_property
    def learned(self) -> dict[str, NDArray[np.int64]]:
        """The model's own value of each column, by row. Each ends in an ABSENT, for the rows past the model's."""
        predictor, rows = self.predictor, range(self.modelled)
        columns: dict[str, Any] = {"price": predictor.prices, "cost": predictor.costs}
        for name, texts in (("category", predictor.categories), ("parent_id", predictor.parents)):
            columns[name] = [key_of(name, text) if (text := texts[row]) else ABSENT for row in rows]
        return {name: np.append(np.asarray(column, np.int64), ABSENT) for name, column in columns.items()}

    def slots_in(self, catalog: Catalog) -> NDArray[np.int32]:
        """Each row's slot. It may name slots newer than `catalog`, which read as having no values."""
        linked, slots = self._linked
        if linked < len(catalog.item_ids):
            slots = np.concatenate([slots, np.arange(linked, len(catalog.item_ids), dtype=np.int32)])
            for slot, item_id in enumerate(catalog.item_ids[linked:], linked):
                row = self.predictor.find(item_id)
                # Of two spellings of one product, the model's own counts.
                if row != UNKNOWN and (slots[row] == NO_SLOT or self.predictor.items[row] == item_id):
                    slots[row] = slot
            self._linked = len(catalog.item_ids), slots
        return slots


class Shelf:
    """What is true of each product in one shop, at one revision of the catalogue."""

    def __init__(self, products: Products, catalog: Catalog, shop_id: str = "") -> None:
        self.predictor = products.predictor
        self._products = products
        self._catalog = catalog
        self._shop_id = shop_id
        self._slots = products.slots_in(catalog)

    def row(self, item_id: str) -> int:
        """UNKNOWN if neither the model nor the catalogue knows the product."""
        row = self.predictor.find(item_id)
        if row == UNKNOWN and item_id in self._catalog.slots:
            return self._products.modelled + self._catalog.slots[item_id]
        return row

    def is_modelled(self, row: int) -> bool:
        return row < self._products.modelled

    def item_id(self, row: int) -> str:
        modelled = self._products.modelled
        return self.predictor.items[row] if row < modelled else self._catalog.item_ids[row - modelled]

    def name(self, row: int) -> str:
        return self._detail("name", row) or (self.predictor.names[row] if self.is_modelled(row) else "")

    def listed(self, name: str, row: int) -> list[int]:
        """The known products on a product's `pinned` or `never_with` list."""
        item_ids = self._detail(name, row)
        return [other for other in map(self.row, item_ids) if other != UNKNOWN] if item_ids else []

    def is_live(self, name: str) -> bool:
        """Whether the catalogue has this column for any product."""
        return bool(self._catalog.columns and self._catalog.layers(name, self._shop_id))

    def column(self, name: str, rows: Rows | Sequence[int]) -> NDArray[np.int64]:
        """Each product's stock, price, cost, blocked, category or parent_id; ABSENT where it has none."""
        learned = self._products.learned.get(name)
        values = np.full(len(rows), ABSENT) if learned is None else learned.take(rows, mode="clip")
        for layer in self._catalog.layers(name, self._shop_id):
            live = layer.take(self._slots.take(rows), mode="clip")
            values = np.where(live == ABSENT, values, live)
        return values

    def _detail(self, name: str, row: int) -> Any:
        return self._catalog.detail(name, self._slots.item(row), self._shop_id) if self._catalog.details else None
