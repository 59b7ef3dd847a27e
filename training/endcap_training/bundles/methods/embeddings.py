"""Methods that give each product a vector: implicit ALS and Item2Vec. Both repeat themselves on one thread only."""

from collections.abc import Iterator

import numpy as np
from gensim.models import Word2Vec
from implicit.cpu.als import AlternatingLeastSquares
from scipy import linalg, sparse

from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.neighbours import nearest, no_neighbours, row_numbers, scale_rows

#: Item2Vec reads this many products of an order at a time, so that bulk orders do not drown the rest.
_SENTENCE_LENGTH = 40
#: A small shop gets more epochs, until it has shown Item2Vec this many products.
_MIN_TOKENS = 100_000


def fit_als(baskets: Baskets, width: int, seed: int, *, factors: int, ridge: float, alpha: float) -> sparse.csr_array:
    """Entry (i, j) is j's score for a basket of i alone, folded in by least squares, so a cart's scores add up."""
    several = baskets.sizes > 1
    if not several.any():
        return no_neighbours(len(baskets.products))
    confidence = scale_rows(baskets.matrix, 1 + alpha * baskets.weights(half_life=120, damping=0.5))[several]
    # With as many factors as products, each product would only learn to predict itself.
    factors = min(factors, max(2, int(baskets.sold.sum()) // 4))
    model = AlternatingLeastSquares(factors, ridge, iterations=6, num_threads=1, random_state=seed)
    model.fit(sparse.csr_matrix(confidence), show_progress=False)
    vectors = model.item_factors * (confidence.sum(axis=0) > 0)[:, None]
    root = linalg.cholesky(vectors.T.astype(float) @ vectors + ridge * np.eye(factors), lower=True)
    return nearest(linalg.solve_triangular(root, vectors.T, lower=True).T.astype(np.float32), width, seed)


def fit_item2vec(
    baskets: Baskets, width: int, seed: int, *, dimensions: int, epochs: int, ns_exponent: float
) -> sparse.csr_array:
    """Skip-gram over shuffled baskets. Input plus output vectors are close for products that are bought together."""
    matrix = baskets.matrix[baskets.sizes > 1]
    if not matrix.nnz:
        return no_neighbours(len(baskets.products))
    model = Word2Vec(
        _Sentences(matrix, seed),
        sg=1,
        vector_size=dimensions,
        window=3,
        alpha=0.05,
        min_count=1,
        ns_exponent=ns_exponent,
        sample=max(1e-3, 1 / baskets.sold.sum()),
        epochs=max(epochs, min(50, _MIN_TOKENS // matrix.nnz)),
        seed=seed,
        workers=1,
    )
    learned = model.wv.vectors + model.syn1neg
    learned -= learned.mean(axis=0)
    vectors = np.zeros((len(baskets.products), dimensions), np.float32)
    vectors[np.array(model.wv.index_to_key, int)] = learned / (np.linalg.norm(learned, axis=1, keepdims=True) + 1e-9)
    return nearest(vectors, width, seed).power(3)


class _Sentences:
    """The baskets, oldest first, each shuffled afresh on every pass: the order of an export's lines means nothing."""

    def __init__(self, matrix: sparse.csr_array, seed: int) -> None:
        self._matrix = matrix
        self._words = np.arange(matrix.shape[1]).astype(str).astype(object)
        self._rng = np.random.default_rng(seed)

    def __iter__(self) -> Iterator[list[str]]:
        matrix = self._matrix
        words = self._words[matrix.indices[np.argsort(row_numbers(matrix) + self._rng.random(matrix.nnz))]].tolist()
        for start, stop in zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True):
            yield words[start : min(stop, start + _SENTENCE_LENGTH)]
