"""Describes each user and business by their ratings, as the tables that `rating_features` reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.visits.ratings import PROFILE, VECTORS
from endcap_training.visits import embeddings
from endcap_training.visits.embeddings import Vectors, row_means
from endcap_training.visits.rating_factors import FactorFitter, RatingSettings
from endcap_training.visits.signals import youngest

#: A category's average starts with this many average ratings.
_CATEGORY_PENALTY = 20


def rating_tables(fitter: FactorFitter, settings: RatingSettings, seed: int) -> dict[str, NDArray[Any]]:
    log, ratings, factors = fitter.log, fitter.ratings, fitter.fit(settings)
    assert log.scale
    residuals, level = ratings - factors.predict(log), (ratings - log.scale[0]) / (np.ptp(log.scale) or 1)
    counts = Vectors(log.matrix.sum(1), log.matrix.sum(0))
    by_rating = {
        "mean": ratings,
        "lowest": level < 0.1,
        "highest": level > 0.9,
        "between": (level > 0.45) & (level <= 0.9),
        "spread": residuals**2,
    }

    def by_category(values: NDArray[Any]) -> Floats:
        """For each business, how far its categories' ratings are from the average in `values`."""
        totals = log.categories.T @ np.bincount(log.businesses, values - values.mean(), log.shape[1])
        return np.asarray(
            row_means(log.categories) @ (totals / (log.categories.T @ counts.businesses + _CATEGORY_PENALTY))
        )

    of_categories = {
        "category_lowest": by_category(by_rating["lowest"]),
        "category_highest": by_category(by_rating["highest"]),
        "category_raters": by_category(np.log(counts.users[log.users])),
        "category_ratings": by_category(np.log(counts.businesses[log.businesses])),
    }
    kinds = embeddings.category_vectors(log.categories, seed)
    liking = sparse.csr_array((residuals, (log.users, log.businesses)), log.shape) @ kinds
    vectors = {
        "latent": factors.latent,
        "liking": Vectors(liking / (counts.users[:, None] + 3), kinds),
        "habit": Vectors(row_means(log.matrix) @ kinds, kinds),
        "area": fitter.areas.unit(),
    }

    of_nodes = {"bias": factors.biases, "prior": factors.priors, "ratings": Vectors(*map(np.log1p, counts))}
    tables, rows = {}, (log.users, log.businesses)
    for side, name in enumerate(("rater", "rated")):
        own, partners, count = rows[side], rows[1 - side], log.shape[side]
        columns = {
            "bias": factors.biases[side],
            "ratings": counts[side],
            "prior": factors.priors[side],
            "idle": youngest(own, log.ages, count),
            "span": 1 - youngest(own, 1 - log.ages, count) - youngest(own, log.ages, count),
        }
        columns |= {column: _means(own, values, count) for column, values in by_rating.items()}
        for column, values in of_nodes.items():
            peers = _means(partners, values[side][own], log.shape[1 - side])
            columns[f"partners_{column}"] = _means(own, values[1 - side][partners], count)
            columns[f"peers_{column}"] = _means(own, peers[partners], count)
        for column, averages in of_categories.items():
            columns[column] = averages if side else _means(own, averages[partners], count)
        tables[f"{name}_profiles"] = np.stack([columns[column] for column in PROFILE], axis=1, dtype=np.float32)
        for kind in VECTORS:
            tables[f"{name}_{kind}"] = vectors[kind][side].astype(np.float32)
    return tables


def _means(rows: Rows, values: NDArray[Any], count: int) -> Floats:
    """NaN for a row with no values, which trees treat as missing."""
    sizes = np.bincount(rows, minlength=count)
    return np.bincount(rows, values, count) / np.where(sizes, sizes, np.nan)
