"""Ways of giving users and businesses vectors, from a (users, businesses) matrix of visits."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse

from endcap_services.predictors.arrays import TINY, Floats, Rows, row_dots

#: BPR makes fewer passes over a large log, down to a floor, to stay near this many updates.
_BPR_UPDATES = 27_000_000
_BPR_PASSES = (40, 150)


class Vectors(NamedTuple):
    users: Floats
    businesses: Floats

    def unit(self) -> "Vectors":
        return Vectors(unit(self.users), unit(self.businesses))

    def dots(self, users: Rows, businesses: Rows) -> Floats:
        return row_dots(self.users[users], self.businesses[businesses])


@dataclass(frozen=True)
class BprSettings:
    factors: int = 63  # With its bias, a vector is 64 wide.
    learning_rate: float = 0.1
    regularization: float = 0.03


@dataclass(frozen=True)
class AlsSettings:
    factors: int = 32
    #: The weight of a visit, and the regularization too: only their ratio matters much.
    confidence: float = 300


def bpr(visits: sparse.csr_array, settings: BprSettings, seed: int) -> Vectors:
    """The last column is 1 for a user and the bias for a business."""
    passes = int(np.clip(_BPR_UPDATES // visits.nnz, *_BPR_PASSES))
    model = BayesianPersonalizedRanking(
        settings.factors,
        settings.learning_rate,
        settings.regularization,
        iterations=passes,
        num_threads=1,
        random_state=seed,
    )
    model.fit(sparse.csr_matrix(visits), show_progress=False)
    return Vectors(model.user_factors, model.item_factors)


def als(visits: sparse.csr_array, settings: AlsSettings, seed: int) -> Vectors:
    model = AlternatingLeastSquares(
        settings.factors, settings.confidence, settings.confidence, iterations=10, num_threads=1, random_state=seed
    )
    model.fit(sparse.csr_matrix(visits), show_progress=False)
    return Vectors(model.user_factors, model.item_factors)


def singular_vectors(matrix: sparse.csr_array, rank: int, seed: int, rounds: int = 4) -> tuple[Vectors, Floats]:
    """The leading singular vectors and values. Those beyond the matrix's own rank are zero.

    This is subspace iteration, made orthogonal through the Gram matrix. scikit-learn's does that with LU or QR, which
    takes most of its time on matrices as tall as these.
    """
    back = matrix.T.tocsr()
    basis = np.random.default_rng(seed).standard_normal((matrix.shape[1], rank + rank // 8 + 4), np.float32)
    for _ in range(rounds):
        basis = back @ (matrix @ (back @ (matrix @ basis)))
        axes, _, inverse = _principal_axes(basis)
        basis = basis @ (axes * inverse)
    image = matrix @ basis
    axes, values, inverse = (part[..., :rank] for part in _principal_axes(image))
    return Vectors(image @ (axes * inverse), basis @ (axes * (values > 0))), values


def _principal_axes(rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Axes, lengths along them from the longest down, and their inverses. Both are zero where only rounding is left."""
    squares, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64))
    real = squares[::-1] > max(1e-6 * squares[-1], TINY)
    lengths = np.sqrt(np.where(real, squares[::-1], 1)).astype(np.float32)
    return axes[:, ::-1].astype(np.float32), lengths * real, real / lengths


def propagate(visits: sparse.csr_array, vectors: Vectors, hops: int) -> Vectors:
    """At each hop, a vector moves half way to the mean of its partners' vectors."""
    of_businesses, of_users = row_means(visits), row_means(visits.T)
    users, businesses = vectors
    for _ in range(hops):
        users, businesses = (users + of_businesses @ businesses) / 2, (businesses + of_users @ users) / 2
    return Vectors(users, businesses)


def normalized(matrix: sparse.sparray, rows: float, columns: float, damping: float = 0) -> sparse.csr_array:
    """Each cell divided by powers of its row's and its column's sums, after `damping` is added to those."""
    row_sums, column_sums = (np.maximum(matrix.sum(axis) + damping, 1) for axis in (1, 0))
    scaled = sparse.csr_array(matrix, dtype=np.float32, copy=True)
    scaled.data *= (row_sums**-rows).repeat(np.diff(scaled.indptr)) * (column_sums**-columns)[scaled.indices]
    return scaled


def row_means(matrix: sparse.sparray) -> sparse.csr_array:
    """The matrix that, applied to a value for each column, gives each row's mean."""
    return normalized(matrix, 1, 0)


def lengths(rows: Floats) -> Floats:
    return np.sqrt(row_dots(rows, rows))


def unit(rows: Floats) -> Floats:
    return rows / np.maximum(lengths(rows), TINY)[:, None]


def category_vectors(categories: sparse.csr_array, seed: int, width: int = 32) -> Floats:
    """(businesses, at most `width`) unit vectors, alike where categories are. One column of zeros if there are none."""
    if not categories.nnz:
        return np.zeros((categories.shape[0], 1), np.float32)
    vectors, values = singular_vectors(normalized(categories, 0.5, 0.25), min(width, categories.shape[1]), seed, 2)
    return unit(vectors.users * values)
