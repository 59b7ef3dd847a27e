"""Will this user visit this business?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats, Rows, gather, logistic, row_dots
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.trees import Trees
from endcap_services.predictors.visits.graph import BLOCKS, CROWDS, PROFILE, VISITS, Graph, nearness

#: A business is compared with this many of the user's latest, which bounds the cost of a pair.
MAX_HISTORY = 48
#: No log proves a visit or its absence, so the odds stop at about 10,000 to 1 either way.
MAX_LOGIT = 9.0
#: Pairs are worked on this many at a time, so that their vectors stay in the processor's cache.
_CHUNK = 256

FEATURES = (
    *(f"{block}_{measure}" for measure in ("cosine", "dot", "lift") for block in BLOCKS),
    *(f"{side}_{column}" for side in ("user", "business") for column in PROFILE),
    *("nearest", "links", "near_lift", "very_near_lift", "near", "very_near", "near_visits", "very_near_visits"),
)
BPR_SCORE = FEATURES.index("bpr_dot")
#: By whether the model's signals cover the user (1), the business (2) or the pair (4).
_SOURCES = np.array(["base_rate", "user_activity", "business_popularity", "popularity", "model"])


class Visits(NamedTuple):
    probabilities: Floats
    sources: NDArray[np.str_]


def pair_features(graph: Graph, users: Rows, businesses: Rows) -> Floats:
    """(pairs, FEATURES), for users and businesses that each have a visit."""
    features = np.empty((len(users), len(FEATURES)), np.float32)
    for start in range(0, len(users), _CHUNK):
        part = slice(start, start + _CHUNK)
        np.concatenate(_feature_groups(graph, users[part], businesses[part]), axis=1, out=features[part])
    return features


def _feature_groups(graph: Graph, users: Rows, businesses: Rows) -> tuple[Floats, ...]:
    vectors = graph.business_vectors.take(businesses, 0)
    user, business = graph.user_profiles.take(users, 0), graph.business_profiles.take(businesses, 0)
    cosines = np.add.reduceat(graph.user_vectors.take(users, 0) * vectors, graph.block_starts, 1)
    both = user * business
    dots = cosines * both[:, : len(BLOCKS)]

    seen, lengths = gather(graph.histories, users, MAX_HISTORY)
    starts, taste = lengths.cumsum() - lengths, graph.blocks["taste"]
    likeness = row_dots(graph.business_vectors[seen, taste], vectors[:, taste].repeat(lengths, 0))
    keys = (businesses.astype(np.int64) * len(graph.business_vectors)).repeat(lengths) + seen
    found = graph.link_keys.searchsorted(keys)
    # Being near a visit says less where many places are near it.
    near, crowds = nearness(likeness), graph.business_profiles[seen, CROWDS].T
    history = np.empty((8, len(users)), np.float32)
    history[0] = np.maximum.reduceat(likeness, starts)
    history[1] = np.add.reduceat(graph.link_weights[found] * (graph.link_keys[found] == keys), starts)
    history[2:6] = np.add.reduceat(np.concatenate([near / crowds, near]), starts, 1) / lengths
    activity = both[:, VISITS] / (graph.mean_visits[0] * graph.mean_visits[1])
    history[6:] = history[2:4] * activity
    return cosines, dots, dots / activity[:, None], user, business, history.T


class PairModel:
    """`meta["visits"]` names the method: "stack", "bpr", or "popularity" where the log was too thin for either."""

    def __init__(self, artifact: Artifact, graph: Graph) -> None:
        self._graph = graph
        meta = artifact.meta["visits"]
        self._personal = meta["method"] != "popularity"
        self._stack = Trees(artifact.texts["visit_trees"]) if meta["method"] == "stack" else None
        self._slope, self._intercept = meta["calibration"]

    def predict(self, users: Rows, businesses: Rows, base_rate: float) -> Visits:
        """Rows are UNKNOWN for an id with no visits. `base_rate` is the share of visits among the pairs asked about."""
        known = ((users | businesses) >= 0) & self._personal
        if np.count_nonzero(known) == len(known):
            logits, sources = self._model_logits(users, businesses), _SOURCES[-1:].repeat(len(users))
        else:
            logits = self._popularity_logits(users, businesses)
            logits[known] = self._model_logits(users[known], businesses[known])
            sources = _SOURCES[np.where(known, 4, (users >= 0) + 2 * (businesses >= 0))]
        logits = np.minimum(np.maximum(logits, -MAX_LOGIT), MAX_LOGIT)
        return Visits(logistic(logits + np.log(base_rate / (1 - base_rate))).astype(np.float32), sources)

    def _model_logits(self, users: Rows, businesses: Rows) -> Floats:
        if not len(users):
            return np.empty(0)
        features = pair_features(self._graph, users, businesses)
        logits: Floats = self._slope * (self._stack(features) if self._stack else features[:, BPR_SCORE])
        logits += self._intercept
        return logits

    def _popularity_logits(self, users: Rows, businesses: Rows) -> Floats:
        """A side with twice the average number of visits is in twice its share of visits. One more is added to each."""
        logits = np.zeros(len(users))
        sides = (users, self._graph.user_visits), (businesses, self._graph.business_visits)
        for (rows, visits), mean in zip(sides, self._graph.mean_visits, strict=True):
            logits += np.where(rows >= 0, np.log((visits[rows] + 1) / (mean + 1)), 0)
        return logits
