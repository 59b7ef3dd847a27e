"""Item2Vec as a scikit-learn estimator, for tuning next-item prediction with scikit-learn's own search tools."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np
from gensim.models import Word2Vec
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import check_is_fitted

Sequences = list[list[Hashable]]

#: Bounds the (items, vocabulary) block of cosines that is held at once.
_BLOCK_CELLS = 4_000_000
_WHOLE_NUMBERS = ("cbow_mean", "epochs", "hs", "min_count", "negative", "seed", "sg", "vector_size", "window")
_FRACTIONS = ("alpha", "min_alpha", "ns_exponent", "sample")


class Item2VecWrapped(BaseEstimator):  # type: ignore[misc]
    """Learns item vectors from sequences, and predicts the next item as one of an item's nearest by cosine.

    X is a list of item sequences. `fit` and `score` each split it by themselves, in the same way, so give a search
    one fold whose train and test indices are the same. A test case is the last two items of a sequence.

    Parameters
    ----------
    topK
        How many items a prediction holds.
    split_strategy
        "timeseries" holds out each sequence's last item. "train_test_split" holds out 5% of the sequences.

    The other parameters are those of gensim's Word2Vec, which runs on one thread so that a seed repeats.
    """

    def __init__(
        self,
        alpha: float = 0.025,
        cbow_mean: int = 1,
        epochs: int = 5,
        hs: int = 0,
        min_alpha: float = 0.0001,
        min_count: int = 1,
        negative: int = 5,
        ns_exponent: float = -0.5,
        sample: float = 0.001,
        seed: int = 1,
        sg: int = 0,
        vector_size: int = 100,
        window: int = 3,
        shrink_windows: bool = True,
        topK: int = 10,
        split_strategy: str = "timeseries",
    ) -> None:
        self.alpha = alpha
        self.cbow_mean = cbow_mean
        self.epochs = epochs
        self.hs = hs
        self.min_alpha = min_alpha
        self.min_count = min_count
        self.negative = negative
        self.ns_exponent = ns_exponent
        self.sample = sample
        self.seed = seed
        self.sg = sg
        self.vector_size = vector_size
        self.window = window
        self.shrink_windows = shrink_windows
        self.topK = topK
        self.split_strategy = split_strategy

    def fit(self, X: Iterable[Iterable[Hashable]], y: None = None) -> Self:
        if self.topK < 1:
            raise ValueError(f"topK must be at least 1, not {self.topK}")
        sequences, _ = self._split(X)
        # Searches hand over NumPy numbers, and gensim takes an integer item for a row number.
        settings: dict[str, Any] = {name: int(getattr(self, name)) for name in _WHOLE_NUMBERS}
        settings |= {name: float(getattr(self, name)) for name in _FRACTIONS}
        items = list(dict.fromkeys(item for sequence in sequences for item in sequence))
        tokens = {item: str(number) for number, item in enumerate(items)}
        corpus = [[tokens[item] for item in sequence] for sequence in sequences]

        model = Word2Vec(**settings, shrink_windows=bool(self.shrink_windows), workers=1)
        model.build_vocab(corpus)
        if not len(model.wv):
            raise ValueError(f"no item occurs min_count={self.min_count} times outside the held-out part of X")
        model.train(corpus, total_examples=len(corpus), epochs=model.epochs)
        self.vocabulary_ = [items[int(token)] for token in model.wv.index_to_key]
        self.indices_ = {item: index for index, item in enumerate(self.vocabulary_)}
        self.vectors_ = model.wv.get_normed_vectors()
        return self

    def predict(self, X: Hashable | Iterable[Hashable]) -> list[list[int]]:
        """For one item, or for each of several, the indices of the topK nearest other items. An unknown gets none."""
        indices = self._indices([X] if isinstance(X, str | bytes) or not isinstance(X, Iterable) else X)
        nearest = iter(self._nearest(indices[indices >= 0]).tolist())
        return [next(nearest) if index >= 0 else [] for index in indices]

    def score(self, X: Iterable[Iterable[Hashable]], y: None = None) -> float:
        """The percentage of the held-out cases of X whose next item is in the topK."""
        _, cases = self._split(X)
        return self.score_Precision_at_K([case[-2] for case in cases], [case[-1] for case in cases])

    def score_Precision_at_K(self, X_test: Sequence[Hashable], Y_test: Sequence[Hashable]) -> float:
        """The percentage of the items in X_test whose item in Y_test is in the topK. An unknown item is a miss."""
        asked, wanted = self._indices(X_test), self._indices(Y_test)
        if len(asked) != len(wanted) or not len(asked):
            raise ValueError(f"scoring needs one or more pairs of items, and got {len(asked)} and {len(wanted)} items")
        known = asked >= 0
        distinct, positions = np.unique(asked[known], return_inverse=True)
        hits = (self._nearest(distinct)[positions] == wanted[known, None]).any(axis=1)
        return float(100 * hits.sum() / len(asked))

    def get_vocabulary(self) -> list[Hashable]:
        """The items, by index."""
        check_is_fitted(self)
        return list(self.vocabulary_)

    def get_index_word(self, item: Hashable) -> int:
        """An item's index. Raises KeyError for an unknown item."""
        check_is_fitted(self)
        return self.indices_[item]

    def _split(self, X: Iterable[Iterable[Hashable]]) -> tuple[Sequences, Sequences]:
        """The sequences to learn from, and those that end in a test case."""
        given = list(X)
        if any(isinstance(sequence, str) for sequence in given):
            raise ValueError("X must be a list of item sequences, and it holds a string")
        sequences = [list(sequence) for sequence in given]
        if self.split_strategy == "timeseries":
            learn, test = [sequence[:-1] if len(sequence) > 1 else sequence for sequence in sequences], sequences
        elif self.split_strategy == "train_test_split":
            learn, test = train_test_split(sequences, test_size=0.05, random_state=42)
        else:
            raise ValueError(f"split_strategy must be 'timeseries' or 'train_test_split', not {self.split_strategy!r}")
        return learn, [sequence for sequence in test if len(sequence) > 1]

    def _indices(self, items: Iterable[Hashable]) -> NDArray[np.int64]:
        check_is_fitted(self)
        return np.array([self.indices_.get(item, -1) for item in items], np.int64)

    def _nearest(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """(indices, topK), nearest first; narrower where the vocabulary is too small."""
        count, step = min(int(self.topK), len(self.vectors_) - 1), max(_BLOCK_CELLS // len(self.vectors_), 1)
        nearest = np.empty((len(indices), count), np.int64)
        for start in range(0, len(indices), step):
            part = indices[start : start + step]
            lines = np.arange(len(part))[:, None]
            distances = -self.vectors_[part] @ self.vectors_.T
            distances[lines, part[:, None]] = np.inf
            best = np.argpartition(distances, count, axis=1)[:, :count]
            nearest[start : start + step] = best[lines, distances[lines, best].argsort(axis=1, kind="stable")]
        return nearest
