"""Why a product is recommended."""

from enum import IntEnum


class Reason(IntEnum):
    """The codes in `Ranking.reasons`. They equal those of the API's `Reason`."""

    BOUGHT_TOGETHER = 1
    SIMILAR_CUSTOMERS = 2
    BOUGHT_BEFORE = 3
    SIMILAR_PRODUCT = 4
    POPULAR = 5
    BOUGHT_NEXT = 6
