"""The one way that the parts of a visits model grow trees."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_training.boosting import repeatable


def grow_trees(
    features: Floats,
    names: Sequence[str],
    checked: NDArray[np.bool_],
    parameters: dict[str, Any],
    *,
    rounds: int,
    seed: int,
    **columns: NDArray[Any],
) -> lightgbm.Booster:
    """Learn from the rows that are not `checked`, for as many rounds as help those that are.

    `columns` are a Dataset's `label` and `weight`. `rounds` bounds the cost of serving.
    """
    taught, check = (
        lightgbm.Dataset(features[rows], feature_name=list(names), **{name: x[rows] for name, x in columns.items()})  # type: ignore[arg-type]
        for rows in (~checked, checked)
    )
    shared = {"max_bin": 63, "feature_fraction": 0.5, "min_data_in_leaf": int(np.clip(len(features) // 200, 5, 200))}
    return lightgbm.train(
        shared | parameters | repeatable(seed),
        taught,
        rounds,
        valid_sets=[check.set_reference(taught)],
        callbacks=[lightgbm.early_stopping(25, verbose=False)],
    )


def scores_of(trees: lightgbm.Booster, features: Floats) -> Floats:
    return np.asarray(trees.predict(features, raw_score=True))
