"""What category is this review about?"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Arrays, Floats, Rows, gather, softmax
from endcap_services.predictors.ragged import Ragged, Texts
from endcap_services.predictors.text import Tfidf

#: An author's history is the categories of their latest reviews, and counts for as much as the shares of all reviews
#: when it has _PRIOR_REVIEWS entries.
_MAX_HISTORY = 500
_PRIOR_REVIEWS = 3.0
#: By whether the text has a known word (1) and the author has a history (2).
_SOURCES = np.array(["category_shares", "text_only", "author_only", "model"])


class Categories(NamedTuple):
    #: (reviews, categories). Each row adds up to one.
    probabilities: Floats
    sources: NDArray[np.str_]


class CategoryModel:
    """A linear classifier of text and the author's past categories, weighed by a mix fitted on held-out reviews."""

    def __init__(self, arrays: Arrays) -> None:
        self.names = Texts(arrays, "labels")
        self._tfidf = Tfidf(arrays, "review")
        self._weights, self._intercepts = arrays["label_weights"], arrays["label_intercepts"]
        self._histories, self._shares = Ragged(arrays, "author_labels"), arrays["label_shares"]
        self._mix = arrays["label_mix"]

    def predict(self, texts: Sequence[str], users: Rows) -> Categories:
        evidence, has_text, has_history = self.evidence(texts, users)
        logits = (evidence * self._mix[has_text.astype(np.intp), None]).sum(2)
        return Categories(softmax(logits), _SOURCES[has_text + 2 * has_history])

    def evidence(self, texts: Sequence[str], users: Rows) -> tuple[Floats, NDArray[np.bool_], NDArray[np.bool_]]:
        """(reviews, categories, 3) scores from the text, the author and the shares; and which had the first two."""
        vectors, labels = self._tfidf.transform(texts), len(self._shares)
        authors = np.flatnonzero(users >= 0)
        past, lengths = gather(self._histories, users[authors], _MAX_HISTORY)
        counts = np.bincount(authors.repeat(lengths) * labels + past, minlength=len(users) * labels).reshape(-1, labels)
        evidence = np.empty((len(users), labels, 3))
        evidence[..., 0] = vectors @ self._weights + self._intercepts
        evidence[..., 1] = np.log1p(counts / (_PRIOR_REVIEWS * self._shares))
        evidence[..., 2] = np.log(self._shares)
        return evidence, np.diff(vectors.indptr) > 0, np.asarray(counts.any(1))
