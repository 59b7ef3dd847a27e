"""Trains every part of a visits model that the file's columns allow."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import partial
from operator import call
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from endcap_services.errors import DataError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.manifest import Score
from endcap_services.predictors.visits.graph import Graph
from endcap_services.predictors.visits.predictor import VisitPredictor
from endcap_training.data.reader import Reader
from endcap_training.data.table import days_spanned
from endcap_training.trainer import Split, Trainer
from endcap_training.visits import categories, evaluation, ranker, ratings, stack
from endcap_training.visits.log import Fold, Log
from endcap_training.visits.rating_factors import RatingSettings
from endcap_training.visits.reading import read_log
from endcap_training.visits.signals import SignalSettings, fit_signals
from endcap_training.workers import map_jobs, one_blas_thread

MIN_VISITS = 20
#: Each fold fits all the signals again, so a small log's folds are capped as well as a large one's examples.
_MAX_FOLDS = 5


class _Effort(NamedTuple):
    """About how many held-out examples the trees of each part learn from."""

    visits: int
    users: int
    ratings: int


#: The first fit is only scored, so it may be a little worse than the one that is served.
_SCORED, _SERVED = _Effort(30_000, 4_000, 60_000), _Effort(90_000, 14_000, 300_000)


@dataclass(kw_only=True)
class VisitTrainer(Trainer[Log, VisitPredictor]):
    family = "visits"
    recipe_options = ("method",)

    reviews: Path
    #: Categories by business, also for businesses that have no reviews yet.
    businesses: Path | None = None
    #: What predicts a visit. The other parts are the same either way.
    method: Literal["stack", "bpr"] = "stack"
    rating_scale: tuple[float, float] | None = None

    #: The log that `split` was given, and the part that it kept for the first fit.
    _whole: Log | None = field(default=None, init=False)
    _past: Log | None = field(default=None, init=False)
    #: Kept from the first fit. The signals of the past are just those that the whole log's fold 0 needs.
    _past_signals: dict[str, NDArray[Any]] | None = field(default=None, init=False)
    _signal_settings: SignalSettings | None = field(default=None, init=False)
    _rating_settings: RatingSettings | None = field(default=None, init=False)

    def read(self, reader: Reader) -> Log:
        return read_log(reader, self.reviews, self.businesses, self.rating_scale, self.seed)

    def period(self, data: Log) -> tuple[date, date] | None:
        return days_spanned(data.frame["time"])

    def split(self, data: Log) -> Split[Log]:
        if len(data) < MIN_VISITS:
            raise DataError(f"too little history: {len(data)} distinct visits, and a model needs {MIN_VISITS}")
        self._whole, (self._past, held_out) = data, data.fold(0)
        return Split(self._past, held_out, f"{'the latest' if data.is_timed else 'a random'} tenth of the visits")

    @one_blas_thread()
    def fit(self, data: Log) -> Artifact:
        effort = _SCORED if data is self._past else _SERVED
        cannot_answer = _gaps(data)
        parts = self._fit_visits(data, effort)
        if "ratings" not in cannot_answer:
            self.progress("Learning ratings")
            rated = ratings.rated(data)
            self._rating_settings = self._rating_settings or ratings.tune_ratings(rated, self.seed)
            parts.append(ratings.fit_rating_model(rated, self._rating_settings, effort.ratings, self.seed))
        if "categories" not in cannot_answer:
            self.progress("Learning categories")
            parts.append(categories.fit_category_model(*categories.labelled(data), self.seed))
        if effort is _SERVED:
            for missing, reason in cannot_answer.items():
                self.progress(f"This model will have no {missing}: {reason}")

        ids = {"user_ids": data.user_ids.array, "business_ids": data.business_ids.array}
        model = Artifact(ids, meta={"cannot_answer": cannot_answer})
        for part in parts:
            model.arrays.update(part.arrays)
            model.texts.update(part.texts)
            model.meta.update(part.meta)
        return model

    @one_blas_thread()
    def evaluate(self, predictor: VisitPredictor, split: Split[Log]) -> list[Score]:
        return evaluation.scores(predictor, Fold(split.past, split.held_out), self.seed, self.curves)

    def _fit_visits(self, log: Log, effort: _Effort) -> list[Artifact]:
        """The signals, and the two models that learn from them out of fold: of visits, and of next places."""
        bpr_alone = self.method == "bpr"
        if not self._signal_settings:
            self.progress("Tuning BPR and ALS")
            self._signal_settings = stack.tune_signals(log.fold(0), self.seed, bpr_alone=bpr_alone)
        settings, count = self._signal_settings, log.folds_for(effort.visits, _MAX_FOLDS)
        kept, seed = self._past_signals if log is self._whole else None, self.seed
        self.progress("Learning visits and places")

        def examples(number: int) -> tuple[stack.PairExamples, list[ranker.Shortlist]]:
            fold, rng = log.fold(number), np.random.default_rng([seed, number])
            graph = Graph(kept if kept and number == 0 else fit_signals(fold.seen, settings))
            return (
                stack.pair_examples(fold, graph, rng, effort.visits),
                ranker.shortlists(fold, graph, rng, effort.users // count),
            )

        # Whole fits run side by side, each on one thread, which is what makes a seeded BPR repeat itself.
        fits: list[Callable[[], Any]] = [partial(fit_signals, log, settings)]
        fits += [partial(examples, number) for number in range(count)]
        signals, *folds = map_jobs(call, fits, threads=True)
        pairs, lists = zip(*folds, strict=True)
        self._past_signals = signals if log is self._past else None
        return [
            Artifact(signals, meta={"signals": asdict(settings)}),
            stack.fit_pair_model(log, pairs, self.seed, bpr_alone=bpr_alone),
            ranker.fit_place_model(log, [shortlist for fold in lists for shortlist in fold], self.seed),
        ]


def _gaps(log: Log) -> dict[str, str]:
    """Why, for each part that the log cannot teach."""
    reviews, names = categories.labelled(log)
    texts, rated = reviews.frame["text"].count(), log.frame["rating"].count()
    gaps = {}
    if rated < ratings.MIN_RATINGS:
        gaps["ratings"] = f"they need {ratings.MIN_RATINGS} rows with a rating, and its data has {rated}"
    if texts < categories.MIN_TEXTS:
        gaps["categories"] = (
            f"they need {categories.MIN_TEXTS} rows with a text and a category, and its data has {texts}"
        )
    elif len(names) < 2:
        gaps["categories"] = "all the reviews in its data are of one category"
    if not log.categories.nnz:
        gaps["category filters"] = "its data gives no business a category"
    return gaps
