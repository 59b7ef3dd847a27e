"""The default method's candidates for a cart, and their features. Training and serving both call this."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Arrays, Floats, Rows
from endcap_services.predictors.bundles.lookalikes import SetIndex
from endcap_services.predictors.bundles.reasons import Reason
from endcap_services.predictors.bundles.tables import History, Links, Rules
from endcap_services.predictors.ranking import top_rows

#: How many candidates are scored. Longer shortlists cost more and ranked no better.
SHORTLIST = 64

#: What is known of each linked pair of products.
SIGNALS = ("ease", "ease_content", "cosine", "confidence", "reverse", "customers", "content", "code", "als", "item2vec")
#: What is known of each product. The first three are also averaged over the cart.
TRAITS = ("price", "sales", "age", "sales_long", "sales_small", "sales_large", "trend", "idle", "repeats")
_CART = ("prior", "rule", "ease_lone", "ease_settled", "ease_min", "price_gap")
#: The collections that are searched for the like of a cart.
SET_INDEXES = ("like_orders", "like_customers")
_LOOKALIKES = tuple(f"{name}_{vote}" for name in SET_INDEXES for vote in ("broad", "close", "sure", "best"))
_CONTEXT = ("cart_price", "cart_sales", "cart_age", "cart_size", "cart_cohesion")
_PERSONAL = (
    *("own_count", "own_rate", "own_alike", "own_recency", "own_last", "own_since", "own_pair", "own_ease", "taste"),
    *("customer_orders", "customer_range", "customer_idle", "cart_familiar"),
)
FEATURES = (
    *_CART,
    *_LOOKALIKES,
    *(f"{signal}_{summary}" for summary in ("sum", "max") for signal in SIGNALS),
    *TRAITS,
    *_CONTEXT,
    *_PERSONAL,
)
_COLUMN = {name: column for column, name in enumerate(FEATURES)}
#: The products of a customer's history whose neighbours count towards their taste.
_TASTE_ITEMS = 128


class Shortlist(NamedTuple):
    rows: NDArray[np.int32]  # (candidates,)
    features: NDArray[np.float32]  # (candidates, FEATURES)

    def reasons(self) -> NDArray[np.uint8]:
        """The most direct evidence that there is for each candidate."""
        reasons = np.full(len(self.rows), Reason.POPULAR, np.uint8)
        for feature, reason in (
            ("like_customers_broad", Reason.SIMILAR_CUSTOMERS),
            ("taste", Reason.SIMILAR_CUSTOMERS),
            ("customers_max", Reason.SIMILAR_CUSTOMERS),
            ("content_max", Reason.SIMILAR_PRODUCT),
            ("cosine_max", Reason.BOUGHT_TOGETHER),
            ("confidence_max", Reason.BOUGHT_TOGETHER),
            ("own_count", Reason.BOUGHT_BEFORE),
        ):
            reasons[self.features[:, _COLUMN[feature]] > 0] = reason
        return reasons


class _Customer(NamedTuple):
    """A history, as seen from one cart."""

    history: History
    recency: Floats  # (orders,)
    #: (orders,) how like the cart each one is.
    likeness: Floats
    #: (products,) what the customers who buy these products also buy.
    taste: Floats
    distinct: int


class Shortlister:
    """Safe to call from many threads."""

    def __init__(self, arrays: Arrays) -> None:
        self._links = Links.load(arrays, "cart")
        self._signals = arrays["cart_signals"]  # (products, width, SIGNALS), in step with the links
        self._taste = Links.load(arrays, "taste")
        self._traits = arrays["traits"]  # (products, TRAITS)
        self._baseline = arrays["baseline"]  # (products,) a small score for selling well; -inf for never having sold
        self._rules = Rules(arrays)
        self._indexes = {name: SetIndex(arrays, name) for name in SET_INDEXES}

    def __call__(self, cart: Rows, history: History | None) -> Shortlist:
        """`cart` is sorted, without repeats."""
        in_cart = np.zeros(len(self._baseline), np.bool_)
        in_cart[cart] = True
        prior = self._links.votes(cart)
        explained = prior[cart]
        prior += self._baseline
        # Lookalikes stand in for a guest's history, and add nothing to a real one.
        lookalikes = {} if history else {name: index.nearest(cart) for name, index in self._indexes.items()}
        for found in lookalikes.values():
            np.add.at(prior, found.items, (0.15 * found.best_cosine) * found.close)
        customer = self._customer(history, in_cart, len(cart)) if history else None
        if customer:
            prior += 0.1 * customer.taste
            habit = (0.15 * customer.recency + 0.1 * customer.likeness).astype(np.float32)
            np.add.at(prior, customer.history.items, habit[customer.history.orders])
            prior[customer.history.items] += 0.02
        prior[cart] = -np.inf
        rows = top_rows(prior, SHORTLIST)

        # Columns of the small dense tables below: the candidates, then the cart, then one for any other product.
        count, size = len(rows), len(cart)
        slots = np.full(len(prior), count + size, np.int32)
        slots[rows], slots[cart] = np.arange(count), np.arange(count, count + size)
        pairs = self._pairs(cart, slots, count)
        ease, traits = pairs[:, :, 0], self._traits[rows]
        # A product that the rest of the cart does not account for is the likeliest to be missing its partner.
        lone = np.exp(-4 * np.maximum(explained, 0))
        cart_traits = self._traits[cart, :3].sum(axis=0) / max(size, 1)

        features = np.zeros((len(FEATURES), count), np.float32)
        features[: len(_CART)] = (
            prior[rows],
            self._rules.confidence(cart, in_cart)[rows],
            lone @ ease,
            (1 - lone) @ np.maximum(ease, 0),
            ease.min(axis=0, initial=0),
            np.abs(traits[:, 0] - cart_traits[0]),
        )
        for name, found in lookalikes.items():
            columns, first = slots.take(found.items), _COLUMN[f"{name}_broad"]
            broad, close = (np.bincount(columns, votes, count)[:count] for votes in (found.broad, found.close))
            features[first : first + 3] = broad, close, close * found.best_cosine**4
            features[first + 3] = found.best_cosine
        summaries = (pairs.sum(axis=0), pairs.max(axis=0, initial=0), traits)
        context = _COLUMN[_CONTEXT[0]]
        features[len(_CART) + len(_LOOKALIKES) : context] = np.concatenate(summaries, axis=1).T
        features[context : -len(_PERSONAL)].T[:] = (*cart_traits, np.log1p(size), explained.sum() / max(size, 1))
        if customer:
            _describe_habits(features[-len(_PERSONAL) :], customer, slots, rows, ease)
        return Shortlist(rows, features.T)

    def _pairs(self, cart: Rows, slots: Rows, count: int) -> NDArray[np.float32]:
        """(cart, candidates, SIGNALS), zero where two products are not linked."""
        linked = slots.take(self._links.rows[cart])
        item, link = np.divmod(np.flatnonzero(linked < count), linked.shape[1])
        pairs = np.zeros((len(cart), count, len(SIGNALS)), np.float32)
        pairs[item, linked[item, link]] = self._signals[cart[item], link]
        return pairs

    def _customer(self, history: History, in_cart: NDArray[np.bool_], size: int) -> _Customer:
        shared = np.bincount(history.orders, in_cart[history.items])
        likeness = shared**2 / (np.bincount(history.orders) * max(size, 1))
        items, first_lines = np.unique(history.items, return_index=True)
        latest = items[first_lines.argsort()[:_TASTE_ITEMS]]
        taste = self._taste.votes(latest)
        return _Customer(history, history.recency(), likeness / (likeness.sum() + 0.01), taste, len(items))


def _describe_habits(features: Floats, customer: _Customer, slots: Rows, rows: Rows, ease: Floats) -> None:
    """Fill `features`, which is (_PERSONAL, candidates)."""
    history, (size, count) = customer.history, ease.shape
    held = np.zeros((len(history.ages), count + size + 1), np.float32)
    held[history.orders, slots[history.items]] = 1
    bought, carted = held[:, :count], held[:, count:-1]
    times, cart_times = bought.sum(axis=0), carted.sum(axis=0)
    features[:-4] = (
        np.log1p(times),
        customer.recency @ bought,
        customer.likeness @ bought,
        (times > 0) / (1 + history.ages[bought.argmax(axis=0)]),
        bought[0],
        times / (len(bought) - bought[::-1].argmax(axis=0)),
        (carted.T @ bought / (cart_times[:, None] + 1)).max(axis=0, initial=0),
        (cart_times > 0) @ ease,
        customer.taste[rows],
    )
    familiar = np.count_nonzero(cart_times) / max(size, 1)
    features[-4:].T[:] = (*np.log1p([len(bought), customer.distinct, history.ages[0]]), familiar)
