"""A ridge regression on the description, which boosted trees correct by the prices of the most similar products."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.encoder import Encoder
from endcap_services.predictors.ids import IdIndex
from endcap_services.predictors.prices.features import Neighbours, features_of, nearest
from endcap_services.predictors.ragged import Texts
from endcap_services.predictors.text import TextIndex
from endcap_services.predictors.trees import Trees

#: Keeps a range from closing to a point where all the similar products have one price. In logarithms.
MIN_SPREAD = 0.02


class Estimates(NamedTuple):
    #: (descriptions, 3): the low end of the range, the estimate and the high end.
    prices: NDArray[np.float64]
    sources: NDArray[np.str_]
    #: By their words. A similarity of zero is no neighbour.
    neighbours: Neighbours
    #: (descriptions, NEIGHBOURS), at each description's own date.
    neighbour_prices: NDArray[np.float64]


class PricePredictor:
    """Safe to call from many threads."""

    def __init__(self, artifact: Artifact) -> None:
        arrays, texts, self._meta = artifact.arrays, artifact.texts, artifact.meta
        self.items = IdIndex(arrays["item_ids"])
        self.names = Texts(arrays, "names")
        #: The decimal places of the shop's prices.
        self.decimals: int = self._meta["decimals"]
        self._arrays = arrays
        self._text = TextIndex(arrays, "text")
        self._encoder = Encoder(arrays["encoder"], texts["tokenizer"]) if "encoder" in arrays else None
        self._correction = Trees(texts["correction"])
        self._spread = Trees(texts["spread"])

    def predict(self, descriptions: Sequence[str], days: Sequence[date | None]) -> Estimates:
        """There is at least one description. A day of None means the latest price level."""
        arrays, log_prices = self._arrays, self._arrays["log_prices"]
        views: dict[str, tuple[Any, Any]] = {"text": (self._text.tfidf.transform(descriptions), self._text.postings)}
        if self._encoder:
            views["meaning"] = self._encoder.encode(descriptions), arrays["meanings"].T
        regressions = [
            vectors @ arrays[f"{view}_weights"] + self._meta["intercepts"][view] for view, (vectors, _) in views.items()
        ]
        neighbours = [nearest(*view) for view in views.values()]
        features = features_of(regressions, neighbours, log_prices)

        centre = features[:, 0] + self._correction(features)
        spread = np.maximum(self._spread(features), MIN_SPREAD)
        low, high = self._meta["range"]
        estimates = centre[:, None] + spread[:, None] * np.array([low, 0, high])
        familiar = (neighbours[0].similarities[:, 0] > 0) | bool(self._encoder)
        estimates[~familiar] = self._meta["quantiles"]
        level = self._levels(days)[:, None]
        return Estimates(
            np.exp(estimates + level).round(self.decimals).clip(10.0**-self.decimals),
            np.where(familiar, "model", "median"),
            neighbours[0],
            np.exp(log_prices[neighbours[0].rows] + level),
        )

    def _levels(self, days: Sequence[date | None]) -> NDArray[np.float64]:
        """The logarithm of each day's price level, against the latest. It is flat outside the data."""
        months, levels = self._arrays["level_months"], self._arrays["levels"]
        asked = [day.year * 12 + day.month if day else months[-1] for day in days]
        return np.asarray(np.interp(asked, months, levels))
