"""XGBoost, whose level-wise trees err differently from LightGBM's."""

import numpy as np
import xgboost
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_training.forecast.lessons import Lessons

ROUNDS = 200


class Boosted:
    def __init__(self, booster: xgboost.Booster, direct: bool) -> None:
        self._booster, self.direct = booster, direct

    def predict(self, matrix: NDArray[np.float32]) -> Floats:
        return np.asarray(self._booster.inplace_predict(matrix))


def fit(lessons: Lessons, seed: int) -> Boosted:
    lessons, small = lessons.for_trees(), not lessons.plentiful
    parameters = {
        "eta": 0.06,
        "max_depth": 3 if small else 8,
        "min_child_weight": 10 if small else 50,
        "colsample_bytree": 0.3,
        "lambda": 10,
        "max_bin": 64,
        "seed": seed,
        "nthread": 1,  # Its sums, and so its trees, depend on the number of threads.
    }
    data = xgboost.QuantileDMatrix(lessons.matrix, lessons.target, weight=lessons.weight, max_bin=64, nthread=1)
    return Boosted(xgboost.train(parameters, data, ROUNDS // 2 if small else ROUNDS), lessons.direct)
