"""The visits model as callers see it: ids in, answers out."""

from collections.abc import Sequence

import numpy as np

from endcap_services.errors import InvalidArgumentError, PreconditionError
from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.ids import UNKNOWN, IdIndex
from endcap_services.predictors.ranking import Ranking
from endcap_services.predictors.visits.categories import Categories, CategoryModel
from endcap_services.predictors.visits.graph import Graph
from endcap_services.predictors.visits.pairs import PairModel, Visits
from endcap_services.predictors.visits.places import PlaceModel, category_key
from endcap_services.predictors.visits.ratings import RatingModel, Ratings

#: The share of visits among the pairs asked about, unless a caller gives their own.
BASE_RATE = 0.5


class VisitPredictor:
    """Safe to call from many threads. Asking what the model's data could not teach is a PreconditionError."""

    def __init__(self, artifact: Artifact) -> None:
        self.users = IdIndex(artifact.arrays["user_ids"])
        self.businesses = IdIndex(artifact.arrays["business_ids"])
        #: Why, for each of "ratings", "categories" and "category filters" that the model has not got.
        self.cannot_answer: dict[str, str] = artifact.meta["cannot_answer"]
        self._graph = Graph(artifact.arrays)
        self._pairs = PairModel(artifact, self._graph)
        self._places = PlaceModel(artifact, self._graph)
        if "ratings" not in self.cannot_answer:
            self._ratings = RatingModel(artifact)
        if "categories" not in self.cannot_answer:
            self._categories = CategoryModel(artifact.arrays)

    def visits(self, user_ids: Sequence[str], business_ids: Sequence[str], base_rate: float = BASE_RATE) -> Visits:
        """The probability of a visit for each pair."""
        if not 0 < base_rate < 1:
            raise InvalidArgumentError("base_rate", f"must be above 0 and below 1, not {base_rate}")
        users = _visited_rows(self.users, self._graph.user_visits, user_ids)
        businesses = _visited_rows(self.businesses, self._graph.business_visits, business_ids)
        return self._pairs.predict(users, businesses, base_rate)

    def places(
        self, user_id: str, count: int, recent_ids: Sequence[str] = (), categories: Sequence[str] = ()
    ) -> Ranking:
        """Unvisited businesses, as rows of `businesses`. `recent_ids` are further visits, oldest first."""
        recent = _rows(self.businesses, recent_ids[::-1])
        wanted = [row for row in map(self.category_row, categories) if row != UNKNOWN] if categories else None
        return self._places.rank(self.users.row(user_id), recent[recent != UNKNOWN], wanted, count)

    def ratings(self, user_ids: Sequence[str], business_ids: Sequence[str]) -> Ratings:
        self._require("ratings")
        return self._ratings.predict(_rows(self.users, user_ids), _rows(self.businesses, business_ids))

    def categories(self, texts: Sequence[str], user_ids: Sequence[str]) -> Categories:
        """The probability of each of `category_names` for each review. A text or an author may be empty."""
        self._require("categories")
        return self._categories.predict(texts, _rows(self.users, user_ids))

    def category_names(self, columns: Sequence[int]) -> list[str]:
        return [self._categories.names[column] for column in columns]

    def category_row(self, name: str) -> int:
        """UNKNOWN if no business is in the category."""
        self._require("category filters")
        return self._places.categories.row(category_key(name))

    def _require(self, part: str) -> None:
        if part in self.cannot_answer:
            raise PreconditionError(f"this visits model has no {part}: {self.cannot_answer[part]}")


def _rows(index: IdIndex, ids: Sequence[str]) -> Rows:
    """A few ids are found faster one by one."""
    return index.rows(ids) if len(ids) > 4 else np.array([index.row(text) for text in ids], np.int64)


def _visited_rows(index: IdIndex, visits: Floats, ids: Sequence[str]) -> Rows:
    """UNKNOWN also for an id that the model lists but has seen no visit of."""
    rows = _rows(index, ids)
    rows[visits[rows] == 0] = UNKNOWN
    return rows
