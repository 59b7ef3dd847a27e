"""All that the methods know at one moment, laid out as the features of candidates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.bundles import Reason
from endcap_services.predictors.bundles.shortlist import SIGNALS, TRAITS
from endcap_services.predictors.bundles.tables import Links
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.combining.lookalikes import pack_lookalikes
from endcap_training.bundles.methods import METHODS, Fitted, Parameters
from endcap_training.bundles.methods.content import code_neighbours
from endcap_training.bundles.methods.counting import confidence, cosines
from endcap_training.bundles.methods.ease import regress
from endcap_training.bundles.neighbours import (
    as_links,
    row_numbers,
    scale_rows,
    strongest,
    top_products,
    values_at,
    width_for,
)
from endcap_training.workers import map_jobs

#: How many candidates for a product's bundle are scored.
BUNDLE_SHORTLIST = 40
#: Bundles are ranked ahead of time, so they can use more signals than the artifact keeps for carts.
_BUNDLE_SIGNALS = (*SIGNALS, "confidence_recent", "confidence_borrowed", "taste", "apriori")
BUNDLE_FEATURES = ("prior", *_BUNDLE_SIGNALS, *TRAITS, *(f"anchor_{trait}" for trait in TRAITS), "price_gap", "age_gap")

# These only draw up shortlists, which have room to spare. The order within a shortlist is learned.
_CART_PRIOR = {"ease": 0.6, "ease_content": 0.7, "content": 0.01, "code": 0.005, "confidence": 0.005}
_BUNDLE_PRIOR = {
    "confidence": 1.0,
    "confidence_recent": 1.0,
    "confidence_borrowed": 1.0,
    "ease_content": 3.0,
    "customers": 0.5,
    "content": 0.2,
    "code": 0.1,
}
_TASTE_WIDTH = 32
#: Item2Vec is the slowest method and adds the least, so here it reads only about this many lines.
_ITEM2VEC_TOKENS = 1_000_000


@dataclass(frozen=True)
class Evidence:
    baskets: Baskets
    #: Each method alone.
    singles: dict[str, Fitted]
    #: What the predictor's `Shortlister` reads.
    cart_arrays: dict[str, NDArray[Any]]
    #: Each product's shortlist for its bundle, and (products, shortlist, _BUNDLE_SIGNALS) what is known of each pair.
    candidates: Links
    signals: NDArray[np.float16]

    @classmethod
    def gather(cls, baskets: Baskets, parameters: Mapping[str, Parameters], seed: int) -> "Evidence":
        width = width_for(len(baskets.products))
        singles, tables = _learn(baskets, parameters, seed, width)
        popular = _to_best_sellers(baskets)
        cart_prior, bundle_prior = (_weigh(tables, weights) for weights in (_CART_PRIOR, _BUNDLE_PRIOR))
        candidates = as_links(strongest(bundle_prior + popular, BUNDLE_SHORTLIST))
        links = as_links(strongest(cart_prior + 1e-3 * popular, width))
        cart_arrays = {
            **links.pack("cart"),
            "cart_signals": _read(tables, SIGNALS, links),
            **as_links(strongest(tables["taste"], _TASTE_WIDTH)).pack("taste"),
            **pack_lookalikes(baskets),
            "traits": _traits(baskets),
            "baseline": np.where(baskets.sold, 0.3 * baskets.popularity, -np.inf).astype(np.float32),
            **(singles["apriori"].rules or {}),
        }
        return cls(baskets, singles, cart_arrays, candidates, _read(tables, _BUNDLE_SIGNALS, candidates))

    def bundle_features(self, anchors: Rows) -> NDArray[np.float32]:
        """(anchors, shortlist, BUNDLE_FEATURES)."""
        traits = self.cart_arrays["traits"]
        own = traits[self.candidates.rows[anchors]]
        anchor = np.broadcast_to(traits[anchors, None], own.shape)
        gaps = np.abs(own - anchor)[:, :, [TRAITS.index("price"), TRAITS.index("age")]]
        return np.concatenate([self.candidates.weights[anchors, :, None], self.signals[anchors], own, anchor, gaps], 2)

    def signal(self, name: str) -> Floats:
        """(products, shortlist)."""
        return self.signals[:, :, _BUNDLE_SIGNALS.index(name)].astype(np.float32)

    def bundle_reasons(self) -> NDArray[np.uint8]:
        """(products, shortlist) the most direct evidence that there is for each candidate."""
        found = [self.signal(name) > 0 for name in ("confidence", "cosine", "content", "customers")]
        reasons = [Reason.BOUGHT_TOGETHER, Reason.BOUGHT_TOGETHER, Reason.SIMILAR_PRODUCT, Reason.SIMILAR_CUSTOMERS]
        return np.select(found, reasons, Reason.POPULAR).astype(np.uint8)


def _learn(
    baskets: Baskets, parameters: Mapping[str, Parameters], seed: int, width: int
) -> tuple[dict[str, Fitted], dict[str, sparse.csr_array]]:
    epochs = int(np.clip(_ITEM2VEC_TOKENS // baskets.matrix.nnz, 1, 5))
    parameters = {"item2vec": METHODS["item2vec"].defaults() | {"epochs": epochs}, **parameters}
    profiles = baskets.profiles
    per_customer = 1 / np.sqrt(np.maximum(np.diff(profiles.indptr), 1), dtype=np.float32)
    jobs: dict[str, Callable[[], sparse.csr_array]] = {
        "confidence": partial(confidence, baskets, width, half_life=180),
        "confidence_recent": partial(confidence, baskets, width, half_life=30),
        "reverse": partial(confidence, baskets, width, half_life=180, reverse=True),
        "customers": partial(cosines, profiles, np.ones_like(per_customer), width, shrink=2),
        "taste": partial(regress, profiles, per_customer, 10, width),
    }

    def learn(name: str) -> dict[str, Any]:
        if name in jobs:
            return {name: jobs[name]()}
        fitted = METHODS[name].fit(baskets, seed, parameters.get(name))
        if name != "content":
            return {name: fitted}
        code, settings = code_neighbours(baskets.sold), parameters.get("ease") or METHODS["ease"].defaults()
        ease = _ease_with_content(baskets, fitted.table + 0.5 * code, width, **settings)
        return {name: fitted, "code": code, "ease_content": ease}

    # Each job runs on one thread, so that the result does not depend on the number of cores.
    tables = {name: one for found in map_jobs(learn, [*METHODS, *jobs], threads=True) for name, one in found.items()}
    singles: dict[str, Fitted] = {name: tables[name] for name in METHODS}
    tables |= {name: fitted.table for name, fitted in singles.items()}
    # A product that has seldom sold borrows the companions of those that are bought with it.
    close = strongest(tables["cosine"], 20).power(2)
    close = scale_rows(close, 1 / (close.sum(axis=1) + 1e-9))
    tables["confidence_borrowed"] = top_products(close, strongest(tables["confidence_recent"], 64), width)
    return singles, tables


def _ease_with_content(
    baskets: Baskets, alike: sparse.csr_array, width: int, *, half_life: float, damping: float, ridge: float
) -> sparse.csr_array:
    """EASE with an imagined order for each pair of like products, which gives a new product its range's links."""
    alike = strongest(scale_rows(alike, baskets.sold.astype(np.float32)), 16)
    ends = np.column_stack([row_numbers(alike), alike.indices]).ravel()
    offsets = np.arange(0, len(ends) + 1, 2, dtype=np.int32)
    pairs = sparse.csr_array((np.ones(len(ends), np.float32), ends, offsets), (alike.nnz, alike.shape[1]))
    weights = np.concatenate([baskets.weights(half_life, damping), alike.data])
    return regress(sparse.vstack([baskets.matrix, pairs], format="csr"), weights, ridge, width)


def _weigh(tables: Mapping[str, sparse.csr_array], weights: Mapping[str, float]) -> sparse.csr_array:
    return sum(weight * tables[name] for name, weight in weights.items())


def _to_best_sellers(baskets: Baskets) -> sparse.csr_array:
    """Links from every product to the best sellers, so that no shortlist is empty."""
    products = len(baskets.products)
    best = baskets.best_sellers[: BUNDLE_SHORTLIST // 2]
    everyone = sparse.csr_array(np.ones((products, 1), np.float32))
    shares = sparse.csr_array((baskets.popularity[best], best, np.array([0, len(best)], np.int32)), (1, products))
    return top_products(everyone, shares, len(best))


def _read(tables: Mapping[str, sparse.csr_array], names: tuple[str, ...], links: Links) -> NDArray[np.float16]:
    values = np.empty((*links.rows.shape, len(names)), np.float16)
    for column, name in enumerate(names):
        values[:, :, column] = values_at(tables[name], links.rows)
    return values


def _traits(baskets: Baskets) -> NDArray[np.float32]:
    """(products, TRAITS). Each is a logarithm that means the same in any period, so what is learned carries over."""

    def sales(half_life: float, damping: float) -> Floats:
        weights = baskets.weights(half_life, damping)
        shares = baskets.shares(weights) + 0.3 * weights[-200:].mean() / weights.sum()
        return np.asarray(np.log(shares * baskets.sold.sum()))

    holders = baskets.matrix.tocsc()
    sold = baskets.sold
    first, last = np.zeros((2, len(sold)))
    first[sold] = baskets.ages[holders.indices[holders.indptr[:-1][sold]]]
    last[sold] = baskets.ages[holders.indices[holders.indptr[1:][sold] - 1]]
    prices = baskets.products.prices
    priced = prices > 0
    price = np.zeros(len(prices))
    if priced.any():
        price[priced] = np.log(prices[priced] / np.median(prices[priced]))
    recent, long = sales(14, 0.5), sales(120, 0.5)
    traits = {
        "price": price,
        "sales": recent,
        "age": np.log((1 + np.minimum(first, 90)) / (1 + min(baskets.ages[0], 90))),
        "sales_long": long,
        "sales_small": sales(21, 1),
        "sales_large": sales(21, 0),
        "trend": recent - long,
        "idle": np.log1p(last),
        "repeats": np.log((baskets.purchases.sum(axis=0) + 2) / (baskets.purchases.sign().sum(axis=0) + 2)),
    }
    return np.column_stack([traits[name] for name in TRAITS]).astype(np.float32)
