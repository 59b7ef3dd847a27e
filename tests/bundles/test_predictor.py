"""What every method has to do, and what the default does besides."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endcap_services.errors import DataError
from endcap_services.predictors.bundles import BundlePredictor, Reason
from endcap_services.predictors.bundles.scorer import Scorer
from endcap_services.predictors.ids import UNKNOWN
from endcap_training.bundles.combining.blend import fit_blend
from endcap_training.bundles.combining.choice import choose
from endcap_training.bundles.combining.examples import Examples, Period
from endcap_training.bundles.options import SINGLE_METHODS
from endcap_training.bundles.questions import CART_GAINS
from endcap_training.data.synthetic.orders import orders
from endcap_training.data.synthetic.products import products
from tests.bundles.shops import fit, ids, read, same_bytes, table_of

BLUE_TEA_THINGS = {"Blue Teacup", "Blue Tea Strainer", "Blue Milk Jug"}
LEARNING = ["auto", "ranker", *(name for name in SINGLE_METHODS if name not in ("repeat", "popularity"))]


@pytest.fixture(scope="module")
def predictors(tmp_path_factory):
    """By method, on the demo shop with one more product that has never sold."""
    unsold = pl.DataFrame({"item_id": "new", "name": "Yellow Teapot", "category": "Tea", "price": 25.0})
    catalog = pl.concat([products().select(unsold.columns), unsold])
    table, folder = orders(baskets=700, customers=40), tmp_path_factory.mktemp("shop")
    return {method: fit(folder, table, catalog, method=method) for method in (*LEARNING, "repeat", "popularity")}


def names(predictor, ranking, count):
    return {predictor.names[row] for row in ranking.rows[:count]}


@pytest.mark.parametrize("method", [name for name in LEARNING if name != "content"])
def test_finds_the_planted_sets(predictors, method):
    predictor = predictors[method]
    sets = products().group_by("category", "colour").agg(pl.col("item_id").sort())["item_id"].to_list()
    members = [[predictor.find(item) for item in planted] for planted in sets]
    bundled = [row in rows for rows in members for row in predictor.bundle(rows[0]).rows[:3]]
    completed = [rows[3] in predictor.complete_cart(rows[:3]).rows[:1] for rows in members]
    assert min(np.mean(bundled), np.mean(completed)) > 0.8


def test_content_finds_like_names(predictors):
    predictor = predictors["content"]
    assert all(name.endswith("Teapot") for name in names(predictor, predictor.bundle(predictor.find("1001")), 3))


@settings(max_examples=25)
@given(st.lists(st.integers(0, 120), max_size=8) | st.just(list(range(120))), st.integers(UNKNOWN, 39))
def test_every_ranking_is_ordered_finite_and_free_of_repeats_and_of_the_question(predictors, cart, customer):
    for predictor in predictors.values():
        asked = [(predictor.complete_cart(cart, customer), cart), (predictor.next_items(cart, customer), [])]
        asked += [(answer(item), [item]) for item in cart[:2] for answer in (predictor.bundle, predictor.similar)]
        for (rows, scores, reasons), given_items in asked:
            assert (rows.dtype, scores.dtype, reasons.dtype) == (np.int32, np.float32, np.uint8)
            assert len(set(rows.tolist()) - set(given_items)) == len(rows) == len(scores) == len(reasons)
            assert np.isfinite(scores).all()
            assert (np.diff(scores) <= 0).all()
            assert set(reasons.tolist()) <= set(Reason)
        assert predictor.complete_cart(cart[::-1] * 2, customer).to_bytes() == asked[0][0].to_bytes()


def test_a_product_with_no_sales_gets_its_content_neighbours(predictors):
    predictor = predictors["auto"]
    new, teapot = predictor.find("new"), predictor.find("1001")
    assert (predictor.source(new), predictor.source(teapot)) == ("content", "model")
    for ranking in (predictor.bundle(new), predictor.complete_cart([new], 0), predictor.similar_to_text("teapot", -1)):
        assert all(name.endswith("Teapot") for name in names(predictor, ranking, 4))
        assert set(ranking.reasons[:4]) == {Reason.SIMILAR_PRODUCT}
    assert names(predictor, predictor.complete_cart([new, teapot]), 3) == BLUE_TEA_THINGS
    assert predictor.best_sellers.rows[-1] == new


def test_a_substitute_is_another_teapot_and_not_the_cup_that_goes_with_it(predictors):
    predictor = predictors["auto"]
    assert all(name.endswith("Teapot") for name in names(predictor, predictor.similar(predictor.find("1001")), 3))


def test_without_names_a_substitute_is_what_keeps_the_same_company(tmp_path):
    predictor = fit(tmp_path, table_of(["AXY", "BXY", "CZ"] * 20), method="cosine")
    assert ids(predictor, predictor.similar(predictor.find("A")), 1) == ["B"]


def test_a_customers_favourite_joins_their_cart(predictors):
    predictor, table = predictors["auto"], orders(baskets=700, customers=40).drop_nulls()
    cart, personal, anonymous = [predictor.find("1001"), predictor.find("1006")], [], []
    for customer, item in table.group_by("customer_id").agg(pl.col("item_id").mode().min()).iter_rows():
        ranking = predictor.complete_cart(cart, predictor.customers.row(customer))
        personal.append((item, Reason.BOUGHT_BEFORE) in zip(ids(predictor, ranking, 5), ranking.reasons, strict=False))
        anonymous.append(item in ids(predictor, predictor.complete_cart(cart), 5))
    assert np.mean(personal) > 0.7 > 0.2 > np.mean(anonymous)


def test_next_items_follow_from_one_order_to_the_next(tmp_path):
    baskets = [*[["printer", "cable"], ["ink"]] * 30, ["printer", "cable"]]
    predictor = fit(tmp_path, table_of(baskets, [f"c{order // 2}" for order in range(61)]), method="ease")
    printer = predictor.find("printer")
    assert ids(predictor, predictor.bundle(printer), 1) == ["cable"]
    assert ids(predictor, predictor.next_items([printer]), 1) == ["ink"]
    assert ids(predictor, predictor.next_items([], predictor.customers.row("c30")), 1) == ["ink"]


def test_recent_orders_outweigh_old_ones(tmp_path):
    table = table_of(["AB"] * 30 + ["AC"] * 15)
    years = pl.when(pl.col("order_id").cast(int) < 30).then(pl.duration(days=730)).otherwise(pl.duration(days=0))
    predictor = fit(tmp_path, table.with_columns(pl.col("timestamp") - years), method="ease")
    assert ids(predictor, predictor.bundle(predictor.find("A")), 1) == ["C"]


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, [3, 1, 2, 1]),
        ({"method": "ease"}, [3, 1, 2, 1]),
        ({"method": "ease", "min_confidence": 0.7}, [3, 1, 1, 1]),
        ({"method": "ease", "max_size": 2}, [2, 1, 2, 1]),
    ],
)
def test_a_bundle_is_as_large_as_its_confidence_and_the_cap_allow(tmp_path, options, sizes):
    predictor = fit(tmp_path, table_of(["ABCD", "EF", "GH", "GHI", "Z"] * 60), **options)
    assert [predictor.bundle_size(predictor.find(item)) for item in "AEGZ"] == sizes


def test_a_bundles_score_is_the_share_of_orders_to_expect(predictors):
    predictor, later = predictors["auto"], orders(seed=1, baskets=1500)
    expected, found = [], []
    for basket in later.group_by("order_id").agg(pl.col("item_id").cast(pl.String))["item_id"].to_list():
        for item in basket:
            bundle = predictor.bundle(predictor.find(item))
            expected += bundle.scores[:3].tolist()
            found += [other in basket for other in ids(predictor, bundle, 3)]
    assert np.mean(expected) == pytest.approx(np.mean(found), abs=0.08)


def test_any_letter_case_finds_a_product_unless_it_is_ambiguous(tmp_path):
    table = pl.DataFrame({"order": 1, "item": ["85a", "aB", "Ab"], "description": ["Mug", "Cup", "Hat"]})
    predictor = fit(tmp_path, table, method="cosine")
    assert [predictor.names[predictor.find(item)] for item in ("85A", "aB", "Ab")] == ["Mug", "Cup", "Hat"]
    assert predictor.find("AB") == predictor.find("86a") == UNKNOWN


@pytest.mark.parametrize(
    "table",
    [
        table_of(["AB"] * 20).drop("timestamp"),
        table_of(["AB"] * 400, ["ann"] * 400).with_columns(timestamp=pl.lit("2024-01-01")),
        table_of([[2 * order, 2 * order + 1] for order in range(30)]),
        table_of(["A"] * 50 + ["AB", "BC"] * 10 + ["C"] * 50),
        table_of([range(70)] * 20),
        table_of(["AB", "BC"] * 20, ["ann", None] * 20).with_columns(
            pl.when(pl.col("order_id").cast(int) % 3 > 0).then("timestamp")
        ),
    ],
    ids=["two products", "all the same", "nothing recurs", "mostly single", "all large", "some times missing"],
)
def test_degenerate_shops_get_a_sound_model(tmp_path, table):
    trainer, sales = read(tmp_path, table, trials=2)
    split = trainer.split(sales)
    assert all(0 <= score.value <= 1 for score in trainer.evaluate(BundlePredictor(trainer.fit(split.past)), split))
    artifact = trainer.fit(sales)
    assert not any(np.isnan(array).any() for array in artifact.arrays.values() if array.dtype.kind == "f")
    predictor = BundlePredictor(artifact)
    assert len(predictor.bundle(0).rows)
    assert len(predictor.complete_cart(range(len(predictor.items))).rows) == 0


def test_a_ranker_that_cannot_be_fitted_is_refused(tmp_path):
    with pytest.raises(DataError, match="too little history"):
        fit(tmp_path, table_of(["AB"] * 20), method="ranker")


def test_a_fit_repeats_on_any_number_of_cores_and_forgets_other_data(tmp_path, monkeypatch):
    trainer, sales = read(tmp_path, orders(baskets=150))
    first = replace(trainer).fit(sales)
    monkeypatch.setattr("polars.thread_pool_size", lambda: 1)
    trainer.fit(read(tmp_path, orders(seed=1, baskets=60))[1])
    assert same_bytes(trainer.fit(sales), first)


def period(seed, single_gain):
    """Shortlists in which the second feature, and not the order, gives the answer away in four cases of five."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(300, 30, 3)).astype(np.float16)
    right = np.where(rng.random(300) < 0.8, features[:, :, 1].argmax(axis=1), rng.integers(30, size=300))
    examples = Examples(features, np.eye(30, dtype=np.float32)[right], np.ones((300, 30), bool))
    singles = {"cosine": np.zeros(300), "ease": np.full(300, single_gain)}
    return Period(examples, CART_GAINS, singles, np.arange(300), 300)


@pytest.mark.parametrize(("single_gain", "chosen"), [(0.5, "blend+ranker"), (0.95, "ease")])
def test_the_choice_goes_to_what_wins_on_the_latest_period(single_gain, chosen):
    periods = [period(0, 1.0), period(1, single_gain)]
    choice = choose(periods, "blend+ranker", seed=0)
    assert choice.name == chosen
    assert choice.scores["blend"] > 0.7 < choice.scores["ranker"]
    if choice.scorer:
        features = periods[1].examples.features
        scorer = choice.scorer._replace(personal=fit_blend(periods[0].examples, 4, seed=0))
        loaded = Scorer.load(scorer.pack())
        np.testing.assert_array_equal(loaded(features), choice.scorer(features))
        np.testing.assert_array_equal(loaded(features, personal=True), scorer(features, personal=True))
        assert not np.allclose(loaded(features, personal=True), loaded(features))


@pytest.mark.parametrize("understands", [True, False])
def test_an_encoder_is_kept_only_where_it_helps(tmp_path, monkeypatch, understands):
    """Products go together by kind. Either the encoder knows the kinds and the words do not, or the other way round."""
    rng = np.random.default_rng(0)
    baskets = [kind * 3 + rng.permutation(3)[:2] for kind in rng.integers(20, size=300)]
    item = pl.col("item_id").cast(int)
    table = table_of(baskets).with_columns(description=pl.format("{} k{}", item, item if understands else item // 3))

    def encode(names):
        numbers = np.array([int(name.split()[0]) for name in names])
        return np.eye(20, dtype=np.float32)[numbers // 3 if understands else numbers % 20]

    monkeypatch.setattr("endcap_training.bundles.trainer.load_encoder", lambda _: SimpleNamespace(encode=encode))
    trainer, sales = read(tmp_path, table, method="content", encoder="planted")
    artifact = trainer.fit(sales)
    predictor = BundlePredictor(artifact)
    assert artifact.meta["encoder_kept"] == understands
    assert set(ids(predictor, predictor.bundle(predictor.find("3")), 2)) == {"4", "5"}
