"""The evaluation itself: by hand, on planted data, and on data with nothing to find."""

import json
from itertools import combinations
from math import log2

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import stats

from endcap_cli.main import endcap
from endcap_services.errors import DataError
from endcap_services.predictors.bundles import BundlePredictor
from endcap_training.bundles.comparison import compare
from endcap_training.bundles.evaluation import Scoreboard
from endcap_training.bundles.measures import Tally
from endcap_training.bundles.options import SPLITS
from endcap_training.bundles.splits import folds
from endcap_training.data.synthetic.orders import orders
from tests.bundles.shops import read, table_of


def values(tally):
    return {name: estimate.value for name, estimate in tally.estimates().items()}


def scored(folder, table, split, method="cosine", top=1):
    trainer, sales = read(folder, table)
    results = compare(trainer, sales, list(folds(sales.lines, split, None, 3, 0)), [method], top)
    return {(row.task, row.method): row.measures for row in results if row.part == "test"}


def test_measures_equal_a_hand_calculation():
    tally = Tally(3)
    tally.start_model(products=10)
    tally.add("ann", [1, 2, 3], {1, 3, 7, 8})
    tally.add("bob", [4, 2], {2})
    tally.add("eve", [1, 2, 5], {9})
    ndcgs = [(1 + 1 / 2) / (1 + 1 / log2(3) + 1 / 2), 1 / log2(3), 0]
    expected = {"precision": 3 / 9, "recall": 1.5 / 3, "hit_rate": 2 / 3, "ndcg": sum(ndcgs) / 3, "coverage": 5 / 10}
    assert values(tally) == pytest.approx(expected)


def test_questions_equal_a_hand_calculation(tmp_path):
    trainer, sales = read(tmp_path, table_of([*["AB"] * 3, *["CD"] * 2, "C", "C", "ABX", "AD", "B"]), method="cosine")
    later = pl.col("order").cast(int) >= 7
    board = Scoreboard(top=1)
    board.score(
        BundlePredictor(trainer.fit(sales._replace(lines=sales.lines.filter(~later)))), sales.lines.filter(later)
    )
    # A → B and B → A are right. The unknown X gets the best seller, C. In the second order A → B and D → C are wrong.
    assert len(board.model["bundle"]) == 5
    expected = {"precision": 2 / 5, "recall": 1 / 5, "hit_rate": 2 / 5, "ndcg": 2 / 5, "coverage": 3 / 4}
    assert values(board.model["bundle"]) == pytest.approx(expected)
    assert (len(board.model["cart"]), len(board.model["personal cart"])) == (2, 0)


def test_with_one_answer_a_buyer_the_interval_is_students():
    tally, hits = Tally(1), np.random.default_rng(0).random(50) < 0.4
    tally.start_model(2)
    for buyer, hit in enumerate(hits):
        tally.add(str(buyer), [0], {0 if hit else 1})
    expected = stats.t.interval(0.95, 49, hits.mean(), stats.sem(hits))
    assert tally.estimates()["hit_rate"][1:] == pytest.approx((*expected, stats.sem(hits)))


def test_intervals_hold_the_truth_95_times_in_100_though_a_buyers_answers_are_alike():
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        tally = Tally(1)
        tally.start_model(2)
        for buyer, rate in enumerate(rng.beta(0.3, 0.3, 40)):
            for hit in rng.random(8) < rate:
                tally.add(str(buyer), [0], {0 if hit else 1})
        _, low, high, _ = tally.estimates()["hit_rate"]
        held.append(low <= 0.5 <= high)
    assert 0.91 < np.mean(held) < 0.985


@pytest.mark.parametrize("split", SPLITS)
def test_a_planted_rate_is_measured(split, tmp_path):
    rng = np.random.default_rng(0)
    partner = [(first, first if rng.random() < 0.7 else rng.integers(20)) for first in rng.integers(20, size=1500)]
    table = table_of([[f"L{a}", f"R{b}"] for a, b in partner], [f"c{n % 300}" for n in range(1500)])
    found = scored(tmp_path, table, split)
    _, low, high, _ = found["bundle", "cosine"]["precision"]
    assert low - 0.01 < 0.7 + 0.3 / 20 < high + 0.01 < low + 0.15
    assert found["bundle", "popularity"]["precision"].high < 0.08


@pytest.mark.parametrize("split", SPLITS)
def test_pairs_that_never_recur_cannot_be_found(split, tmp_path):
    """Any hit would be a held-out order that had leaked into training."""
    pairs = np.random.default_rng(7).permutation(list(combinations(range(25), 2))).tolist()
    found = scored(tmp_path, table_of(pairs, [f"c{n % 60}" for n in range(len(pairs))]), split)
    assert found["bundle", "cosine"]["hit_rate"].value == found["cart", "cosine"]["hit_rate"].value == 0


def test_splits_keep_their_promises(tmp_path):
    lines = read(tmp_path, orders(baskets=500))[1].lines

    def parts(kind, ratios=None, seed=0):
        (fold,) = folds(lines, kind, ratios, 0, seed)
        found = [fold.training, *fold.held_out.values()]
        assert sum(map(len, found)) == len(lines)
        assert sum(part["order"].n_unique() for part in found) == 500
        return found

    past, latest = parts("time")
    assert past["time"].max() <= latest["time"].min()
    first, second, third = parts("time", [8, 1, 1])
    assert first["time"].max() <= second["time"].min() <= second["time"].max() <= third["time"].min()
    assert [part["order"].n_unique() for part in parts("invoice")] == [300, 100, 100]
    assert [part["order"].n_unique() for part in parts("invoice", [0.9, 0.1])] == [450, 50]
    assert parts("invoice")[0].equals(parts("invoice")[0])
    assert not parts("invoice")[0].equals(parts("invoice", seed=1)[0])
    for one, other in combinations(parts("customer"), 2):
        assert set(one["customer"]) & set(other["customer"]) == {None}
    tested = []
    for training, held_out in folds(lines, "kfold", None, 4, 0):
        assert set(training["order"]) == set(lines["order"]) - set(held_out["test"]["order"])
        tested += held_out["test"]["order"].unique().to_list()
    assert sorted(tested) == sorted(set(lines["order"]))


@pytest.fixture
def evaluate(tmp_path):
    orders(baskets=200).drop("customer_id").write_csv(tmp_path / "orders.csv")
    start = ["evaluate", "--transactions", str(tmp_path / "orders.csv"), "--trials", "0", "--method", "ease"]
    return lambda *arguments: CliRunner().invoke(endcap, [*start, *arguments])


def test_the_command_prints_each_method_beside_popularity(evaluate):
    rows = json.loads(evaluate("--method", "apriori", "--split", "invoice", "--json").stdout)
    assert {(row["part"], row["task"], row["method"]) for row in rows} == {
        (part, task, method)
        for part in ("validation", "test")
        for task in ("bundle", "cart")
        for method in ("ease", "apriori", "popularity")
    }
    assert all(m["low"] <= m["value"] <= m["high"] for row in rows for m in row["measures"].values())
    table = evaluate("--split", "invoice").stdout
    best = next(row for row in rows if row["method"] == "ease")
    assert f"{best['measures']['ndcg']['value']:.3f} (" in table
    assert "popularity" in table


@pytest.mark.parametrize(
    "arguments",
    ["--ratios 60", "--ratios 60/0/40", "--ratios a/b", "--ratios 1/nan", "--folds 3", "--ratios 8/2 --split kfold"],
)
def test_the_command_refuses_options_that_make_no_sense(evaluate, arguments):
    result = evaluate(*arguments.split())
    assert result.exit_code == 2
    assert arguments.split()[0] in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"), [("--split customer", "needs a customer column"), ("--ratios 9999/1", "test part has no")]
)
def test_a_split_that_the_data_cannot_give_is_explained(evaluate, arguments, message):
    error = evaluate(*arguments.split()).exception
    assert isinstance(error, DataError)
    assert message in str(error)
