"""`endcap predict` with a visits model."""

import pytest
from click.testing import CliRunner

from endcap_cli.main import endcap
from endcap_services.errors import EndcapError


@pytest.fixture
def predict(trained, tmp_path):
    def run(task, questions, *options):
        (tmp_path / "questions.txt").write_text(questions)
        files = ["--input", tmp_path / "questions.txt", "--output", tmp_path / "answers.csv"]
        arguments = ["predict", task, *files, "--home", trained("visits"), *options]
        assert CliRunner().invoke(endcap, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
        return [line.split(",") for line in (tmp_path / "answers.csv").read_text().splitlines()]

    return run


def test_visits_and_ratings_are_the_predictors(predict, api):
    questions, pairs = "Business ID,UserID\nB8,U0\nB9,U0\nB9,007\n", (["U0", "U0", "007"], ["B8", "B9", "B9"])
    header, *rows = predict("visits", questions, "--base-rate", 0.4)
    assert header == ["user_id", "business_id", "probability", "prediction", "source"]
    assert [float(row[2]) for row in rows] == pytest.approx(api.predictor.visits(*pairs, 0.4).probabilities)
    assert [row[3] for row in rows[:2]] == ["1", "0"]
    assert (rows[2][0], rows[2][4]) == ("007", "business_popularity")

    header, *rows = predict("ratings", questions)
    assert header == ["user_id", "business_id", "rating", "source"]
    assert [float(row[2]) for row in rows] == pytest.approx(api.predictor.ratings(*pairs).ratings)


def test_a_pairs_file_is_answered_in_its_own_form(predict, api):
    questions = "userID-businessID,prediction\nU0-B8\nU0-B9\n\nU0-B8\n"
    header = ["userID-businessID", "prediction"]
    assert predict("visits", questions) == [header, ["U0-B8", "1"], ["U0-B9", "0"], ["U0-B8", "1"]]
    answers = predict("ratings", questions)
    assert answers[:2] == [header, ["U0-B8", str(api.predictor.ratings(["U0"], ["B8"]).ratings[0])]]


def test_places_are_ranked_once_for_each_user(predict, api):
    header, *rows = predict("places", "user_id\nU5\nnobody\nU5\n", "--top", 3, "--category", "pub")
    assert header == ["user_id", "rank", "business_id", "score", "source"]
    expected = [
        [user, str(rank), business, source]
        for user, source in (("U5", "model"), ("nobody", "popularity"))
        for rank, business in enumerate(api.predictor.businesses.at(api.predictor.places(user, 3, (), ["Pub"]).rows), 1)
    ]
    assert [row[:3] + row[4:] for row in rows] == expected


def test_categories_read_the_courses_questions(predict):
    lines = "{'userID': 'U0', 'reviewHash': 'R5', 'reviewText': u'Fine ale, and darts'}\n{'reviewText': u'latte'}\n"
    header, *rows = predict("categories", lines)
    assert header == ["review_id", "user_id", "category", "probability", "source"]
    assert [row[:3] + row[4:] for row in rows] == [["R5", "U0", "Pub", "model"], ["2", "", "Cafe", "text_only"]]


@pytest.mark.parametrize("task", ["visits", "ratings", "places", "categories"])
def test_no_questions_give_a_header(predict, task):
    assert len(predict(task, "user_id,business_id,text\n")) == 1


@pytest.mark.parametrize(
    ("task", "questions", "options", "message"),
    [
        ("visits", "userID-businessID,prediction\nU0-B8\nU0B8\n", [], r"a hyphen \(first at line 3\)"),
        ("visits", "user_id,business_id\nU0,\n", [], "with no business"),
        ("visits", "user_id,business_id\nU0,B0,x\n", [], "more cells than the header"),
        ("visits", "user_id,business_id\nU0,B0\n", ["--base-rate", "nan"], "above 0 and below 1"),
        ("places", "user_id\nU0\n", ["--top", 1001], "--top"),
        ("places", "user_id\nU0\n", ["--category", "Zoo"], "no business is in 'Zoo'"),
        ("categories", "user_id\nU0\n", [], "no text column"),
    ],
)
def test_bad_questions_are_explained_and_write_nothing(predict, task, questions, options, message, tmp_path):
    with pytest.raises(EndcapError, match=message):
        predict(task, questions, *options)
    assert not (tmp_path / "answers.csv").exists()
