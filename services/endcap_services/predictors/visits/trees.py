"""LightGBM at serving time."""

import numpy as np
from lightgbm import Booster

from endcap_services.predictors.visits.arrays import Floats


class Trees:
    def __init__(self, text: str) -> None:
        self._booster = Booster(model_str=text)

    def __call__(self, features: Floats) -> Floats:
        """(rows, features) → (rows,) raw scores. One thread, since a server's other cores have their own calls."""
        return np.asarray(self._booster.predict(features, raw_score=True, num_threads=1))
