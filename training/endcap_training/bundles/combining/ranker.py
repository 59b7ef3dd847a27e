"""Fits a LightGBM ranker to the blend's own loss, so that the logits of the two can be averaged."""

import lightgbm
import numpy as np

from endcap_services.predictors.arrays import Floats, softmax
from endcap_services.predictors.trees import Trees
from endcap_training.boosting import repeatable
from endcap_training.bundles.combining.examples import Examples

_MAX_ROWS = 320_000
_TREES = 120


def fit_ranker(examples: Examples, seed: int) -> Trees:
    questions, shortlist = examples.labels.shape
    examples = examples.take(np.sort(np.random.default_rng(seed).permutation(questions)[: _MAX_ROWS // shortlist]))
    present = examples.present
    labels = examples.labels / examples.labels.sum(axis=1).mean()
    totals = labels.sum(axis=1, keepdims=True)

    def slopes(scores: Floats, _: lightgbm.Dataset) -> tuple[Floats, Floats]:
        logits = np.full(present.shape, -np.inf, np.float32)
        logits[present] = scores
        shares = softmax(logits)
        return (shares * totals - labels)[present], (shares * (1 - shares) * totals)[present]

    rows = examples.features[present].astype(np.float32)
    parameters = repeatable(seed) | {
        "objective": slopes,
        "learning_rate": 0.08,
        "num_leaves": 24,
        "min_data_in_leaf": int(np.clip(len(rows) // 200, 5, 200)),
        "lambda_l2": 5,
        "feature_fraction": 0.4,
        "max_bin": 63,
        "bin_construct_sample_cnt": 40_000,
        "feature_pre_filter": False,
    }
    rounds = int(np.clip(len(labels) // 20, 30, _TREES))
    return Trees(lightgbm.train(parameters, lightgbm.Dataset(rows), rounds).model_to_string())
