"""Learns how to order a user's shortlist of places."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ragged import Ragged
from endcap_services.predictors.ranking import top_rows
from endcap_services.predictors.visits.candidates import FEATURES, CandidateFinder
from endcap_services.predictors.visits.graph import Graph
from endcap_training.visits.log import Fold, Log, checked_users, ones
from endcap_training.visits.trees import grow_trees, scores_of

TOP = 20
_GAINS = 1 / np.log2(np.arange(TOP) + 2)
#: Features that are rankers in their own right.
_PLAIN_METHODS = ("neighbours", "graph_filter")
_MIN_TREE_SHORTLISTS = 100
_TREES = {"objective": "binary", "learning_rate": 0.12, "num_leaves": 20, "lambda_l2": 20}


class Shortlist(NamedTuple):
    user: int
    #: (candidates, FEATURES), and which of them the user went on to visit.
    features: Floats
    hits: NDArray[np.bool_]
    #: The user's held-out visits, on the shortlist or not.
    wanted: int


def ndcg(hits: NDArray[np.bool_], wanted: int) -> float:
    """Of a ranking, at TOP."""
    return float(_GAINS[: len(hits)] @ hits[:TOP] / _GAINS[:wanted].sum())


def shortlists(fold: Fold, graph: Graph, rng: np.random.Generator, most: int) -> list[Shortlist]:
    """For up to `most` users with held-out visits. One with no hit says nothing about order, and is left out."""
    finder, later, found = CandidateFinder(graph), fold.held_out.matrix, []
    for user in rng.permutation(np.flatnonzero(later.sum(1) * graph.user_visits))[:most].tolist():
        if candidates := finder.find(graph.histories[user], user):
            wanted = later.indices[later.indptr[user] : later.indptr[user + 1]]
            hits = (candidates.businesses[candidates.shortlist, None] == wanted).any(1)
            if hits.any():
                found.append(Shortlist(user, candidates.features, hits, len(wanted)))
    return found


def fit_place_model(log: Log, lists: Sequence[Shortlist], seed: int) -> Artifact:
    """Whichever of the trees and the plain methods has the best NDCG on the checked users."""
    checked, texts = checked_users(log, seed)[[shortlist.user for shortlist in lists]], {}
    rankers: dict[str, Any] = {name: lambda rows, name=name: rows[:, FEATURES.index(name)] for name in _PLAIN_METHODS}
    if len(lists) >= _MIN_TREE_SHORTLISTS and 0 < checked.mean() < 1:
        sizes = [len(shortlist.hits) for shortlist in lists]
        features, hits = (np.concatenate([getattr(x, name) for x in lists]) for name in ("features", "hits"))
        # Users count alike, as they do in recall, however many visits they have.
        weights = np.repeat([shortlist.wanted**-0.5 for shortlist in lists], sizes)
        trees = grow_trees(
            features, FEATURES, checked.repeat(sizes), _TREES, rounds=80, seed=seed, label=hits, weight=weights
        )
        rankers["trees"], texts["place_trees"] = lambda rows: scores_of(trees, rows), trees.model_to_string()
        lists = [shortlist for shortlist, chosen in zip(lists, checked, strict=True) if chosen]

    gains = {
        name: _mean_ndcg(lists, ranker(np.concatenate([x.features for x in lists]))) if lists else 0.0
        for name, ranker in rankers.items()
    }
    method = max(gains, key=gains.__getitem__)
    meta = {"method": method, "shortlist_ndcg": {name: round(gain, 4) for name, gain in gains.items()}}
    return Artifact(_popularity(log), texts if method == "trees" else {}, {"places": meta | {"features": FEATURES}})


def _mean_ndcg(lists: Sequence[Shortlist], scores: Floats) -> float:
    parts = np.split(scores, np.cumsum([len(shortlist.hits) for shortlist in lists[:-1]], dtype=int))
    return float(np.mean([ndcg(x.hits[top_rows(part, TOP)], x.wanted) for x, part in zip(lists, parts, strict=True)]))


def _popularity(log: Log) -> dict[str, NDArray[Any]]:
    """The businesses in order of visits, over all and by category."""
    popular = np.argsort(-log.matrix.sum(0), kind="stable").astype(np.int32)
    position = popular.argsort().astype(np.int32)
    businesses, categories = log.categories.nonzero()
    members = ones(categories, position[businesses], log.categories.shape[::-1])
    members.sort_indices()
    return {
        "popular": popular,
        "popular_position": position,
        "category_keys": log.category_keys.array,
        **Ragged.pack("category_members", members.indptr, members.indices),
    }
