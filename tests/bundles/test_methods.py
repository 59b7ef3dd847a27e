"""Each method against an independent calculation."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from mlxtend import frequent_patterns
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity

from endcap_services.predictors.bundles.lookalikes import SetIndex
from endcap_services.predictors.bundles.tables import Rules
from endcap_training.bundles import neighbours
from endcap_training.bundles.combining.lookalikes import pack_sets
from endcap_training.bundles.methods import METHODS, Method, Range, apriori, ease
from endcap_training.bundles.methods.counting import cosines
from endcap_training.bundles.options import SINGLE_METHODS
from endcap_training.bundles.rules import association_rules
from endcap_training.bundles.tuning import tune
from endcap_training.data.synthetic.orders import grocery_orders, orders
from tests.bundles.shops import baskets_of, table_of


def random_baskets(seed, orders=200, products=12):
    rng = np.random.default_rng(seed)
    held = rng.random((orders, products)) < rng.uniform(0.05, 0.5, products)
    held[:, 0] |= held[:, 1] & held[:, 2]
    return held


def as_matrix(held):
    return sparse.csr_array(held.astype(np.float32))


def listed(rules):
    measures = zip(rules.support, rules.confidence, rules.lift, strict=True)
    return dict(
        zip(
            zip(map(frozenset, rules.antecedents.tolist()), rules.consequents.tolist(), strict=True),
            measures,
            strict=True,
        )
    )


def test_the_command_line_offers_every_method():
    assert tuple(METHODS) == SINGLE_METHODS


@pytest.mark.parametrize(("seed", "min_orders", "max_length"), [(0, 4, 2), (1, 5, 3), (2, 3, 4), (3, 30, 4)])
def test_rules_equal_mlxtends(seed, min_orders, max_length, monkeypatch):
    monkeypatch.setattr(apriori, "BLOCK_ENTRIES", 500)
    held = random_baskets(seed)
    sets = frequent_patterns.apriori(pd.DataFrame(held), (min_orders - 0.5) / len(held), max_len=max_length)
    expected = {
        (rule.antecedents, *rule.consequents): (rule.support, rule.confidence, rule.lift)
        for rule in frequent_patterns.association_rules(sets, min_threshold=0).itertuples()
        if len(rule.consequents) == 1
    }
    found = listed(apriori.mine_rules(as_matrix(held), min_orders, max_length))
    assert found.keys() == expected.keys()
    assert len(found) > 10
    np.testing.assert_allclose([found[rule] for rule in expected], list(expected.values()))


def test_too_many_sets_raise_the_support_and_leave_the_rules_complete(monkeypatch):
    matrix = as_matrix(random_baskets(0))
    with monkeypatch.context() as patch:
        patch.setattr(apriori, "MAX_SETS", 70)
        limited = apriori.mine_rules(matrix, 1, 3)
    assert limited.min_orders > 1
    assert listed(limited) == listed(apriori.mine_rules(matrix, limited.min_orders, 3))


def test_a_cart_gets_the_best_rule_that_it_satisfies():
    rules = apriori.mine_rules(as_matrix(random_baskets(4, products=8)), 3, 3)
    served = Rules(rules.pack(8))
    for in_cart in random_baskets(5, 30, 8):
        expected = np.zeros(8)
        for needs, item, both, base, lift in zip(
            rules.antecedents, rules.consequents, rules.orders, rules.antecedent_orders, rules.lift, strict=True
        ):
            if in_cart[needs].all() and lift >= 1:
                expected[item] = max(expected[item], both / (base + 2))
        np.testing.assert_allclose(served.confidence(np.flatnonzero(in_cart), in_cart), expected, rtol=1e-6)


def test_cosine_equals_scikit_learns(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK_ENTRIES", 30)
    held, weights = random_baskets(0), np.linspace(0.1, 1, 200, dtype=np.float32)
    expected = cosine_similarity(held.T * np.sqrt(weights)) - np.eye(12)
    np.testing.assert_allclose(cosines(as_matrix(held), weights, 11, shrink=0).toarray(), expected, atol=1e-5)


def test_ease_equals_one_ridge_regression_a_product():
    held, weights = random_baskets(1), np.linspace(0.1, 1, 200, dtype=np.float32)
    found = ease.regress(as_matrix(held), weights, 5, 11).toarray()
    for target in range(12):
        others = np.delete(held, target, axis=1).astype(float)
        penalty = np.diag(5 + 0.3 * weights @ others)
        expected = np.linalg.solve(others.T * weights @ others + penalty, others.T * weights @ held[:, target])
        np.testing.assert_allclose(np.delete(found[:, target], target), expected, atol=1e-5)


def test_ease_in_groups_is_close_to_exact(tmp_path, monkeypatch):
    baskets = baskets_of(tmp_path, orders(baskets=1000))
    exact = METHODS["ease"].fit(baskets, 0).table.toarray()
    monkeypatch.setattr(ease, "EXACT_PRODUCTS", 10)
    monkeypatch.setattr(ease, "GROUP_PRODUCTS", 15)
    grouped = METHODS["ease"].fit(baskets, 0).table.toarray()
    partners = np.argsort(-exact, axis=1)[:, :3]  # Each product is one of a planted set of four.
    found, expected = (np.take_along_axis(table, partners, axis=1) for table in (grouped, exact))
    assert np.count_nonzero(grouped) < np.count_nonzero(exact) / 2
    assert np.abs(found - expected).mean() < 0.1 * expected.mean()


def test_a_search_by_clusters_finds_nearly_all_of_the_nearest(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(60, 16)).repeat(10, axis=0) + rng.normal(0, 0.3, (600, 16))).astype(np.float32)
    exact = neighbours.nearest(vectors, 5, 0)
    monkeypatch.setattr(neighbours, "SEARCH_POOL", 150)
    assert neighbours.nearest(vectors, 5, 0).multiply(exact).nnz > 0.95 * exact.nnz


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=st.integers(-3, 3)), st.integers(1, 4))
def test_strongest_keeps_what_a_stable_sort_would(dense, width):
    expected = dense.copy()
    np.put_along_axis(expected, np.argsort(-np.abs(dense), axis=1, kind="stable")[:, width:], 0, axis=1)
    np.testing.assert_array_equal(neighbours.strongest(sparse.csr_array(dense), width).toarray(), expected)


def test_no_method_holds_a_dense_matrix_of_products(tmp_path, monkeypatch):
    """At a tenth of every block size, so that a small catalogue takes the path of a large one."""
    for module, name, value in (
        (ease, "EXACT_PRODUCTS", 500),
        (ease, "GROUP_PRODUCTS", 64),
        (neighbours, "SEARCH_POOL", 200),
        (neighbours, "BLOCK_ENTRIES", 20_000),
    ):
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr("endcap_training.bundles.methods.width_for", lambda _: 10)
    monkeypatch.setattr("endcap_training.bundles.methods.embeddings._MIN_TOKENS", 0)
    baskets = baskets_of(tmp_path, grocery_orders(baskets=1200, products=10_000, customers=600))
    for name, method in METHODS.items():
        tracemalloc.start()
        method.fit(baskets, 0, method.defaults() | ({"epochs": 1} if name == "item2vec" else {}))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < len(baskets.products) ** 2, name  # One byte a pair.


def test_tuning_spends_its_trials_repeats_and_leaves_a_bad_default(tmp_path):
    baskets, tried = baskets_of(tmp_path, orders(baskets=200)), []

    def learn(baskets, width, seed, *, knob):
        tried.append(knob)
        return METHODS["cosine" if knob > 0.2 else "popularity"].fit(baskets, seed)

    method = Method(learn, {"knob": Range(0.0, 0.0, 1.0)})
    best = tune(method, baskets, 5, seed=1)
    assert (len(tried), tried[0]) == (5, 0.0)
    assert best["knob"] > 0.2
    assert tune(method, baskets, 5, seed=1) == best
    assert tried[:5] == tried[5:]


def test_rules_can_be_read_as_a_table(tmp_path):
    table_of(["ABC", "ABC", "AB", "A", "D"]).write_csv(tmp_path / "orders.csv")
    rules = association_rules(tmp_path / "orders.csv", min_support=0.4)
    found = {("".join(antecedent), consequent): measures for antecedent, consequent, *measures in rules.iter_rows()}
    assert found["AB", "C"] == pytest.approx([2 / 5, 2 / 3, 5 / 3])
    assert len(found) == 9
    assert association_rules(tmp_path / "orders.csv", min_support=0.9).is_empty()


def test_an_order_dated_far_ahead_does_not_age_all_the_others(tmp_path):
    table = table_of(["AB"] * 50 + ["CD"])
    mistaken = pl.when(pl.col("order_id") == "50").then(pl.datetime(2060, 1, 1)).otherwise("timestamp")
    baskets = baskets_of(tmp_path, table.with_columns(timestamp=mistaken))
    assert baskets.weights(half_life=120).min() > 0.9


def test_lookalikes_are_the_nearest_sets_by_cosine():
    rng = np.random.default_rng(0)
    held, weights = rng.random((150, 40)) < 0.3, rng.uniform(0.5, 1, 150).astype(np.float32)
    index = SetIndex(pack_sets("sets", as_matrix(held), weights), "sets")
    idf = np.log(152 / (held.sum(axis=0) + 1))
    for cart in rng.random((10, 40)) < 0.2:
        alike = cosine_similarity([cart * idf], held * idf)[0] * weights
        votes = np.where(alike >= np.sort(alike)[-40], alike**2, 0)
        found = index.nearest(np.flatnonzero(cart))
        assert found.best_cosine == pytest.approx(alike.max(), rel=1e-4)
        np.testing.assert_allclose(np.bincount(found.items, found.broad, 40), votes @ held / votes.sum(), atol=1e-5)
