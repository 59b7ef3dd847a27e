"""Our way of running trees, against LightGBM's own."""

import lightgbm
import numpy as np
import pytest

from endcap_services.predictors.trees import MAX_LEAVES, Trees


def grown(dtype=np.float32, missing=0.0, categorical="auto", **parameters):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 5)).astype(dtype)
    features[:, 1] = features[:, 1].round()
    features[:, 4] = rng.integers(0, 9, 1500)
    labels = np.sin(3 * features).sum(axis=1)
    gaps = rng.random(features.shape) < missing
    features[gaps] = np.nan
    dataset = lightgbm.Dataset(features, labels + 3 * gaps[:, 0], categorical_feature=categorical)
    settings = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5, "num_leaves": MAX_LEAVES} | parameters
    return lightgbm.train(settings, dataset, 40), features


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "how", [{}, {"missing": 0.2}, {"num_leaves": 2}, {"min_gain_to_split": 8}, {"min_data_in_leaf": 1500}], ids=str
)
def test_scores_equal_lightgbms_to_the_last_bit_in_batches_of_any_size(dtype, how):
    booster, features = grown(dtype, feature_pre_filter=False, **how)
    trees, rng = Trees(booster.model_to_string()), np.random.default_rng(1)
    lines = [line for line in trees.text.splitlines() if line.startswith("threshold=")]
    edges = np.array([cut for line in lines for cut in line.partition("=")[2].split()], np.float64)
    edges = edges[(np.abs(edges) > 1e-30) & (np.abs(edges) < 1e30)].astype(dtype)
    awkward = [edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf), [np.nan, 0, np.inf, -np.inf] * 99]
    rows = np.vstack([rng.choice(np.concatenate(awkward), features.shape).astype(dtype), features])
    expected = booster.predict(rows, raw_score=True, num_threads=1)
    for count in (0, 1, 2, 100, len(rows)):
        np.testing.assert_array_equal(trees(rows[:count]), expected[:count])


@pytest.mark.parametrize("how", [{"num_leaves": MAX_LEAVES + 1}, {"categorical": [4]}, {"zero_as_missing": True}])
def test_a_model_that_would_be_misread_is_refused(how):
    with pytest.raises(ValueError, match="a tree"):
        Trees(grown(**how)[0].model_to_string())
