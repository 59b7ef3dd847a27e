"""Works out, from a log, everything that a Graph holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from endcap_services.predictors.arrays import TINY, Floats, Rows
from endcap_services.predictors.ragged import Ragged
from endcap_services.predictors.ranking import top_rows
from endcap_services.predictors.visits.graph import BLOCKS, PROFILE, nearness
from endcap_services.predictors.visits.pairs import MAX_HISTORY
from endcap_training.visits import embeddings
from endcap_training.visits.communities import communities, expected_visits, topics
from endcap_training.visits.embeddings import AlsSettings, BprSettings, Vectors, lengths, row_means, unit
from endcap_training.visits.log import Log, latest_first

_MAX_RANK = 256
_MAX_COMMUNITIES = 128
_CROWD_SAMPLE = 2_000
_LINKS = 64
#: Businesses whose links are worked out at once.
_LINK_BLOCK = 2_000


@dataclass(frozen=True)
class SignalSettings:
    bpr: BprSettings
    als: AlsSettings
    seed: int


def fit_signals(log: Log, settings: SignalSettings) -> dict[str, NDArray[Any]]:
    """The arrays of a Graph."""
    visits, seed = log.matrix, settings.seed
    active = np.array([np.count_nonzero(visits.sum(axis)) for axis in (1, 0)])
    rank = int(np.clip(active.min() // 8, 4, _MAX_RANK))
    spectrum, values = embeddings.singular_vectors(embeddings.normalized(visits, 0.5, 0.5), rank, seed)
    blocks = _blocks(log, settings, Vectors(*((side * values**3)[:, : max(4, rank // 4)] for side in spectrum)))

    histories = latest_first(log.users, log.businesses, log.shape[0])
    arrays = {
        **Ragged.pack("histories", *histories),
        **Ragged.pack("visitors", *latest_first(log.businesses, log.users, log.shape[1])),
        **_links(*histories, log.shape[1]),
        "block_edges": np.cumsum([0, *(blocks[name].users.shape[1] for name in BLOCKS)]),
        "spectrum": spectrum.businesses,
        "singular_values": values,
        "mean_visits": len(log) / active,
    }
    sample = unit(blocks["taste"].businesses[np.random.default_rng(seed).permutation(log.businesses)[:_CROWD_SAMPLE]])
    for side, (name, matrix, rows) in enumerate((("user", visits, log.users), ("business", visits.T, log.businesses))):
        vectors = {block: blocks[block][side] for block in BLOCKS}
        arrays[f"{name}_vectors"] = np.hstack([unit(block) for block in vectors.values()], dtype=np.float32)
        arrays[f"{name}_profiles"] = _profiles(matrix, vectors, sample, youngest(rows, log.ages, matrix.shape[0]))
    return arrays


def youngest(rows: Rows, ages: Floats, count: int) -> Floats:
    """The least age of each of `count` rows, or 1."""
    least = np.ones(count)
    np.minimum.at(least, rows, ages)
    return least


def _blocks(log: Log, settings: SignalSettings, spectral: Vectors) -> dict[str, Vectors]:
    visits, seed = log.matrix, settings.seed
    bpr, als = embeddings.bpr(visits, settings.bpr, seed), embeddings.als(visits, settings.als, seed)
    # Taste is where BPR and ALS put a node and its surroundings, with popularity taken out.
    both = Vectors(*(np.hstack([unit(first[:, :-1]), unit(second)]) for first, second in zip(bpr, als, strict=True)))
    taste = embeddings.propagate(visits, both, hops=3)

    count = int(np.clip(np.sqrt(len(log)) / 3, 2, _MAX_COMMUNITIES))
    shares = communities(visits, unit(taste.businesses), count, seed)
    kinds = embeddings.category_vectors(log.categories, seed)
    return {
        "bpr": bpr,
        "als": als,
        "spectral": spectral,
        "taste": taste,
        "community": expected_visits(visits, shares),
        "topic": expected_visits(visits, topics(visits, shares)),
        "category": Vectors(row_means(visits) @ kinds, kinds),
    }


def _profiles(visits: sparse.sparray, vectors: dict[str, Floats], sample: Floats, idle: Floats) -> Floats:
    """(rows of `visits`, PROFILE), from those rows' own vectors. `sample` is the tastes of some visits' businesses."""
    own, of_partners = visits.sum(1), row_means(visits)
    columns = {f"{name}_length": lengths(block) for name, block in vectors.items()}
    columns["partners_visits"] = np.exp(of_partners @ np.log(np.maximum(visits.sum(0), 1)))
    columns["peers_visits"] = np.exp(of_partners @ (row_means(visits.T) @ np.log(np.maximum(own, 1))))
    columns = {name: column / max(column[own > 0].mean(), TINY) for name, column in columns.items()}

    parts = np.array_split(unit(vectors["taste"]), 1 + len(own) // 64)
    totals = np.hstack([nearness((part @ sample.T).ravel()).reshape(2, len(part), -1).sum(2) for part in parts])
    columns["crowd"], columns["close_crowd"] = (totals + 0.5) / len(sample)
    columns |= {"visits": own, "idle": idle}
    return np.stack([columns[name] for name in PROFILE], axis=1, dtype=np.float32)


def _links(offsets: Rows, histories: Rows, businesses: int) -> dict[str, NDArray[Any]]:
    """Each business's strongest two-step walks. Only a user's latest visits count, so no user costs their square."""
    recent = np.arange(len(histories)) - offsets[:-1].repeat(np.diff(offsets)) < MAX_HISTORY
    visits = sparse.csr_array(
        (recent.astype(np.float32), histories.copy(), offsets.copy()), (len(offsets) - 1, businesses)
    )
    visits.eliminate_zeros()
    steps = embeddings.normalized(visits, 0.5, 0.5)
    back, keys, weights = steps.T.tocsr(), [], []
    for start in range(0, businesses, _LINK_BLOCK):
        walks = back[start : start + _LINK_BLOCK] @ steps
        sizes, kept = np.diff(walks.indptr), np.ones(walks.nnz, bool)
        for first, end in zip(walks.indptr[:-1][sizes > _LINKS], walks.indptr[1:][sizes > _LINKS], strict=True):
            kept[first:end] = False
            kept[first + top_rows(walks.data[first:end], _LINKS)] = True
        block_keys = ((start + np.arange(len(sizes))).repeat(sizes) * businesses + walks.indices)[kept]
        order = block_keys.argsort()
        keys.append(block_keys[order])
        weights.append(walks.data[kept][order])
    return {
        "link_keys": np.concatenate([*keys, [businesses**2]], dtype=np.int64),
        "link_weights": np.concatenate([*weights, [0]], dtype=np.float32),
    }
