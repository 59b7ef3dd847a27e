"""Finds the places that people with a like history went to, and describes the best of them for ranking.

All of it depends on a list of businesses alone, so a history that training never saw is treated like any other.
The limits here bound the work of one call, whatever the size of the graph.
"""

from typing import NamedTuple

import numpy as np

from endcap_services.predictors.arrays import TINY, Floats, Rows, gather, spans
from endcap_services.predictors.ragged import Ragged
from endcap_services.predictors.ranking import top_rows
from endcap_services.predictors.visits.graph import PROFILE, Graph

MAX_HISTORY = 128
MAX_VISITORS = 256
MAX_PEERS = 160
SHORTLIST = 112
#: Holds a position among MAX_HISTORY businesses or MAX_PEERS users.
_POSITION_BITS = 8

_VOTES = ("votes", "close_votes", "voters", "walk", "overlap")
_BANDS = ("broad", "middle", "fine", "smooth")
FEATURES = (
    *("neighbours", "graph_filter", "fine_share", "rank", "closest_voter"),
    *_VOTES,
    *(f"{name}_per_visit" for name in _VOTES),
    *("votes_share", "close_votes_share"),
    *_BANDS,
    *(f"{space}_{measure}" for space in ("spectrum", "taste") for measure in ("nearest", "mean", "near")),
    *("category", "history", "history_popularity", "closest_peer", "reach"),
    *PROFILE,
)


class Candidates(NamedTuple):
    #: Every unvisited business that a peer went to, and the peers' vote for it.
    businesses: Rows
    votes: Floats
    #: Positions of the best-voted, best first, and their (shortlist, FEATURES).
    shortlist: Rows
    features: Floats


class _Groups(NamedTuple):
    """The values of several rows, grouped by value."""

    values: Rows
    #: Where each value's entries start, then where the last one's end.
    edges: Rows
    #: For each entry, the position of the row that it came from.
    owners: Rows

    @classmethod
    def of(cls, ragged: Ragged, rows: Rows, most: int) -> "_Groups":
        values, lengths = gather(ragged, rows, most)
        # Sorting value and owner as one number is several times faster than an argsort.
        keys = values.astype(np.int64) << _POSITION_BITS | np.arange(len(rows)).repeat(lengths)
        keys.sort()
        ordered = keys >> _POSITION_BITS
        changes = np.empty(len(keys) + 1, bool)
        changes[0] = changes[-1] = True
        np.not_equal(ordered[1:], ordered[:-1], out=changes[1:-1])
        edges = changes.nonzero()[0]
        return cls(ordered[edges[:-1]], edges, keys & ((1 << _POSITION_BITS) - 1))

    def sums(self, weights: Floats) -> Floats:
        """For each value, the total weight of the rows that hold it."""
        return np.add.reduceat(weights.take(self.owners), self.edges[:-1])


class CandidateFinder:
    """Safe to call from many threads."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        depth = np.arange(len(graph.singular_values)) / len(graph.singular_values)
        #: (_BANDS, rank) low-pass filters.
        self._bands = np.array([depth < 0.2, depth < 0.5, depth < 1, graph.singular_values**2], np.float32)

    def find(self, visited: Rows, user: int) -> Candidates | None:
        """`visited` is distinct businesses, latest first, and `user` is their visitor's row or UNKNOWN."""
        graph, history = self._graph, visited[:MAX_HISTORY]
        if not len(history):
            return None
        rarity = graph.business_visits[history] ** -0.5
        peers, weights = self._peers(history, rarity, user)
        if not len(peers):
            return None
        places = _Groups.of(graph.histories, peers, MAX_HISTORY)
        votes = places.sums(weights[:, 0] ** 1.5) * graph.business_visits[places.values] ** -0.2
        at = places.values.searchsorted(visited) % len(votes)
        votes[at[places.values[at] == visited]] = 0
        unvisited = votes.nonzero()[0]
        if not len(unvisited):
            return None
        shortlist = top_rows(votes[unvisited], SHORTLIST)
        chosen = unvisited[shortlist]
        features = self._features(history, rarity, weights, places, chosen, votes[chosen])
        return Candidates(places.values[unvisited], votes[unvisited], shortlist, features)

    def _peers(self, history: Rows, rarity: Floats, user: int) -> tuple[Rows, Floats]:
        """The users whose visits are most like `history`, and their (peers, _VOTES) weights. The first is a cosine."""
        visitors = _Groups.of(self._graph.visitors, history, MAX_VISITORS)
        shared, visits = visitors.sums(rarity), self._graph.user_visits[visitors.values]
        cosines = shared / np.sqrt(visits * (rarity @ rarity))
        cosines[visitors.values == user] = 0
        best = top_rows(cosines, MAX_PEERS)
        best = best[cosines[best] > 0]
        cosines, visits, overlap = cosines[best], visits[best], visitors.edges[best + 1] - visitors.edges[best]
        weights = [cosines, cosines**3, np.ones(len(best)), shared[best] / visits, (overlap - 1) / visits]
        return visitors.values[best], np.array(weights, np.float32).T

    def _features(
        self, history: Rows, rarity: Floats, weights: Floats, places: _Groups, chosen: Rows, votes: Floats
    ) -> Floats:
        graph, businesses = self._graph, places.values[chosen]
        visits = graph.business_visits[businesses]
        lengths = places.edges[chosen + 1] - places.edges[chosen]
        starts = lengths.cumsum() - lengths
        voters = places.owners[spans(places.edges[chosen], lengths)]
        tallies = np.add.reduceat(weights.take(voters, 0), starts).T

        spectrum, own_spectrum = graph.spectrum.take(businesses, 0), graph.spectrum.take(history, 0)
        filters = self._bands * (rarity @ own_spectrum)
        filters[-1] = self._bands[-1] * own_spectrum.sum(0)
        bands, root = filters @ spectrum.T, np.sqrt(visits)
        bands[:-1] *= root
        # GF-CF's walk and low-pass filter, sharpened as in BSPM by taking away the smoothest part of the walk.
        graph_filter = tallies[3] / root + 0.5 * (bands[2] - bands[3])

        reach, own_reach = (np.sqrt(np.vecdot(rows, rows)) + TINY for rows in (spectrum, own_spectrum))
        taste, category = graph.blocks["taste"], graph.blocks["category"]
        vectors = graph.business_vectors
        likeness = np.empty((2, len(history), len(chosen)), np.float32)
        np.divide((own_spectrum / own_reach[:, None]) @ spectrum.T, reach, out=likeness[0])
        np.matmul(vectors[history, taste], vectors[businesses, taste].T, out=likeness[1])

        nearest, mean, near = likeness.max(1), likeness.sum(1) / len(history), np.exp(8 * likeness - 8).sum(1)
        of_history = np.array([[len(history)], [-np.log(rarity).sum() / len(history)], [weights[0, 0]]])

        columns = (  # In the order of FEATURES.
            [votes / votes[0], _relative(graph_filter), _relative(bands[2]), np.arange(len(chosen))],
            [weights[voters[starts], 0]],  # Peers are in order of likeness, and so are a business's voters.
            tallies,
            tallies / visits,
            tallies[:2] / weights[:, :2].sum(0)[:, None],
            bands,
            [nearest[0], mean[0], near[0], nearest[1], mean[1], near[1]],
            [vectors[businesses, category] @ vectors[history, category].sum(0) / len(history)],
            of_history.repeat(len(chosen), 1),
            [reach / root],
            graph.business_profiles.take(businesses, 0).T,
        )
        return np.ascontiguousarray(np.concatenate(columns).T, np.float32)


def _relative(scores: Floats) -> Floats:
    """From -1 to 1."""
    scaled: Floats = scores / (np.abs(scores).max() + TINY)
    return scaled
