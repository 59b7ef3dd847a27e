"""Learns ratings: tunes the factor model, then trees that correct it out of fold."""

from dataclasses import asdict, replace

import numpy as np
import polars as pl

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.visits.ratings import FEATURES, rating_features
from endcap_training.visits.log import Fold, Log, checked_users
from endcap_training.visits.rating_factors import FactorFitter, RatingSettings
from endcap_training.visits.rating_profiles import rating_tables
from endcap_training.visits.search import tune
from endcap_training.visits.trees import grow_trees, scores_of
from endcap_training.workers import map_jobs

MIN_RATINGS = 20
_MIN_TREE_RATINGS = 1_000
_TREES = {"objective": "l2", "learning_rate": 0.05, "num_leaves": 20, "lambda_l2": 100}


def rated(log: Log) -> Log:
    """The rows with a rating."""
    return replace(log.take(pl.col("rating").is_not_null()), strangers=True)


def tune_ratings(log: Log, seed: int) -> RatingSettings:
    """The settings with the least squared error on held-out ratings of a `rated` log.

    Only the latest ratings can show whether older ones should count for less. The penalties are tuned on a tenth from
    all of the log's time, since one period's raters may be unlike the rest.
    """

    def tuned(settings: RatingSettings, fold: Fold, choices: dict[str, tuple[float, ...]]) -> RatingSettings:
        fitter, truth = FactorFitter(fold.seen, seed), fold.held_out.frame["rating"].to_numpy()
        return tune(
            settings, choices, lambda trial: np.mean((fitter.fit(trial).predict(fold.held_out) - truth) ** 2), 0.001
        )

    penalties = {
        "user_penalty": (1, 2.5, 10),
        "business_penalty": (1.5, 4, 16),
        "category_penalty": (5, 80, np.inf),
        "graph_penalty": (20, np.inf),
        "latent_penalty": (1, 2.5, 6, 15),
    }
    settings = tuned(RatingSettings(), log.fold(1), penalties)
    return tuned(settings, log.fold(0), {"halvings": (2, 5, 12)}) if log.is_timed else settings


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
        parts, frames = zip(*map_jobs(out_of_fold, range(1, 1 + log.folds_for(examples)), threads=True), strict=True)
        features, frame = np.concatenate(parts), pl.concat(frames)
        errors, weights = frame["rating"].to_numpy() - features[:, 0], settings.weights(frame["age"].to_numpy())
        checked = checked_users(log, seed)[frame["user"].to_numpy()]
        if 0 < checked.mean() < 1:
            trees = grow_trees(features, FEATURES, checked, _TREES, rounds=300, seed=seed, label=errors, weight=weights)
            errors, weights = errors[checked], weights[checked]
            if weights @ (errors - scores_of(trees, features[checked])) ** 2 < weights @ errors**2:
                texts["rating_trees"] = trees.model_to_string()
    return Artifact(tables_of(log), texts, {"ratings": meta | {"trees": bool(texts), "features": FEATURES}})
