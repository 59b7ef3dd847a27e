"""How alike two products are, by their words and their prices."""

import numpy as np

from endcap_services.predictors.arrays import Floats, Rows

#: The share of a similarity that a very different price takes away.
_PRICE_SHARE = 0.3


def content_similarity(text_cosines: Floats, prices: Rows, other_prices: Rows | int) -> Floats:
    """From 0 to 1. Prices are in any one unit, and one that is not positive is unknown and counts for nothing."""
    low, high = np.minimum(prices, other_prices), np.maximum(prices, other_prices)
    ratio = np.where(low > 0, low / np.maximum(high, 1), 1)
    return np.asarray(text_cosines * (1 - _PRICE_SHARE * (1 - ratio)), np.float32)
