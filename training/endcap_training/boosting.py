"""What every family's use of LightGBM shares."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np

MAIN_FEATURES = 12


def repeatable(seed: int) -> dict[str, Any]:
    """Parameters under which the same rows give the same trees. LightGBM otherwise picks its method by timing."""
    return {"seed": seed, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def importance(text: str, features: Sequence[str]) -> dict[str, float]:
    """The main features of a saved model, each with its share of the gain of all splits, the largest first."""
    gains = lightgbm.Booster(model_str=text).feature_importance("gain")
    main = np.argsort(-gains, kind="stable")[:MAIN_FEATURES]
    return {features[column]: round(float(gains[column] / gains.sum()), 4) for column in main if gains[column]}
