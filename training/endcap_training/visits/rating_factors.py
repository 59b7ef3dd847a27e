"""The factor model of ratings: mean + user bias + business bias + latent factors.

A bias is the sum of an effect of its own and effects that it shares: with businesses of the same categories, with
users who went to the same places, and with its part of the graph. Most users and businesses have only a rating or
two, so what they share is much of what can be known.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from endcap_services.predictors.arrays import Floats
from endcap_training.visits import embeddings
from endcap_training.visits.embeddings import Vectors, normalized
from endcap_training.visits.log import Log, ones

_RANK = 8
_AREA_RANK = 24
#: Pairs are made from this many of a business's categories at most.
_PAIRED_CATEGORIES = 10


@dataclass(frozen=True)
class RatingSettings:
    """A penalty is the number of average ratings that an effect starts with. Infinity leaves the effect out."""

    user_penalty: float = 5
    business_penalty: float = 8
    category_penalty: float = 20
    graph_penalty: float = 80
    latent_penalty: float = np.inf
    #: How many times a rating's weight halves between the log's last day and its first.
    halvings: float = 0

    def weights(self, ages: Floats) -> Floats:
        weights = 0.5 ** (self.halvings * ages)
        return np.asarray(weights / weights.mean())


class Factors(NamedTuple):
    #: A business's bias includes the mean. A prior is the shared part of a bias.
    biases: Vectors
    priors: Vectors
    latent: Vectors

    def predict(self, log: Log) -> Floats:
        biases = self.biases.users[log.users] + self.biases.businesses[log.businesses]
        return biases + self.latent.dots(log.users, log.businesses)


class FactorFitter:
    """Fits one log, whose every row has a rating, under any settings."""

    def __init__(self, log: Log, seed: int) -> None:
        self.log, self._seed = log, seed
        self.ratings = log.frame["rating"].to_numpy()

    @cached_property
    def areas(self) -> Vectors:
        """Where each user and business lies in the graph."""
        visits = self.log.matrix
        vectors, _ = embeddings.singular_vectors(normalized(visits, 0.5, 0.5, damping=3), _AREA_RANK, self._seed, 3)
        return embeddings.propagate(visits, vectors.unit(), hops=4)

    @cached_property
    def _category_effects(self) -> sparse.csr_array:
        """(businesses, effects) for categories, pairs of them and whole sets. A set often stands for a chain."""
        categories = self.log.categories
        cells = pl.DataFrame(dict(zip(("business", "category"), categories.nonzero(), strict=True)))
        few = cells.filter(pl.int_range(pl.len()).over("business") < _PAIRED_CATEGORIES)
        pairs = few.join(few, "business").filter(pl.col("category") < pl.col("category_right"))
        sets = cells.group_by("business").agg(pl.col("category").sort())

        def effects(frame: pl.DataFrame, key: pl.Expr) -> sparse.csr_array:
            shared = frame.select("business", key=key).filter(pl.len().over("key") > 1)
            columns = shared["key"].rank("dense").to_numpy()
            return ones(shared["business"].to_numpy(), columns, (categories.shape[0], columns.max(initial=0) + 1))

        pair_key = pl.col("category").cast(pl.Int64) * categories.shape[1] + pl.col("category_right")
        set_key = pl.col("category").cast(pl.List(pl.String)).list.join(" ")
        parts = (
            normalized(categories, 0.5, 0),
            normalized(effects(pairs, pair_key), 0.5, 0),
            0.7 * effects(sets, set_key),
        )
        return sparse.hstack(parts, format="csr")

    def fit(self, settings: RatingSettings) -> Factors:
        log, weights = self.log, settings.weights(self.log.ages)
        biases, priors = self._biases(settings, weights)
        residuals = self.ratings - biases.users[log.users] - biases.businesses[log.businesses]
        return Factors(biases, priors, self._latent(residuals, weights, settings.latent_penalty))

    def _biases(self, settings: RatingSettings, weights: Floats) -> tuple[Vectors, Vectors]:
        """One ridge regression over all the effects, solved by conjugate gradients without forming its matrix."""
        log, (users, businesses) = self.log, self.log.shape
        shared = settings.graph_penalty**-0.5
        design = sparse.block_diag(
            [
                sparse.hstack(
                    [
                        sparse.eye_array(users) * settings.user_penalty**-0.5,
                        normalized(log.matrix, 0.5, 0) * shared,
                        sparse.csr_array(self.areas.users) * shared,
                        _by_count(log.matrix.sum(1)),
                    ]
                ),
                sparse.hstack(
                    [
                        sparse.eye_array(businesses) * settings.business_penalty**-0.5,
                        normalized(log.matrix.T, 0.5, 0) * shared,
                        sparse.csr_array(self.areas.businesses) * shared,
                        _by_count(log.matrix.sum(0)),
                        self._category_effects * settings.category_penalty**-0.5,
                    ]
                ),
            ],
            format="csr",
        )
        cells = np.stack([log.users, users + log.businesses], axis=1).ravel()
        rows = ones(np.arange(len(log)).repeat(2), cells, (len(log), users + businesses))

        def back(values: Floats) -> Floats:
            return np.asarray(design.T @ (rows.T @ (weights * values)))

        mean, size = np.average(self.ratings, weights=weights), design.shape[1]
        normal = LinearOperator((size, size), lambda effects: effects + back(rows @ (design @ effects)), dtype=float)
        diagonal = 1 + design.power(2).T @ (rows.T @ weights)
        effects, _ = cg(normal, back(self.ratings - mean), rtol=1e-3, maxiter=40, M=sparse.diags_array(1 / diagonal))
        biases = design @ effects
        # Each row's first entry is its own effect.
        priors = biases - design.data[design.indptr[:-1]] * effects[design.indices[design.indptr[:-1]]]
        return Vectors(biases[:users], biases[users:] + mean), Vectors(priors[:users], priors[users:])

    def _latent(self, residuals: Floats, weights: Floats, penalty: float) -> Vectors:
        """Alternating least squares on what the biases leave, in units of its spread so that any scale fits alike."""
        log, spread = self.log, residuals.std()
        if penalty == np.inf or spread < 1e-9:
            return Vectors(*(np.zeros((count, 1)) for count in log.shape))
        trust, target = (
            sparse.csr_array((values, (log.users, log.businesses)), log.shape)
            for values in (weights, weights * residuals / spread)
        )

        def solve(trust: sparse.sparray, target: sparse.sparray, others: Floats) -> Floats:
            squares = trust @ (others[:, :, None] * others[:, None]).reshape(len(others), -1)
            grams = squares.reshape(-1, _RANK, _RANK) + penalty * np.eye(_RANK)
            return np.asarray(np.linalg.solve(grams, (target @ others)[..., None])[..., 0])

        businesses: Floats = np.random.default_rng(self._seed).normal(0, 0.3, (log.shape[1], _RANK))
        for _ in range(8):
            users = solve(trust, target, businesses)
            businesses = solve(trust.T, target.T, users)
        return Vectors(users * spread, businesses)


def _by_count(counts: Floats) -> sparse.csr_array:
    """An effect for each doubling of the number of ratings: seldom-rated businesses tend to be rated differently."""
    doublings = np.log2(np.maximum(counts, 1)).astype(int)
    return ones(np.arange(len(counts)), doublings, (len(counts), doublings.max() + 1)) * 0.2
