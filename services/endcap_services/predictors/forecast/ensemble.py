"""The candidate forecasts of a row, and their blend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import lightgbm
import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.features import Features
from endcap_services.predictors.forecast.perceptrons import Perceptrons

RULES = ("mean_of_three", "last_period", "baseline")
#: By name, (2, segments): a candidate's weight in the next period, and in later ones.
Weights = Mapping[str, NDArray[Any]]


class Regressor(Protocol):
    """A model, whose output is in the terms of `Features.frame(direct)`."""

    @property
    def direct(self) -> bool: ...

    def predict(self, matrix: NDArray[np.float32]) -> Floats: ...


class Boosters:
    """The mean of some LightGBM models."""

    def __init__(self, texts: Sequence[str], direct: bool) -> None:
        self.texts, self.direct = list(texts), direct
        self._boosters = [lightgbm.Booster(model_str=text) for text in texts]

    def predict(self, matrix: NDArray[np.float32]) -> Floats:
        return self._mean(matrix)

    def contributions(self, matrix: NDArray[np.float32]) -> Floats:
        """(rows, features + 1) SHAP values, then the mean prediction."""
        return self._mean(matrix, pred_contrib=True)

    def _mean(self, matrix: NDArray[np.float32], **options: Any) -> Floats:
        outputs = [np.asarray(booster.predict(matrix, num_threads=1, **options)) for booster in self._boosters]
        mean: Floats = sum(outputs[1:], outputs[0]) / len(outputs)
        return mean


@dataclass(frozen=True)
class Ensemble:
    """`launch` forecasts young items in the next period, `later` all items after it, and any other the next period."""

    models: Mapping[str, Regressor]
    clip: float | None

    def model_for(self, candidate: str, horizon: int, young: bool) -> Regressor | None:
        """The model behind a candidate. Outside its own ground, the general one for that horizon stands in."""
        if horizon > 1:
            return self.models.get("later")
        if candidate == "launch" and not young:
            candidate = "lightgbm"
        return self.models.get(candidate) or self.models.get("lightgbm")

    def candidates(
        self, features: Features, horizon: int, wanted: Mapping[str, NDArray[np.bool_]]
    ) -> dict[str, Floats]:
        """Each candidate's units, on at least the rows that `wanted` marks. No model sees a row twice."""
        claims: dict[Regressor, NDArray[np.bool_]] = {}
        sources: dict[str, list[Regressor | None]] = {}
        for name in wanted.keys() - set(RULES):
            sources[name] = [self.model_for(name, horizon, young) for young in (False, True)]
            for model, ground in zip(sources[name], (~features.young, features.young), strict=True):
                if model is not None:
                    claims[model] = claims.get(model, False) | (wanted[name] & ground)

        units: dict[Regressor | None, Floats] = {None: features.baseline}
        for model, rows in claims.items():
            output = np.zeros(len(rows))
            if rows.any():
                output[rows] = model.predict(features.matrix if rows.all() else features.matrix[rows])
            start, scale = features.frame(model.direct)
            units[model] = start + scale * output

        def of(name: str) -> Any:
            if name in RULES:
                return getattr(features, name)
            old, young = sources[name]
            return np.where(features.young, units[young], units[old])

        return {name: np.clip(of(name), 0, self.clip) for name in wanted}

    def blend(self, features: Features, horizon: int, weights: Weights) -> NDArray[np.float32]:
        shares = {name: table[int(horizon > 1), features.segment] for name, table in sorted(weights.items())}
        units = self.candidates(features, horizon, {name: share > 0 for name, share in shares.items()})
        blend = sum(share * units[name] for name, share in shares.items())
        return np.asarray(np.clip(blend, 0, self.clip), np.float32)

    def effects(self, features: Features, horizon: int, weights: Weights) -> tuple[float, Floats]:
        """For one row: where the blend starts from, and (features,) the units that each feature adds to that."""
        start, effects = 0.0, np.zeros(len(features.names))
        shares: dict[Boosters | Perceptrons, float] = {}
        for name, table in sorted(weights.items()):
            share = float(table[int(horizon > 1), features.segment[0]])
            model = None if name in RULES else self.model_for(name, horizon, bool(features.young[0]))
            if not isinstance(model, Boosters | Perceptrons):
                start += share * float(getattr(features, name if name in RULES else "baseline")[0])
            elif share:
                shares[model] = shares.get(model, 0) + share
        for model, share in shares.items():
            (origin,), (scale,) = features.frame(model.direct)
            parts = scale * model.contributions(features.matrix)[0]
            start, effects = start + share * float(origin + parts[-1]), effects + share * parts[:-1]
        return start, effects
