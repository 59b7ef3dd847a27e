"""`endcap predict visits`, `ratings`, `places` and `categories`."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from endcap_services.api.visits import Api
from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.ranking import Ranking
from endcap_services.predictors.visits.arrays import spans
from endcap_services.predictors.visits.places import MAX_PLACES, SOURCE_NAMES
from endcap_services.predictors.visits.predictor import BASE_RATE
from endcap_training.batch import Task, chunks
from endcap_training.data.roles import Kind, Role
from endcap_training.data.table import Table
from endcap_training.visits.reading import BUSINESS, TEXT, USER

#: A pairs file's own column, which the reader also splits into a user and a business.
PAIR = Role("pair", Kind.TEXT, "userID-businessID", required=False)
REVIEW = Role("review", Kind.ID, "review_id review_hash id", required=False)
#: Users and reviews have many numbers each, so fewer are answered at a time than pairs.
_PART_ROWS = 2_000


def _visits(api: Api, questions: Table, base_rate: float = BASE_RATE) -> Iterator[pl.DataFrame]:
    for part in chunks(questions):
        probabilities, sources = api.predictor.visits(part["user"].to_list(), part["business"].to_list(), base_rate)
        answers = {"probability": probabilities, "prediction": (probabilities > 0.5).astype(np.int8), "source": sources}
        yield _beside_pairs(questions, part, pl.DataFrame(answers), "prediction")


def _ratings(api: Api, questions: Table) -> Iterator[pl.DataFrame]:
    for part in chunks(questions):
        ratings, sources = api.predictor.ratings(part["user"].to_list(), part["business"].to_list())
        yield _beside_pairs(questions, part, pl.DataFrame({"rating": ratings, "source": sources}), "rating")


def _beside_pairs(questions: Table, part: pl.DataFrame, answers: pl.DataFrame, prediction: str) -> pl.DataFrame:
    """A pairs file is answered in its own form, which has room for the one column `prediction`."""
    if PAIR.name in questions.columns:
        return pl.DataFrame({questions.columns[PAIR.name]: part["given_pair"], "prediction": answers[prediction]})
    return part.select(user_id="given_user", business_id="given_business").hstack(answers)


def _places(api: Api, questions: Table, top: int = 10, categories: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
    predictor = api.predictor
    if not 1 <= top <= MAX_PLACES:
        raise InvalidArgumentError("--top", f"must be from 1 to {MAX_PLACES:,}, not {top:,}")
    for name in categories:
        if predictor.category_row(name) == UNKNOWN:
            raise InvalidArgumentError("--category", f"no business is in {name!r}")
    users = questions.frame.unique("given_user", keep="first", maintain_order=True)
    for part in chunks(users, _PART_ROWS):
        rankings = [predictor.places(user, top, (), categories) for user in part["user"]]
        rows, scores, reasons = map(np.concatenate, zip(Ranking.from_bytes(b""), *rankings, strict=True))
        sizes = np.array([len(ranking.rows) for ranking in rankings], int)
        yield pl.DataFrame(
            {
                "user_id": part["given_user"].gather(np.arange(len(sizes)).repeat(sizes)),
                "rank": spans(np.ones_like(sizes), sizes),
                "business_id": pl.Series(predictor.businesses.at(rows), dtype=pl.String),
                "score": scores,
                "source": pl.Series(SOURCE_NAMES).gather(reasons),
            }
        )


def _categories(api: Api, questions: Table) -> Iterator[pl.DataFrame]:
    if TEXT.name not in questions.columns:  # A review may lack a text, but a file that does is a mistake.
        raise DataError(f"{questions.path} has no text column. Name the right one with --column text=NAME")
    for part in chunks(questions, _PART_ROWS):
        texts, users = (part[name].fill_null("").to_list() for name in ("text", "user"))
        probabilities, sources = api.predictor.categories(texts, users)
        yield part.select(
            review_id=pl.coalesce("given_review", pl.col("line").cast(pl.String)),
            user_id="given_user",
            category=pl.Series(api.predictor.category_names(probabilities.argmax(1).tolist()), dtype=pl.String),
            probability=probabilities.max(1).astype(np.float32),
            source=sources,
        )


VISITS = Task("visits", (USER, BUSINESS, PAIR), _visits)
RATINGS = Task("visits", (USER, BUSINESS, PAIR), _ratings)
PLACES = Task("visits", (USER,), _places)
CATEGORIES = Task("visits", (TEXT, USER.optional(), REVIEW), _categories)
