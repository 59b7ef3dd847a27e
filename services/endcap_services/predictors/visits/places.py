"""Where next? Ranks the businesses that a user has not been to."""

import unicodedata
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats, Rows, logistic
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ragged import Ragged
from endcap_services.predictors.ranking import Ranking, top_rows
from endcap_services.predictors.trees import Trees
from endcap_services.predictors.visits.candidates import FEATURES, MAX_HISTORY, CandidateFinder, Candidates
from endcap_services.predictors.visits.graph import Graph

#: The length of the longest ranking.
MAX_PLACES = 1_000
_MAX_CATEGORY_CHARACTERS = 80


class Source(IntEnum):
    """The codes in a Ranking's `reasons`."""

    #: People with a like history went there.
    MODEL = 0
    #: They ran out, and this is a popular place that is like the user's own.
    SIMILAR_PLACES = 1
    #: Nothing is known of the user.
    POPULARITY = 2


#: What callers see, by code.
SOURCE_NAMES = tuple(source.name.lower() for source in Source)


def category_key(name: str) -> str:
    """Letter case, spacing and the encoding of accents do not tell categories apart."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()[:_MAX_CATEGORY_CHARACTERS].rstrip()


class PlaceModel:
    """`meta["places"]` names what orders the shortlist: "trees", or one of the candidates' FEATURES."""

    def __init__(self, artifact: Artifact, graph: Graph) -> None:
        self._graph = graph
        self._finder = CandidateFinder(graph)
        method = artifact.meta["places"]["method"]
        self._trees = Trees(artifact.texts["place_trees"]) if method == "trees" else None
        self._column = 0 if self._trees else FEATURES.index(method)
        #: By `category_key`.
        self.categories = IdIndex(artifact.arrays["category_keys"])
        #: Every business, most visited first, and each category's businesses as sorted positions in that order.
        self._popular, self._members = artifact.arrays["popular"], Ragged(artifact.arrays, "category_members")
        self._popular_position = artifact.arrays["popular_position"]

    def rank(self, user: int, recent: Rows, categories: Sequence[int] | None, count: int) -> Ranking:
        """The best `count` unvisited businesses. A longer ranking starts with the shorter one.

        `recent` is businesses, latest first, that count as visited too. A business must be in one of `categories`,
        unless that is None. Scores are from 0 to 1, and only order the list.
        """
        visited = self._graph.histories[user] if user != UNKNOWN else recent[:0]
        if len(recent):
            visited = np.concatenate([recent, visited])
            visited = visited[np.sort(np.unique(visited, return_index=True)[1])]
        history = visited[self._graph.business_visits[visited] > 0]
        allowed = None if categories is None else self._positions_in(categories)

        found = self._finder.find(history, user)
        rows, scores = self._personal(found, allowed, count) if found else (recent[:0], np.empty(0))
        reasons = np.full(len(rows), Source.MODEL)
        if len(rows) < count:
            more, likeness = self._fill(history, np.concatenate([visited, rows]), allowed, count - len(rows))
            source = Source.SIMILAR_PLACES if len(history) else Source.POPULARITY
            scores = np.concatenate([scores, likeness * (scores[-1] if len(rows) else 1)])
            rows, reasons = np.concatenate([rows, more]), np.concatenate([reasons, np.full(len(more), source)])
        return Ranking(rows.astype(np.int32), scores.astype(np.float32), reasons.astype(np.uint8))

    def _personal(self, found: Candidates, allowed: Rows | None, count: int) -> tuple[Rows, Floats]:
        """The shortlist in the model's order, then the other candidates by their votes."""
        head = logistic(self._trees(found.features)) if self._trees else (1 + found.features[:, self._column]) / 2
        scores = found.votes * (0.99 * head.min() / found.votes[found.shortlist[-1]])
        scores[found.shortlist] = head
        if allowed is not None:
            scores[~_contains(allowed, self._popular_position[found.businesses])] = -np.inf
        best = top_rows(scores, count)
        return found.businesses[best], scores[best]

    def _fill(self, history: Rows, taken: Rows, allowed: Rows | None, count: int) -> tuple[Rows, Floats]:
        """Popular businesses that are not `taken`, those most like the history first."""
        enough = MAX_PLACES + len(taken)
        pool = self._popular[:enough] if allowed is None else self._popular[allowed[:enough]]
        pool = pool[~_contains(np.sort(taken), pool)][:MAX_PLACES]
        scores = self._graph.business_visits[pool] / self._graph.business_visits[self._popular[0]]
        if len(history):
            vectors, taste = self._graph.business_vectors, self._graph.blocks["taste"]
            likeness = vectors[pool, taste] @ vectors[history[:MAX_HISTORY], taste].mean(0)
            scores = np.exp(8 * np.minimum(likeness - 1, 0)) * np.sqrt(scores)
        best = top_rows(scores, count)
        return pool[best], scores[best]

    def _positions_in(self, categories: Sequence[int]) -> Rows:
        """Sorted positions, in the order of popularity, of the businesses in any of the categories."""
        if len(categories) == 1:
            return self._members[categories[0]]
        positions = np.sort(np.concatenate([self._members.values[:0], *(self._members[row] for row in categories)]))
        distinct: Rows = positions[np.diff(positions, prepend=-1) > 0]
        return distinct


def _contains(ordered: Rows, values: Rows) -> NDArray[np.bool_]:
    """np.isin, where the first array is already sorted."""
    return ordered.searchsorted(values, "right") > ordered.searchsorted(values)
