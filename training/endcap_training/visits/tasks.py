"""`endcap predict visits`, `ratings`, `places` and `categories`."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from endcap_services.api.visits import Api
from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.arrays import spans
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.predictors.ranking import Ranking
from endcap_services.predictors.visits.places import MAX_PLACES, SOURCE_NAMES
from endcap_services.predictors.visits.predictor import BASE_RATE
from endcap_training.batch import Task
from endcap_training.data.pairs import PAIR, part_pairs
from endcap_training.data.questions import Questions
from endcap_training.data.roles import Kind, Role
from endcap_training.visits.reading import BUSINESS, TEXT, USER

REVIEW = Role("review", Kind.ID, "review_id review_hash id", required=False)
#: Users and reviews have many numbers each, so fewer are answered at a time than pairs.
_FEW_ROWS = 2_000

Columns = Mapping[str, str]


def _visits(api: Api, part: pl.DataFrame, columns: Columns, base_rate: float = BASE_RATE) -> pl.DataFrame:
    predictor = api.predictor
    probabilities, sources = predictor.visits(*part_pairs(part, predictor.users, predictor.businesses), base_rate)
    answers = {"probability": probabilities, "prediction": (probabilities > 0.5).astype(np.int8), "source": sources}
    return _beside_pairs(part, columns, pl.DataFrame(answers), "prediction")


def _ratings(api: Api, part: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    predictor = api.predictor
    ratings, sources = predictor.ratings(*part_pairs(part, predictor.users, predictor.businesses))
    return _beside_pairs(part, columns, pl.DataFrame({"rating": ratings, "source": sources}), "rating")


def _beside_pairs(part: pl.DataFrame, columns: Columns, answers: pl.DataFrame, prediction: str) -> pl.DataFrame:
    """A pairs file is answered in its own form, which has room for the one column `prediction`."""
    if PAIR.name in columns:
        pairs = pl.coalesce("given_pair", pl.format("{}-{}", "given_user", "given_business"))
        return part.select(pairs.alias(columns[PAIR.name]), prediction=answers[prediction])
    return part.select(user_id="given_user", business_id="given_business").hstack(answers)


def _each_user(questions: Questions) -> Iterable[pl.DataFrame]:
    return questions.grouped("given_user", user=pl.first("user"))


def _places(api: Api, part: pl.DataFrame, _: Columns, top: int = 10, categories: Sequence[str] = ()) -> pl.DataFrame:
    predictor = api.predictor
    if not 1 <= top <= MAX_PLACES:
        raise InvalidArgumentError("--top", f"must be from 1 to {MAX_PLACES:,}, not {top:,}")
    for name in categories:
        if predictor.category_row(name) == UNKNOWN:
            raise InvalidArgumentError("--category", f"no business is in {name!r}")
    for_strangers = predictor.places("", top, (), categories)
    rankings = [
        for_strangers if row == UNKNOWN else predictor.places(user, top, (), categories)
        for user, row in zip(part["user"], predictor.users.rows(part["user"].to_list()), strict=True)
    ]
    rows, scores, reasons = map(np.concatenate, zip(Ranking.from_bytes(b""), *rankings, strict=True))
    sizes = np.array([len(ranking.rows) for ranking in rankings], int)
    return pl.DataFrame(
        {
            "user_id": part["given_user"].gather(np.arange(len(sizes)).repeat(sizes)),
            "rank": spans(np.ones_like(sizes), sizes),
            "business_id": pl.Series(predictor.businesses.at(rows), dtype=pl.String),
            "score": scores,
            "source": pl.Series(SOURCE_NAMES).gather(reasons),
        }
    )


def _with_texts(questions: Questions) -> Iterable[pl.DataFrame]:
    """A review may lack a text, but a file that does is a mistake."""
    if TEXT.name not in questions.table.columns:
        raise DataError(f"{questions.table.path} has no text column. Name the right one with --column text=NAME")
    return questions.parts


def _categories(api: Api, part: pl.DataFrame, _: Columns) -> pl.DataFrame:
    texts, users = (part[name].fill_null("").to_list() for name in ("text", "user"))
    probabilities, sources = api.predictor.categories(texts, users)
    return part.select(
        review_id=pl.coalesce("given_review", pl.col("line").cast(pl.String)),
        user_id="given_user",
        category=pl.Series(api.predictor.category_names(probabilities.argmax(1).tolist()), dtype=pl.String),
        probability=probabilities.max(1).astype(np.float32),
        source=sources,
    )


VISITS = Task("visits", (USER, BUSINESS, PAIR), _visits)
RATINGS = Task("visits", (USER, BUSINESS, PAIR), _ratings)
PLACES = Task("visits", (USER,), _places, _FEW_ROWS, _each_user)
CATEGORIES = Task("visits", (TEXT, USER.optional(), REVIEW), _categories, _FEW_ROWS, _with_texts)
