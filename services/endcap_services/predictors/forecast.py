"""Looks forecasts up in the grid that training computed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ids import UNKNOWN, IdIndex


class Forecasts(NamedTuple):
    units: NDArray[np.float32]
    sources: NDArray[np.str_]


class ForecastPredictor:
    """Safe to call from many threads."""

    def __init__(self, artifact: Artifact) -> None:
        self.shops = IdIndex(artifact.arrays["shop_ids"])
        self.items = IdIndex(artifact.arrays["item_ids"])
        self.period_start: str = artifact.meta["period_start"]
        # (shops + 1, items + 1). The last row and column are averages, which is where UNKNOWN (-1) lands.
        self._units = artifact.arrays["units"]

    def predict(self, shop_ids: Sequence[str], item_ids: Sequence[str]) -> Forecasts:
        shops, items = self.shops.rows(shop_ids), self.items.rows(item_ids)
        sources = np.where(items == UNKNOWN, "shop_average", np.where(shops == UNKNOWN, "item_average", "model"))
        return Forecasts(self._units[shops, items], sources)
