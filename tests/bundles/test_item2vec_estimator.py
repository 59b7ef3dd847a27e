import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, train_test_split
from skopt import BayesSearchCV

from endcap_training import Item2VecWrapped

rng = np.random.default_rng(0)
#: Twenty groups of five items. A sequence stays inside one group.
SEQUENCES = [[f"{n % 20}-{k}" for k in rng.permutation(5)[: rng.integers(2, 6)]] for n in range(600)]
ONE_FOLD = [(np.arange(len(SEQUENCES)), np.arange(len(SEQUENCES)))]
GOOD = {"sg": 1, "epochs": 20, "vector_size": 16, "sample": 0, "topK": 4}


@pytest.fixture(scope="module")
def model():
    return Item2VecWrapped(**GOOD).fit(SEQUENCES)


def test_the_defaults():
    assert clone(Item2VecWrapped()).get_params() == {
        "alpha": 0.025,
        "cbow_mean": 1,
        "epochs": 5,
        "hs": 0,
        "min_alpha": 0.0001,
        "min_count": 1,
        "negative": 5,
        "ns_exponent": -0.5,
        "sample": 0.001,
        "seed": 1,
        "sg": 0,
        "vector_size": 100,
        "window": 3,
        "shrink_windows": True,
        "topK": 10,
        "split_strategy": "timeseries",
    }


def test_finds_the_planted_groups(model):
    assert model.score(SEQUENCES) > 95
    (nearest,) = model.predict("7-0")
    assert sorted(model.get_vocabulary()[index] for index in nearest) == ["7-1", "7-2", "7-3", "7-4"]


def test_predictions_are_the_nearest_by_cosine(model):
    items = ["3-1", "unknown", "12-4"]
    first, unknown, last = model.predict(items)
    for item, nearest in [("3-1", first), ("12-4", last)]:
        cosines = model.vectors_ @ model.vectors_[model.get_index_word(item)]
        assert nearest == np.argsort(-cosines)[1:5].tolist()
    assert unknown == []


def test_the_score_is_the_percentage_of_hits(model):
    assert model.score_Precision_at_K(["1-0", "1-0", "unknown", "2-2"], ["1-1", "9-1", "1-1", "unknown"]) == 25


def test_timeseries_never_learns_a_last_item():
    model = Item2VecWrapped().fit([*sequence, f"last {n}"] for n, sequence in enumerate(SEQUENCES))
    assert not [item for item in model.get_vocabulary() if item.startswith("last")]


def test_train_test_split_holds_out_a_twentieth_of_the_sequences():
    sequences = [[n, n + 1000] for n in range(200)]
    learned, _ = train_test_split(sequences, test_size=0.05, random_state=42)
    model = Item2VecWrapped(split_strategy="train_test_split").fit(sequences)
    assert set(model.get_vocabulary()) == {item for sequence in learned for item in sequence}
    assert model.score(sequences) == 0


def test_a_seed_repeats(model):
    assert np.array_equal(clone(model).fit(SEQUENCES).vectors_, model.vectors_)


def test_a_small_vocabulary_gives_all_the_other_items():
    model = Item2VecWrapped().fit([[5, 6, 7], [6, 5, 7]])
    assert model.predict(5) == [[model.get_index_word(6)]]


@pytest.mark.parametrize(
    "search",
    [
        GridSearchCV(Item2VecWrapped(**GOOD), {"epochs": [1, 20]}, cv=ONE_FOLD, error_score="raise"),
        BayesSearchCV(
            Item2VecWrapped(**GOOD), {"epochs": (1, 30), "alpha": (0.02, 0.05)}, n_iter=3, cv=ONE_FOLD, random_state=0
        ),
    ],
    ids=["grid", "bayes"],
)
def test_works_under_a_search(search):
    search.fit(SEQUENCES)
    assert search.best_params_["epochs"] > 1
    assert search.best_score_ == search.best_estimator_.score(SEQUENCES) > 90


@pytest.mark.parametrize(
    ("settings", "sequences", "message"),
    [
        ({"split_strategy": "random"}, SEQUENCES, "split_strategy"),
        ({"min_count": 999}, SEQUENCES, "min_count"),
        ({}, ["abc"], "string"),
    ],
)
def test_bad_input_is_explained(settings, sequences, message):
    with pytest.raises(ValueError, match=message):
        Item2VecWrapped(**settings).fit(sequences)


def test_predicting_before_fitting_is_explained():
    with pytest.raises(NotFittedError):
        Item2VecWrapped().predict("a")
