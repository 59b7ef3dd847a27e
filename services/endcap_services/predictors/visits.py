"""Turns BPR factors into the probability of a visit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ids import UNKNOWN, IdIndex


class Visits(NamedTuple):
    probabilities: NDArray[np.float32]
    sources: NDArray[np.str_]


class VisitPredictor:
    """Safe to call from many threads."""

    def __init__(self, artifact: Artifact) -> None:
        self.users = IdIndex(artifact.arrays["user_ids"])
        self.businesses = IdIndex(artifact.arrays["business_ids"])
        self._user_factors = artifact.arrays["user_factors"]
        self._business_factors = artifact.arrays["business_factors"]
        self._slope, self._intercept = artifact.meta["calibration"]

    def predict(self, user_ids: Sequence[str], business_ids: Sequence[str]) -> Visits:
        users, businesses = self.users.rows(user_ids), self.businesses.rows(business_ids)
        affinity = (self._user_factors[users] * self._business_factors[businesses]).sum(axis=1)
        probabilities = 0.5 + 0.5 * np.tanh((self._slope * affinity + self._intercept) / 2)
        known = (users != UNKNOWN) & (businesses != UNKNOWN)
        return Visits(np.where(known, probabilities, 0.5).astype(np.float32), np.where(known, "model", "base_rate"))
