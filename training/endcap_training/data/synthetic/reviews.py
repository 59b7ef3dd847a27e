"""Synthetic visits. Users and businesses belong to neighbourhoods, and people mostly stay in their own."""

import numpy as np
import polars as pl


def reviews(seed: int = 0, *, users: int = 400, businesses: int = 240, neighbourhoods: int = 8) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    local = np.arange(users)[:, None] % neighbourhoods == np.arange(businesses) % neighbourhoods
    user, business = np.nonzero(rng.random(local.shape) < np.where(local, 0.4, 0.003))
    return pl.DataFrame({"user_id": [f"U{n}" for n in user], "business_id": [f"B{n}" for n in business]})
