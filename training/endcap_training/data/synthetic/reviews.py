"""Synthetic reviews, with a planted answer to every question that a visits model is asked.

User `U<n>` and business `B<n>` are in neighbourhood `n % neighbourhoods`, and people mostly stay in their own. A
business has a quality and a kind; a user has a generosity and a favourite kind, which they visit more and rate higher.
A review's words mostly belong to its business's kind.
"""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

WORDS = {
    "Cafe": "coffee espresso latte pastry croissant barista",
    "Pub": "beer ale pint darts landlord cider",
    "Pizzeria": "pizza crust mozzarella oven slice dough",
    "Bookshop": "books novel shelves poetry paperback author",
    "Gym": "weights treadmill trainer workout lockers classes",
}
_COMMON_WORDS = "good friendly staff busy nice place clean slow cheap lovely".split()  # noqa: SIM905
KINDS = tuple(WORDS)


def kind_of(number: int, neighbourhoods: int = 8) -> str:
    """Of business `B<number>`, and the favourite of user `U<number>`."""
    return KINDS[number // neighbourhoods % len(KINDS)]


def reviews(seed: int = 0, *, users: int = 320, businesses: int = 200, neighbourhoods: int = 8) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    user_kinds, kinds = (np.array([kind_of(n, neighbourhoods) for n in range(count)]) for count in (users, businesses))
    local = np.arange(users)[:, None] % neighbourhoods == np.arange(businesses) % neighbourhoods
    favourite = user_kinds[:, None] == kinds
    user, business = np.nonzero(rng.random(local.shape) < np.where(local, np.where(favourite, 0.7, 0.3), 0.002))

    generosity, quality = rng.normal(0, 0.5, users), rng.normal(0, 0.6, businesses)
    liking = 3.1 + generosity[user] + quality[business] + favourite[user, business] + rng.normal(0, 0.4, len(user))
    vocabulary = {kind: WORDS[kind].split() + _COMMON_WORDS for kind in KINDS}
    return pl.DataFrame(
        {
            "user_id": [f"U{n}" for n in user],
            "business_id": [f"B{n}" for n in business],
            "rating": liking.round().clip(1, 5).astype(int),
            "date": [
                (datetime(2024, 1, 1) + timedelta(day)).date() for day in rng.integers(366, size=len(user)).tolist()
            ],
            "text": [" ".join(rng.choice(vocabulary[kind], 5)) for kind in kinds[business]],
            "categories": kinds[business],
        }
    )
