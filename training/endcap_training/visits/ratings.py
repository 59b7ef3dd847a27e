"""Learns ratings: tunes the factor model, then trees that correct it out of fold."""

from dataclasses import asdict, replace

import numpy as np
import polars as pl

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.visits.arrays import Floats
from endcap_services.predictors.visits.ratings import FEATURES, rating_features
from endcap_training.visits.log import Log, checked_users
from endcap_training.visits.rating_factors import FactorFitter, RatingSettings
from endcap_training.visits.rating_profiles import rating_tables
from endcap_training.visits.search import in_parallel, tune
from endcap_training.visits.trees import grow_trees, scores_of

MIN_RATINGS = 20
_MIN_TREE_RATINGS = 1_000
_TREES = {"objective": "l2", "learning_rate": 0.05, "num_leaves": 20, "lambda_l2": 100}


def rated(log: Log) -> Log:
    return log.take(pl.col("rating").is_not_null())


def tune_ratings(log: Log, seed: int) -> RatingSettings:
    """The settings with the least squared error on the latest ratings of a `rated` log."""
    seen, held_out = log.fold(0)
    fitter, truth = FactorFitter(seen, seed), held_out.frame["rating"].to_numpy()
    choices: dict[str, tuple[float, ...]] = {
        "halvings": (2, 5, 12) if log.is_timed else (0,),
        "user_penalty": (1, 2.5, 10),
        "business_penalty": (1.5, 4, 16),
        "category_penalty": (5, 80, np.inf),
        "graph_penalty": (20, np.inf),
        "latent_penalty": (1, 2.5, 6, 25, np.inf),
    }

    def loss(settings: RatingSettings) -> float:
        return float(np.mean((fitter.fit(settings).predict(held_out) - truth) ** 2))

    return tune(RatingSettings(), choices, loss, 0.001)


def fit_rating_model(log: Log, settings: RatingSettings, examples: int, seed: int) -> Artifact:
    """Of a `rated` log. The trees learn from about `examples` ratings."""
    aged, texts = replace(log, frame=log.frame.with_columns(age=log.ages)), {}
    meta = {"scale": log.scale, "settings": {name: f"{value:g}" for name, value in asdict(settings).items()}}

    def tables_of(part: Log) -> dict[str, Floats]:
        return rating_tables(FactorFitter(part, seed), settings, seed)

    def out_of_fold(number: int) -> tuple[Floats, pl.DataFrame]:
        seen, held_out = aged.fold(number)
        return rating_features(tables_of(seen), held_out.users, held_out.businesses), held_out.frame

    if len(log) >= _MIN_TREE_RATINGS:
        parts, frames = zip(*in_parallel(out_of_fold, range(log.folds_for(examples))), strict=True)
        features, frame = np.concatenate(parts), pl.concat(frames)
        errors, weights = frame["rating"].to_numpy() - features[:, 0], settings.weights(frame["age"].to_numpy())
        checked = checked_users(log, seed)[frame["user"].to_numpy()]
        if 0 < checked.mean() < 1:
            trees = grow_trees(features, FEATURES, checked, _TREES, rounds=300, seed=seed, label=errors, weight=weights)
            errors, weights = errors[checked], weights[checked]
            if weights @ (errors - scores_of(trees, features[checked])) ** 2 < weights @ errors**2:
                texts["rating_trees"] = trees.model_to_string()
    return Artifact(tables_of(log), texts, {"ratings": meta | {"trees": bool(texts), "features": FEATURES}})
