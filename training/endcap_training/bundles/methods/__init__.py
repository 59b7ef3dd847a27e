"""The methods that can each answer alone, with their parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles import Reason
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.methods.apriori import no_rules, shop_rules
from endcap_training.bundles.methods.content import fit_content
from endcap_training.bundles.methods.counting import fit_cosine
from endcap_training.bundles.methods.ease import fit_ease
from endcap_training.bundles.methods.embeddings import fit_als, fit_item2vec
from endcap_training.bundles.neighbours import as_links, no_neighbours, width_for

Parameters = dict[str, Any]


class Range(NamedTuple):
    """A parameter's default and the bounds within which it is tuned. Whole numbers make it a whole number."""

    default: float
    low: float
    high: float


@dataclass(frozen=True)
class Fitted:
    """What one method has learned."""

    #: (products, products) each product's neighbours.
    table: sparse.csr_array
    reason: Reason
    #: Where a method has rules, they answer for carts in place of the table.
    rules: dict[str, NDArray[Any]] | None = None

    def cart_model(self) -> Artifact:
        """What the predictor's `Votes` reads."""
        products = self.table.shape[0]
        links = as_links(no_neighbours(products) if self.rules else self.table)
        return Artifact(links.pack("cart") | (self.rules or no_rules(products)), meta={"cart_reason": self.reason.name})


@dataclass(frozen=True)
class Method:
    #: (baskets, width, seed, **parameters) → what it learns.
    learn: Callable[..., sparse.csr_array | Fitted]
    ranges: Mapping[str, Range] = field(default_factory=dict)
    reason: Reason = Reason.BOUGHT_TOGETHER

    def defaults(self) -> Parameters:
        return {name: bounds.default for name, bounds in self.ranges.items()}

    def fit(self, baskets: Baskets, seed: int, parameters: Parameters | None = None) -> Fitted:
        learned = self.learn(baskets, width_for(len(baskets.products)), seed, **(parameters or self.defaults()))
        return learned if isinstance(learned, Fitted) else Fitted(learned, self.reason)


def _rules(baskets: Baskets, width: int, seed: int, *, min_orders: int, max_length: int) -> Fitted:
    rules, products = shop_rules(baskets, min_orders=min_orders, max_length=max_length), len(baskets.products)
    return Fitted(rules.pair_table(products, width), Reason.BOUGHT_TOGETHER, rules.pack(products))


def _nothing(baskets: Baskets, width: int, seed: int) -> sparse.csr_array:
    return no_neighbours(len(baskets.products))


_HALF_LIFE = Range(120.0, 14.0, 1000.0)

METHODS = {
    "ease": Method(
        fit_ease, {"half_life": _HALF_LIFE, "damping": Range(0.5, 0.0, 1.0), "ridge": Range(5.0, 0.5, 500.0)}
    ),
    "cosine": Method(
        fit_cosine, {"half_life": _HALF_LIFE, "damping": Range(1.0, 0.0, 1.5), "shrink": Range(2.0, 0.1, 100.0)}
    ),
    "als": Method(
        fit_als, {"factors": Range(96, 16, 256), "ridge": Range(10.0, 0.1, 100.0), "alpha": Range(30.0, 1.0, 200.0)}
    ),
    "item2vec": Method(
        fit_item2vec,
        {"dimensions": Range(48, 16, 128), "epochs": Range(5, 3, 30), "ns_exponent": Range(0.5, -0.5, 1.0)},
    ),
    "apriori": Method(_rules, {"min_orders": Range(5, 2, 100), "max_length": Range(3, 2, 4)}),
    "content": Method(fit_content, {"sharpness": Range(2.0, 1.0, 6.0)}, Reason.SIMILAR_PRODUCT),
    # Two baselines. They link no products, so the best sellers fill their answers.
    "repeat": Method(_nothing, reason=Reason.BOUGHT_BEFORE),
    "popularity": Method(_nothing, reason=Reason.POPULAR),
}
