"""Numbers the model's products and the live catalogue's as one range, and describes each."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.catalog import ABSENT, NO_SLOT, Catalog, key_of
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.money import format_amount

#: How many products' rows and descriptions are remembered. Together they take about 800 bytes each.
REMEMBERED = 20_000


class Product(NamedTuple):
    """All that an answer needs of one product in one shop, but for what filters read."""

    item_id: str
    name: str
    #: As in `money`.
    price: int
    cost: int
    price_text: str
    #: The same for a parent product and all of its variants.
    family: int
    #: The rows of the known products on these lists.
    pinned: tuple[int, ...]
    never_with: tuple[int, ...]


class Edition(NamedTuple):
    """The products at one edition of the catalogue. It outlasts changes of stock."""

    number: int
    #: By row. It may name slots newer than the catalogue, which read as having no values.
    slots: NDArray[np.int32]
    #: An id → its row, or UNKNOWN if neither the model nor the catalogue knows it.
    row: Callable[[str], int]
    #: (shop, row) → its description.
    product: Callable[[str, int], Product]


class Products:
    """Gives every product a row: the model's own first, then one for each of the catalogue's slots.

    It follows a catalogue as that grows, at a cost in proportion to the new products alone. Thread-safe.
    """

    def __init__(self, predictor: BundlePredictor) -> None:
        self.predictor = predictor
        self.modelled = len(predictor.items)
        #: The model's own value of each column that filters read, by row.
        self.learned = {"price": predictor.prices, "category": _category_keys(predictor)}
        self._linked = 0, np.full(self.modelled, NO_SLOT, np.int32)
        self._latest: Edition | None = None

    def at(self, catalog: Catalog) -> Edition:
        edition = self._latest
        if edition is None or edition.number != catalog.edition:
            slots, remember = self._slots_in(catalog), lru_cache(REMEMBERED)
            row = remember(partial(_row, self.predictor, catalog))
            product = remember(partial(_describe, self.predictor, catalog, slots, row))
            edition = self._latest = Edition(catalog.edition, slots, row, product)
        return edition

    def _slots_in(self, catalog: Catalog) -> NDArray[np.int32]:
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


def _row(predictor: BundlePredictor, catalog: Catalog, item_id: str) -> int:
    row = predictor.find(item_id)
    return len(predictor.items) + catalog.slots[item_id] if row == UNKNOWN and item_id in catalog.slots else row


def _describe(
    predictor: BundlePredictor,
    catalog: Catalog,
    slots: NDArray[np.int32],
    row_of: Callable[[str], int],
    shop_id: str,
    row: int,
) -> Product:
    def known_rows(item_ids: list[str] | None) -> tuple[int, ...]:
        return tuple(other for other in map(row_of, item_ids) if other != UNKNOWN) if item_ids else ()

    slot = slots.item(row)
    if row < len(predictor.items):
        item_id, name, parent = predictor.items[row], predictor.names[row], predictor.parents[row]
        price, cost = predictor.prices.item(row), predictor.costs.item(row)
    else:
        item_id, name, parent, price, cost = catalog.item_ids[slot], "", "", ABSENT, ABSENT
    live = catalog.description(slot, shop_id)
    price = live.get("price", price)
    return Product(
        item_id,
        live.get("name") or name,
        price,
        live.get("cost", cost),
        format_amount(price),
        live.get("parent_id", key_of("parent_id", parent or item_id)),
        known_rows(live.get("pinned")),
        known_rows(live.get("never_with")),
    )


def _category_keys(predictor: BundlePredictor) -> NDArray[np.int64]:
    key = lru_cache(4096)(partial(key_of, "category"))
    names = map(predictor.categories.__getitem__, range(len(predictor.items)))
    return np.fromiter((key(name) if name else ABSENT for name in names), np.int64, len(predictor.items))
