"""Who went where, and the vectors that training worked out from it."""

import numpy as np

from endcap_services.predictors.arrays import Arrays, Floats
from endcap_services.predictors.ragged import Ragged

#: The blocks of a user's or business's vector, in order. Each has unit length; its own length is in the profile.
BLOCKS = ("bpr", "als", "spectral", "taste", "community", "topic", "category")
#: The columns of a user's or business's profile. Those that would grow with the log are relative to their average,
#: so that trees grown on a fold's profiles fit the whole log's. `visits` is a plain count.
PROFILE = (
    *(f"{block}_length" for block in BLOCKS),
    "visits",
    "partners_visits",
    "peers_visits",
    "crowd",
    "close_crowd",
    "idle",
)
VISITS = PROFILE.index("visits")
#: How fast nearness falls with the cosine of two tastes: gently, and steeply.
_SHARPNESS = np.array([[8], [30]], np.float32)
#: The mean `nearness` to all visits, at each sharpness.
CROWDS = slice(PROFILE.index("crowd"), PROFILE.index("close_crowd") + 1)


def nearness(cosines: Floats) -> Floats:
    """(n,) → (2, n), from 0 to 1."""
    return np.exp(_SHARPNESS * (cosines - 1))


class Graph:
    """Views of an artifact's arrays. A user or business with no visits has a row of its own, with zero vectors."""

    def __init__(self, arrays: Arrays) -> None:
        #: Each user's businesses and each business's users, latest first.
        self.histories, self.visitors = Ragged(arrays, "histories"), Ragged(arrays, "visitors")
        self.user_vectors, self.business_vectors = arrays["user_vectors"], arrays["business_vectors"]
        self.user_profiles, self.business_profiles = arrays["user_profiles"], arrays["business_profiles"]
        self.user_visits, self.business_visits = self.user_profiles[:, VISITS], self.business_profiles[:, VISITS]
        #: Of the users and of the businesses that have any.
        self.mean_visits: list[float] = arrays["mean_visits"].tolist()
        edges = arrays["block_edges"]
        self.block_starts = edges[:-1]
        #: The columns of each block, by name.
        self.blocks = dict(zip(BLOCKS, map(slice, edges[:-1].tolist(), edges[1:].tolist()), strict=True))
        #: Each business's nearest by shared visitors, as sorted `business * businesses + other`, and their weights.
        #: The last key is above all others, so that a search never runs off the end.
        self.link_keys, self.link_weights = arrays["link_keys"], arrays["link_weights"]
        #: (businesses, rank) singular vectors of the degree-normalized graph, and their singular values.
        self.spectrum, self.singular_values = arrays["spectrum"], arrays["singular_values"]
