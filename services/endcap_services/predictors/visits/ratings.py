"""What rating would this user give this business?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Arrays, Floats, Rows, row_dots
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.trees import Trees

#: The columns of a user's or business's rating profile. A business's bias includes the overall mean.
PROFILE = (
    *("bias", "ratings", "prior", "mean", "lowest", "highest", "between", "spread"),
    *("partners_bias", "partners_prior", "partners_ratings", "peers_bias", "peers_ratings"),
    *("category_lowest", "category_highest", "category_raters", "category_ratings", "idle", "span"),
)
#: Pairs of vectors whose dot product is a feature: latent factors, then how the user rates and how often they visit
#: the business's categories, then whether the two belong to the same part of the graph.
VECTORS = ("latent", "liking", "habit", "area")
FEATURES = ("base", *VECTORS, *(f"{side}_{column}" for side in ("user", "business") for column in PROFILE))
_SOURCES = np.array(["overall_average", "user_only", "business_only", "model"])


class Ratings(NamedTuple):
    ratings: Floats
    sources: NDArray[np.str_]


def rating_features(arrays: Arrays, users: Rows, businesses: Rows) -> Floats:
    """(pairs, FEATURES). The first is the factor model's own answer.

    Each table ends with a row for an id that has no ratings, which is the row that UNKNOWN picks.
    """
    user, business = arrays["rater_profiles"].take(users, 0), arrays["rated_profiles"].take(businesses, 0)
    dots = [
        row_dots(arrays[f"rater_{name}"].take(users, 0), arrays[f"rated_{name}"].take(businesses, 0))
        for name in VECTORS
    ]
    return np.concatenate([np.array([user[:, 0] + business[:, 0] + dots[0], *dots]).T, user, business], axis=1)


class RatingModel:
    """Biases and latent factors, corrected by trees where those did better on held-out ratings."""

    def __init__(self, artifact: Artifact) -> None:
        self._arrays = artifact.arrays
        self._trees = Trees(artifact.texts["rating_trees"]) if "rating_trees" in artifact.texts else None
        self.lowest, self.highest = artifact.meta["ratings"]["scale"]

    def predict(self, users: Rows, businesses: Rows) -> Ratings:
        features = rating_features(self._arrays, users, businesses)
        ratings = features[:, 0] + (self._trees(features) if self._trees and len(users) else 0)
        rater, rated = (features[:, FEATURES.index(name)] > 0 for name in ("user_ratings", "business_ratings"))
        return Ratings(ratings.astype(np.float64).clip(self.lowest, self.highest), _SOURCES[rater + 2 * rated])
