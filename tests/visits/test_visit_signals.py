"""The fast array code, checked against plain calculations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from endcap_services.predictors.arrays import spans
from endcap_services.predictors.visits import candidates, pairs
from endcap_services.predictors.visits.graph import Graph
from endcap_training.data.synthetic.reviews import reviews
from endcap_training.visits.embeddings import AlsSettings, BprSettings, singular_vectors
from endcap_training.visits.examples import VISIT, draw_pairs
from endcap_training.visits.signals import SignalSettings, fit_signals
from tests.visits import logs


@pytest.fixture(scope="module")
def log():
    return logs.read(reviews(users=70, businesses=50, neighbourhoods=3))[1]


@pytest.fixture(scope="module")
def graph(log):
    return Graph(fit_signals(log, SignalSettings(BprSettings(), AlsSettings(), 0)))


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 5))))
def test_spans(ranges):
    starts, lengths = np.array(ranges, int).reshape(-1, 2).T
    assert spans(starts, lengths).tolist() == [start + n for start, length in ranges for n in range(length)]


@pytest.mark.parametrize("true_rank", [2, 30])
def test_singular_vectors_agree_with_lapack(true_rank):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.normal(size=(size, true_rank)))[0] for size in (60, 40))
    matrix = (left * 0.8 ** np.arange(true_rank)) @ right.T
    vectors, values = singular_vectors(sparse.csr_array(matrix, dtype=np.float32), 5, 0)
    u, s, vt = np.linalg.svd(matrix)
    assert values == pytest.approx(s[:5], abs=1e-3)
    assert (vectors.users * values) @ vectors.businesses.T == pytest.approx((u[:, :5] * s[:5]) @ vt[:5], abs=1e-3)


def test_pair_features_agree_with_dense_algebra(log, graph):
    visits = log.matrix.toarray()
    users, businesses = np.indices(visits.shape).reshape(2, -1)
    features = dict(zip(pairs.FEATURES, pairs.pair_features(graph, users, businesses).T, strict=True))
    steps = visits / np.sqrt(visits.sum(1, keepdims=True) * visits.sum(0))
    assert features["links"] == pytest.approx((visits @ steps.T @ steps).ravel(), abs=1e-5)
    tastes = graph.business_vectors[:, graph.blocks["taste"]]
    nearest = np.where(visits[:, None] > 0, tastes @ tastes.T, -1).max(2)
    assert features["nearest"] == pytest.approx(nearest.ravel(), abs=1e-5)
    assert (features["user_visits"] == visits.sum(1)[users]).all()
    assert (features["business_visits"] == visits.sum(0)[businesses]).all()


def test_candidates_agree_with_dense_algebra(log, graph):
    visits = log.matrix.toarray()
    for user in range(0, 70, 9):
        found = candidates.CandidateFinder(graph).find(graph.histories[user], user)
        rarity = visits[user] / np.sqrt(visits.sum(0))
        cosines = (visits @ rarity) / np.sqrt(visits.sum(1)) / np.linalg.norm(rarity)
        cosines[user] = 0
        votes = cosines**1.5 @ visits * visits.sum(0) ** -0.2 * (1 - visits[user])
        assert found.businesses.tolist() == votes.nonzero()[0].tolist()
        assert found.votes == pytest.approx(votes[found.businesses], rel=1e-4)

        features, shortlist = (
            dict(zip(candidates.FEATURES, found.features.T, strict=True)),
            found.businesses[found.shortlist],
        )
        assert features["voters"] == pytest.approx(((cosines > 0) @ visits)[shortlist])
        assert features["closest_voter"] == pytest.approx((cosines[:, None] * visits).max(0)[shortlist], rel=1e-4)
        tastes = graph.business_vectors[:, graph.blocks["taste"]]
        assert features["taste_mean"] == pytest.approx(tastes[shortlist] @ tastes[visits[user] > 0].mean(0), abs=1e-5)
        assert features["history"] == pytest.approx(visits[user].sum())
        assert features["visits"] == pytest.approx(visits.sum(0)[shortlist])


def test_folds_hold_out_each_row_once_and_no_visit_is_drawn_as_a_non_visit(log):
    folds = [log.fold(number) for number in range(1, 11)]
    assert (sum(fold.held_out.matrix for fold in folds) != log.matrix).nnz == 0
    for fold in folds:
        assert (fold.seen.matrix + fold.held_out.matrix != log.matrix).nnz == 0
        drawn = draw_pairs(fold, np.random.default_rng(0), 1_000)
        assert ((log.matrix[drawn.users, drawn.businesses] > 0) == (drawn.kinds == VISIT)).all()


def test_a_business_whose_reviews_are_held_out_has_no_categories(log):
    assert log.categories[[0]].nnz == 1
    assert log.take(log.businesses != 0).categories[[0]].nnz == 0
