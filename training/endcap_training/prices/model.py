"""Fits the price model on a list of products."""

from collections.abc import Callable
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from endcap_services.predictors.arrays import Rows
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.encoder import REQUIREMENTS, Encoder
from endcap_services.predictors.prices.features import FEATURES, features_of, nearest
from endcap_services.predictors.prices.predictor import MIN_SPREAD
from endcap_services.predictors.text import TextIndex
from endcap_training.boosting import repeatable
from endcap_training.workers import map_jobs

#: The trees learn from at most this many products, since each is compared with the whole range.
MAX_EXAMPLES = 10_000
#: The share of true prices that a range should hold.
COVERAGE = 0.8
#: An encoder makes every answer slower, so it has to cut the error by at least this share.
MIN_ENCODER_GAIN = 0.01
_RIDGE_PENALTY = 0.2
_QUANTILES = [(1 - COVERAGE) / 2, 0.5, (1 + COVERAGE) / 2]


class _Trial(NamedTuple):
    """A choice of views, with its cross-validated errors."""

    views: list[str]
    features: NDArray[np.float64]
    trees: int
    errors: NDArray[np.float64]


def fit_prices(names: list[str], log_prices: NDArray[np.float64], encoder: Encoder | None, seed: int) -> Artifact:
    """Every feature of a product is computed without that product, as it will be for a new one."""
    arrays = TextIndex.pack("text", names) | {"log_prices": log_prices}
    postings = TextIndex(arrays, "text").postings
    views: dict[str, tuple[Any, Any]] = {"text": (postings.T.tocsr(), postings)}
    if encoder:
        meanings = encoder.encode(names)
        views["meaning"] = meanings, meanings.T

    examples = np.sort(np.random.default_rng(seed).permutation(len(names))[:MAX_EXAMPLES])
    regressions = [_regress(vectors, log_prices, seed)[examples] for vectors, _ in views.values()]
    neighbours = [nearest(vectors[examples], products, examples) for vectors, products in views.values()]
    truth = log_prices[examples]
    plain, *richer = (
        _try(list(views)[:count], features_of(regressions[:count], neighbours[:count], log_prices), truth, seed)
        for count in range(1, len(views) + 1)
    )
    enough = (1 - MIN_ENCODER_GAIN) * np.abs(plain.errors).mean()
    chosen = next((trial for trial in richer if np.abs(trial.errors).mean() < enough), plain)

    correction = _boost(chosen.features, truth - chosen.features[:, 0], chosen.trees, seed)
    spread, price_range = _fit_range(chosen, seed)
    texts = {"correction": correction.model_to_string(), "spread": spread.model_to_string()}
    meta: dict[str, Any] = {
        "features": [f"{view}_{feature}" for view in chosen.views for feature in FEATURES],
        "cross_validated_error": {" and ".join(t.views): float(np.abs(t.errors).mean()) for t in (plain, *richer)},
        "intercepts": {},
        "range": price_range,
        "quantiles": np.quantile(log_prices, _QUANTILES).tolist(),
    }
    for view in chosen.views:
        ridge = Ridge(_RIDGE_PENALTY).fit(views[view][0], log_prices)
        arrays[f"{view}_weights"], meta["intercepts"][view] = ridge.coef_, float(ridge.intercept_)
    if encoder and "meaning" in chosen.views:
        arrays |= {"encoder": encoder.network, "meanings": views["meaning"][0]}
        texts["tokenizer"], meta["requirements"] = encoder.tokenizer_json, REQUIREMENTS
    return Artifact(arrays, texts, meta)


def _out_of_fold(answer: Callable[[Rows, Rows], Any], rows: int, folds: int, seed: int) -> NDArray[np.float64]:
    """(..., rows) `answer` learns from the first rows that it is given, and answers for the second."""
    splits = list(KFold(folds, shuffle=True, random_state=seed).split(np.arange(rows)))
    answers = np.concatenate(list(map_jobs(lambda split: answer(*split), splits)), axis=-1)
    return answers.take(np.concatenate([held for _, held in splits]).argsort(), axis=-1)


def _regress(vectors: Any, log_prices: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    def answer(fit: Rows, held: Rows) -> Any:
        return Ridge(_RIDGE_PENALTY).fit(vectors[fit], log_prices[fit]).predict(vectors[held])

    return _out_of_fold(answer, len(log_prices), 10, seed)


def _try(views: list[str], features: NDArray[np.float64], truth: NDArray[np.float64], seed: int) -> _Trial:
    """Cross-validate the correction, and choose its size. A small shop may be best with next to none."""
    sizes, residuals = (1, 25, 75, 200), truth - features[:, 0]

    def errors_of(fit: Rows, held: Rows) -> Any:
        booster = _boost(features[fit], residuals[fit], max(sizes), seed)
        return [residuals[held] - booster.predict(features[held], num_iteration=size) for size in sizes]

    errors = _out_of_fold(errors_of, len(truth), 5, seed)
    best = int(np.abs(errors).mean(axis=1).argmin())
    return _Trial(views, features, sizes[best], errors[best])


def _fit_range(trial: _Trial, seed: int) -> tuple[lightgbm.Booster, list[float]]:
    """Trees that predict the size of the error, and the multiples of that size between which errors mostly fall."""
    sizes, settings = np.abs(trial.errors), {"objective": "l2", "num_leaves": 7}

    def spread_of(fit: Rows, held: Rows) -> Any:
        return _boost(trial.features[fit], sizes[fit], 50, seed, **settings).predict(trial.features[held])

    scaled = trial.errors / np.maximum(_out_of_fold(spread_of, len(sizes), 5, seed), MIN_SPREAD)
    low, _, high = np.quantile(scaled, _QUANTILES).tolist()
    return _boost(trial.features, sizes, 50, seed, **settings), [min(low, 0), max(high, 0)]


def _boost(features: NDArray[Any], targets: NDArray[Any], trees: int, seed: int, **settings: Any) -> lightgbm.Booster:
    usual = {"objective": "l1", "learning_rate": 0.05, "num_leaves": 15, "feature_fraction": 0.7, "num_threads": 1}
    return lightgbm.train(usual | repeatable(seed) | settings, lightgbm.Dataset(features, targets), trees)
