"""What is true of each product in one shop, at one revision of the catalogue."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from endcap_services.api.bundles.products import Products
from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.catalog import ABSENT, ALL_SHOPS, Catalog

Column = NDArray[np.int64]


class Shelf:
    def __init__(self, products: Products, catalog: Catalog, shop_id: str) -> None:
        self.predictor = products.predictor
        self.revision = catalog.revision
        #: The rows below this are the model's.
        self.modelled = products.modelled
        _, self._slots, self.row, product = products.at(catalog)
        # Shops that differ in stock alone share their descriptions.
        self.product = partial(product, shop_id if shop_id in catalog.describing_shops else ALL_SHOPS)
        self._learned = products.learned
        self._catalog = catalog
        self._shop_id = shop_id

    def item_id(self, row: int) -> str:
        return self.product(row).item_id

    def column(self, name: str, rows: Rows) -> Column:
        """Each product's stock, price or category; ABSENT where it has none."""
        values = np.full(len(rows), ABSENT)
        if (learned := self._learned.get(name)) is not None:
            np.copyto(values, learned.take(rows, mode="clip"), where=rows < self.modelled)
        live = self.live_column(name, rows)
        return values if live is None else _overlaid(values, live)

    def live_column(self, name: str, rows: Rows) -> Column | None:
        """The catalogue's values alone, or None if it has none for any product."""
        values = None
        for layer in self._catalog.layers(name, self._shop_id):
            live = layer.take(self._slots.take(rows), mode="clip")
            values = live if values is None else _overlaid(values, live)
        return values


def _overlaid(under: Column, over: Column) -> Column:
    return np.where(over == ABSENT, under, over)
