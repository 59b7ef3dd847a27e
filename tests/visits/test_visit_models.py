"""What the models learn from planted patterns, and what they do with thin or odd logs."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from endcap_services.errors import PreconditionError
from endcap_services.predictors.visits.categories import CategoryModel
from endcap_services.predictors.visits.predictor import VisitPredictor
from endcap_services.predictors.visits.ratings import RatingModel
from endcap_training import workers
from endcap_training.data.synthetic.reviews import WORDS, reviews
from endcap_training.visits import ratings
from endcap_training.visits.categories import fit_category_model, labelled
from tests.visits import logs
from tests.visits.logs import number


@pytest.mark.parametrize("method", ["stack", "bpr"])
@pytest.mark.parametrize(("users", "businesses"), [(120, 60), (60, 120), (84, 84)])
def test_planted_groups_are_recovered(users, businesses, method):
    log = reviews(1, users=users, businesses=businesses, neighbourhoods=4)[:, :2]
    predictor = VisitPredictor(logs.fit(log, method=method))
    seen = set(log.iter_rows())
    pairs = [pair for pair in product(*(log[name].unique().sort() for name in log.columns)) if pair not in seen]
    local = np.array([number(user) % 4 == number(business) % 4 for user, business in pairs])
    probabilities, sources = predictor.visits(*zip(*pairs, strict=True))
    assert set(sources) == {"model"}
    assert roc_auc_score(local, probabilities) > 0.97
    assert np.mean((probabilities > 0.5) == local) > 0.9

    homes = [
        number(business) % 4 == number(user) % 4
        for user in log["user_id"].unique()
        for business in predictor.businesses.at(predictor.places(user, 3).rows)
    ]
    assert np.mean(homes) > 0.93


def test_probabilities_are_calibrated_on_visits_that_the_model_has_not_seen():
    log = reviews(2, users=500, businesses=320)[:, :2].sample(fraction=1, shuffle=True, seed=0)
    artifact = logs.fit(log[800:])
    assert artifact.meta["visits"]["method"] == "stack"
    rng, seen = np.random.default_rng(0), set(log.iter_rows())
    others = [p for p in ((f"U{rng.integers(500)}", f"B{rng.integers(320)}") for _ in range(9_000)) if p not in seen]
    for base_rate, count in ((0.5, 800), (0.1, 7_200)):
        pairs, visited = [*log[:800].iter_rows(), *others[:count]], np.arange(800 + count) < 800
        probabilities = VisitPredictor(artifact).visits(*zip(*pairs, strict=True), base_rate).probabilities
        for band in (probabilities < base_rate, probabilities >= base_rate):
            assert probabilities[band].mean() == pytest.approx(visited[band].mean(), abs=0.04)


@pytest.fixture(scope="module")
def regulars():
    """A model of a bare log, in which one user has been to all 24 businesses and another to all but B5."""
    log = reviews(users=40, businesses=24, neighbourhoods=2)[:, :2]
    everywhere = [(user, f"B{n}") for user in ("all", "most") for n in range(24) if (user, n) != ("most", 5)]
    return VisitPredictor(logs.fit(pl.concat([log, logs.visits(everywhere)]), method="bpr"))


def test_a_user_who_has_seen_all_but_one_or_all_gets_one_or_none(regulars):
    assert regulars.businesses.at(regulars.places("most", 10).rows) == ["B5"]
    assert len(regulars.places("all", 10).rows) == 0
    assert len(regulars.places("most", 10, ["B5"]).rows) == 0


def test_a_bare_log_says_what_it_cannot_answer(regulars):
    with pytest.raises(PreconditionError, match=r"no ratings: .* rows with a rating"):
        regulars.ratings(["U0"], ["B0"])
    with pytest.raises(PreconditionError, match=r"no categories: .* rows with a text and a category"):
        regulars.categories(["coffee"], ["U0"])
    with pytest.raises(PreconditionError, match="no category filters"):
        regulars.places("U0", 10, categories=["Cafe"])


@pytest.mark.parametrize(
    "pairs",
    [
        [(n, 0) for n in range(30)],
        [(0, n) for n in range(30)],
        [(n, n) for n in range(30)],
        list(product(range(6), range(5))),
        [(n // 2, (n + 1) // 2) for n in range(30)],
    ],
    ids=["one business", "one user", "one visit each", "everyone everywhere", "a chain"],
)
def test_degenerate_logs_give_sound_answers(pairs):
    kinds = pl.Series(["Pub", "Cafe"] * 15)
    frame = logs.visits(pairs).with_columns(rating=4, date=pl.lit("2024-01-01"), text=pl.lit("ok"), category=kinds)
    trainer, log, _ = logs.read(frame)
    split = trainer.split(log)
    scores = trainer.evaluate(VisitPredictor(trainer.fit(split.past)), split)
    assert np.isfinite([(score.value, score.baseline_value) for score in scores]).all()

    predictor, users, businesses = VisitPredictor(trainer.fit(log)), ["0", "0", "new"], ["0", "new", "new"]
    probabilities = predictor.visits(users, businesses).probabilities
    assert ((probabilities > 0.01) & (probabilities < 0.99)).all()
    assert predictor.ratings(users, businesses).ratings == pytest.approx(4)
    assert predictor.categories(["ok", ""], ["0", ""]).probabilities.sum(1) == pytest.approx(1)
    unvisited = {str(business) for _, business in pairs} - {str(business) for user, business in pairs if user == 0}
    assert set(predictor.businesses.at(predictor.places("0", 100).rows)) == unvisited


def test_the_first_fit_learns_nothing_from_held_out_rows():
    log = reviews(users=60, businesses=40, neighbourhoods=2).sort("date", "user_id", "business_id")
    log = log.with_columns(date=pl.datetime(2024, 1, 1) + pl.duration(hours=pl.int_range(pl.len())))
    late = pl.int_range(pl.len()) >= len(log) - len(log) // 10
    changed = log.with_columns(
        rating=pl.when(late).then(1).otherwise("rating"), text=pl.when(late).then(pl.lit("zebra")).otherwise("text")
    )
    models = []
    for frame in (log, changed):
        trainer, data, _ = logs.read(frame)
        split = trainer.split(data)
        assert split.past.frame["time"].max() < split.held_out.frame["time"].min()
        models.append(trainer.fit(split.past))
    assert (models[0].texts, models[0].meta) == (models[1].texts, models[1].meta)
    np.testing.assert_equal(models[0].arrays, models[1].arrays)


def test_kept_signals_serve_only_the_log_that_they_are_fold_0_of():
    trainer, log, _ = logs.read(reviews(users=60, businesses=40, neighbourhoods=2)[:, :2])
    past = trainer.split(log).past
    assert trainer.fit(past).meta == trainer.fit(past).meta


def test_the_number_of_threads_does_not_change_the_model(monkeypatch):
    models = []
    for threads in (1, 3):
        monkeypatch.setattr(workers.pl, "thread_pool_size", lambda threads=threads: threads)
        models.append(logs.fit(reviews(users=60, businesses=40, neighbourhoods=2)))
    assert (models[0].texts, models[0].meta) == (models[1].texts, models[1].meta)
    np.testing.assert_equal(models[0].arrays, models[1].arrays)


def rating_model(frame, businesses=None):
    """(user ids, business ids) → ratings, from the rating part alone."""
    _, log, _ = logs.read(frame, businesses)
    log = ratings.rated(log)
    model = RatingModel(ratings.fit_rating_model(log, ratings.tune_ratings(log, 0), 1_000, 0))
    return lambda users, places: model.predict(log.user_ids.rows(users), log.business_ids.rows(places)).ratings


def grid(users, businesses, share):
    user, business = np.nonzero(np.random.default_rng(0).random((users, businesses)) < share)
    return pl.DataFrame({"u": user, "b": business}).with_columns(
        user_id=pl.format("U{}", "u"), business_id=pl.format("B{}", "b")
    )


def test_latent_factors_find_tastes_that_biases_cannot():
    frame = grid(60, 50, 0.5).with_columns(rating=pl.when((pl.col("u") + pl.col("b")) % 2 == 0).then(5).otherwise(1))
    frame = frame.sample(fraction=1, shuffle=True, seed=0)
    answers = rating_model(frame[200:])(frame["user_id"][:200].to_list(), frame["business_id"][:200].to_list())
    assert np.abs(answers - frame["rating"][:200].to_numpy()).mean() < 0.3
    assert ((answers >= 1) & (answers <= 5)).all()


def test_ratings_follow_a_business_that_has_changed():
    day = (pl.col("u") * 37 + pl.col("b") * 11) % 360
    frame = grid(80, 20, 0.5).with_columns(
        date=pl.date(2024, 1, 1) + pl.duration(days=day),
        rating=pl.when((day > 220) == (pl.col("b") % 2 == 0)).then(5).otherwise(2),
    )
    improved, declined = rating_model(frame)(["new", "new"], ["B0", "B1"])
    assert improved > 4.4
    assert declined < 2.6


def test_a_listed_business_with_no_reviews_is_rated_by_its_categories():
    frame = grid(40, 60, 0.15).with_columns(rating=pl.when(pl.col("b") % 2 == 0).then(5).otherwise(2))
    listed = pl.DataFrame({"business_id": [f"B{n}" for n in range(62)], "categories": ["Spa", "Garage"] * 31})
    spa, garage, unlisted = rating_model(frame, listed)(["U0"] * 3, ["B60", "B61", "B62"])
    assert spa > 4.3 > unlisted > 2.7 > garage


def test_an_authors_history_settles_a_text_that_could_be_either():
    kind = pl.when((pl.col("u") % 2 == 0) ^ (pl.col("b") % 9 == 0)).then(pl.lit("Pub")).otherwise(pl.lit("Cafe"))
    text = pl.when(pl.col("b") % 2 == 0).then(pl.lit("nice place")).otherwise(kind.replace(WORDS))
    log, names = labelled(logs.read(grid(40, 60, 0.3).with_columns(category=kind, text=text))[1])
    model = CategoryModel(fit_category_model(log, names, 0).arrays)
    answers = model.predict(
        ["nice place", "nice place", "", "espresso latte"], log.user_ids.rows(["U0", "U1", "U1", "U0"])
    )
    assert [names[best] for best in answers.probabilities.argmax(1)] == ["Pub", "Cafe", "Cafe", "Cafe"]


def test_categories_of_real_product_names(real_data):
    """The 1C item names stand in for reviews: short, Russian, and in about 80 categories of very unequal size."""
    items = pl.read_csv(real_data / "1c/items.csv.gz").sample(5_000, seed=0)
    frame = items.select(user="item_id", business="item_id", text="item_name", category="item_category_id")
    log, names = labelled(logs.read(frame[1_000:])[1])
    model = CategoryModel(fit_category_model(log, names, 0).arrays)
    probabilities = model.predict(frame["text"][:1_000].to_list(), np.full(1_000, -1)).probabilities
    right = np.array(names)[probabilities.argmax(1)] == frame["category"][:1_000].cast(pl.String).to_numpy()
    assert right.mean() > 0.8
    assert probabilities.max(1).mean() == pytest.approx(right.mean(), abs=0.05)
