"""The answers that are worked out ahead for every product: its bundle and bundle size, substitutes and next items."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.bundles import Reason
from endcap_services.predictors.bundles.tables import DEPTH, Rankings
from endcap_services.predictors.ranking import Ranking
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.methods import Fitted
from endcap_training.bundles.methods.content import alike
from endcap_training.bundles.methods.counting import confidence, cosines, succession
from endcap_training.bundles.neighbours import as_links, scale_rows, strongest, top_products, values_at, width_for

#: However large a shop's orders are, a buyer does not weigh up more extra products than this.
MAX_BUNDLE_SIZE = 8
_CONTEXT_WIDTH = 20


class Bundles(NamedTuple):
    """Arrays of (products, candidates), in any order within a row. A score that is not positive marks no candidate."""

    table: Ranking
    #: The share of the product's orders that are expected to hold the candidate.
    confidence: Floats


def single_bundles(fitted: Fitted, baskets: Baskets) -> Bundles:
    rows, scores = as_links(fitted.table)
    measured = values_at(confidence(baskets, rows.shape[1], half_life=180), rows)
    return Bundles(Ranking(rows, scores, np.full(rows.shape, fitted.reason, np.uint8)), measured)


def size_cap(order_sizes: Rows) -> int:
    """With its own product, a bundle is no larger than nine in ten of the orders that hold several."""
    several = order_sizes[order_sizes > 1]
    return int(np.clip(np.quantile(several, 0.9, method="lower") - 1, 1, MAX_BUNDLE_SIZE)) if len(several) else 1


def pack_answers(bundles: Bundles, baskets: Baskets, min_confidence: float, cap: int) -> dict[str, NDArray[Any]]:
    width = min(width_for(len(baskets.products)), DEPTH)
    together = confidence(baskets, width, half_life=180)
    order = _best_first(bundles.table.scores)
    confident = (bundles.confidence >= min_confidence) & (bundles.table.scores > 0)
    sizes = np.take_along_axis(confident, order, axis=1).cumprod(axis=1).sum(axis=1).clip(1, cap)
    # Nothing is known of an unsold product's companions, so it gets the shop's usual size.
    sizes[~baskets.sold] = np.median(sizes[baskets.sold])
    rows, scores = as_links(_substitutes(baskets, together, width))
    best = baskets.best_sellers
    return {
        "sold": baskets.sold,
        "bundle_sizes": sizes.astype(np.int32),
        **_pack_ranked("bundles", bundles.table),
        **_pack_ranked("substitutes", Ranking(rows, scores, np.full(rows.shape, Reason.SIMILAR_PRODUCT, np.uint8))),
        # What goes with a product is also a fair guess at what follows it, and the only one where orders are anonymous.
        **as_links(strongest(succession(baskets, width) + 0.25 * together, width)).pack("next"),
        "best_sellers_rows": best,
        "best_sellers_scores": baskets.popularity[best],
        "best_sellers_reasons": np.full(len(best), Reason.POPULAR, np.uint8),
    }


def _substitutes(baskets: Baskets, together: sparse.csr_array, width: int) -> sparse.csr_array:
    """Products that are described alike and keep the same company, but are seldom in the same order."""
    described = alike(baskets.products, baskets.popularity + 1e-9, width)
    company = cosines(baskets.matrix, baskets.weights(half_life=180, damping=1), _CONTEXT_WIDTH)
    company = scale_rows(company, 1 / (np.sqrt(company.power(2).sum(axis=1)) + 1e-9))
    shared = top_products(company, strongest(company.T.tocsr(), 5 * _CONTEXT_WIDTH), width)
    scores = 0.7 * described + 0.3 * shared
    return strongest(scores - scores.multiply(together), width)


def _best_first(scores: Floats) -> Rows:
    return np.argsort(-scores, axis=1, kind="stable")[:, :DEPTH]


def _pack_ranked(name: str, table: Ranking) -> dict[str, NDArray[Any]]:
    order = _best_first(table.scores)
    ranked = Ranking._make(np.take_along_axis(np.asarray(column), order, axis=1) for column in table)
    return Rankings.pack(name, ranked, ranked.scores > 0)
