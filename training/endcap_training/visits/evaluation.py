"""Scores each part of a visits model on held-out rows, through the predictor, beside a naive baseline."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.manifest import Score
from endcap_services.predictors.visits.predictor import VisitPredictor
from endcap_training.visits.categories import labelled
from endcap_training.visits.examples import EVEN, MATCHED, VISIT, Pairs, draw_pairs
from endcap_training.visits.log import Fold
from endcap_training.visits.ranker import TOP, ndcg
from endcap_training.visits.ratings import rated
from endcap_training.visits.reading import keys_of

#: The most held-out visits, users and reviews that are scored.
_VISITS, _USERS, _REVIEWS = 20_000, 2_000, 5_000
_GROUPS = 20
_MIN_CALIBRATION_PAIRS = 10


def scores(predictor: VisitPredictor, fold: Fold, seed: int, curves: dict[str, Any]) -> list[Score]:
    """Also fills `curves`."""
    rng = np.random.default_rng(seed)
    found = _visit_scores(predictor, fold, rng, curves) + _place_scores(predictor, fold, rng)
    if "ratings" not in predictor.cannot_answer:
        found += _rating_scores(predictor, fold)
    if "categories" not in predictor.cannot_answer:
        found += _category_scores(predictor, fold)
    return found


def _ids(fold: Fold, users: Rows, businesses: Rows) -> tuple[list[str], list[str]]:
    return fold.seen.user_ids.at(users), fold.seen.business_ids.at(businesses)


def _visit_scores(
    predictor: VisitPredictor, fold: Fold, rng: np.random.Generator, curves: dict[str, Any]
) -> list[Score]:
    pairs = draw_pairs(fold, rng, _VISITS)
    if not pairs.has(VISIT, EVEN):
        return []
    chances = predictor.visits(*_ids(fold, pairs.users, pairs.businesses)).probabilities
    visits = fold.seen.matrix.sum(0)
    popularity = visits[pairs.businesses]
    curves["roc"] = {"model": _roc(pairs, chances), "popularity": _roc(pairs, popularity)}
    curves["calibration"] = _calibration(pairs, chances)

    def accuracy(said_yes: NDArray[np.bool_]) -> float:
        return float(said_yes[pairs.kinds == VISIT].mean() + 1 - said_yes[pairs.kinds == EVEN].mean()) / 2

    # One user's pairs are not independent, so the spread is taken over groups of whole users.
    group = rng.permutation(fold.seen.shape[0])[pairs.users] % _GROUPS
    aucs = [pairs.take(group == n).auc(chances[group == n], EVEN) for n in range(_GROUPS)]
    noise = float(np.std(aucs, ddof=1) / np.sqrt(_GROUPS))
    return [
        Score("visit AUC", pairs.auc(chances, EVEN), "popularity", pairs.auc(popularity, EVEN), standard_error=noise),
        Score("visit AUC, matched", pairs.auc(chances, MATCHED), "popularity", pairs.auc(popularity, MATCHED)),
        Score(
            "visit accuracy", accuracy(chances > 0.5), "popularity", accuracy(popularity > visits[visits > 0].mean())
        ),
    ]


def _roc(pairs: Pairs, scores: Floats) -> list[list[float]]:
    """[share of even non-visits taken for visits, share of visits found], with more points where it is steep."""
    chosen = pairs.kinds != MATCHED
    false, true, _ = roc_curve(pairs.kinds[chosen] == VISIT, scores[chosen])
    kept = np.unique((false + true).searchsorted(np.linspace(0, 2, 41)))
    return np.column_stack([false[kept], true[kept]]).round(4).tolist()  # type: ignore[no-any-return]


def _calibration(pairs: Pairs, chances: Floats) -> list[list[float]]:
    """[mean probability, share that were visits] for each tenth of the scale, at a base rate of one half."""
    chosen = pairs.kinds != MATCHED
    visited, chances = pairs.kinds[chosen] == VISIT, chances[chosen]
    weights, tenths = np.where(visited, 1 / visited.sum(), 1 / (~visited).sum()), np.minimum(chances * 10 // 1, 9)
    return [
        [round(float(np.average(values[rows], weights=weights[rows])), 4) for values in (chances, visited)]
        for rows in (tenths == tenth for tenth in np.unique(tenths))
        if rows.sum() >= _MIN_CALIBRATION_PAIRS
    ]


def _place_scores(predictor: VisitPredictor, fold: Fold, rng: np.random.Generator) -> list[Score]:
    earlier, later = fold.seen.matrix, fold.held_out.matrix
    popular, measures = np.argsort(-earlier.sum(0), kind="stable"), []
    for user in rng.permutation(np.unique(fold.held_out.users))[:_USERS]:
        visited, wanted = (m.indices[m.indptr[user] : m.indptr[user + 1]] for m in (earlier, later))
        naive = popular[: TOP + len(visited)]
        offered = predictor.businesses.at(predictor.places(fold.seen.user_ids[user], TOP).rows)
        for rows in (fold.seen.business_ids.rows(offered), naive[~np.isin(naive, visited)][:TOP]):
            hits = np.isin(rows, wanted)
            measures.append((hits.sum() / len(wanted), ndcg(hits, len(wanted))))
    model, baseline = np.reshape(measures, (-1, 2, 2)).mean(0).tolist()
    return [
        Score(f"places {name}@{TOP}", model[n], "popularity", baseline[n]) for n, name in enumerate(("recall", "NDCG"))
    ]


def _rating_scores(predictor: VisitPredictor, fold: Fold) -> list[Score]:
    seen, held_out = map(rated, fold)
    if not len(held_out):
        return []
    truth = held_out.frame["rating"].to_numpy()
    answers = predictor.ratings(*_ids(fold, held_out.users, held_out.businesses))
    model, naive = (
        float(np.sqrt(np.mean((guess - truth) ** 2)))
        for guess in (answers.ratings, seen.frame["rating"].to_numpy().mean())
    )
    return [Score("rating RMSE", model, "the mean", naive, higher_is_better=False)]


def _category_scores(predictor: VisitPredictor, fold: Fold) -> list[Score]:
    reviews = fold.held_out.frame.filter(pl.col("text").is_not_null(), pl.col("labels").list.len() > 0).tail(_REVIEWS)
    if reviews.is_empty():
        return []
    answers = predictor.categories(reviews["text"].to_list(), fold.seen.user_ids.at(reviews["user"].to_numpy()))
    cells = reviews.select(
        "labels", guess=pl.Series(predictor.category_names(answers.probabilities.argmax(1).tolist()))
    )
    cells = cells.with_columns(commonest=pl.lit(labelled(fold.seen)[1][0])).with_row_index("review").explode("labels")
    model, naive = (
        cells.filter(keys_of(cells[guess]) == keys_of(cells["labels"]))["review"].n_unique() / reviews.height
        for guess in ("guess", "commonest")
    )
    return [Score("category accuracy", model, "the commonest", naive)]
