"""Fits the models of an Ensemble."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

import lightgbm
import numpy as np

from endcap_services.predictors.forecast.ensemble import Boosters, Ensemble, Regressor
from endcap_training.boosting import repeatable
from endcap_training.forecast.examples import Examples
from endcap_training.forecast.lessons import Lessons, lessons_of
from endcap_training.forecast.perceptrons import fit_perceptrons
from endcap_training.workers import current_cluster, map_jobs

LAUNCH_FOLDS = 5
#: The most rows that each model learns from. More did not lower the error.
GENERAL_ROWS, LAUNCH_ROWS, LATER_ROWS = 300_000, 100_000, 200_000

GENERAL = {
    "num_iterations": 250,
    "learning_rate": 0.06,
    "num_leaves": 63,
    "min_data_in_leaf": 50,
    "feature_fraction": 0.3,
    "lambda_l2": 10,
    # Rows of one item and period share their luck, and random thresholds keep trees from learning it by heart.
    "extra_trees": True,
}
_LAUNCH = {**GENERAL, "num_iterations": 160, "learning_rate": 0.07, "num_leaves": 39, "feature_fraction": 0.17}
_LATER = {**GENERAL, "num_iterations": 100, "learning_rate": 0.12, "num_leaves": 47}
_JOINT = ("lightgbm", "later")
_FIXED = {"objective": "l2", "max_bin": 63, "bin_construct_sample_cnt": 50_000, "cat_smooth": 50}


class _Job(NamedTuple):
    #: The ensemble's place among those that are being fitted, and the model's name in it.
    fold: int
    name: str
    lessons: Lessons


@dataclass(frozen=True)
class Recipe:
    seed: int
    clip: float | None
    #: In periods. Older examples count less.
    half_life: float
    extras: Sequence[str] = ()
    #: Replaces some of the general model's parameters.
    tuned: Mapping[str, Any] = field(default_factory=dict)

    def fit(self, examples: Sequence[Examples], effort: float = 1) -> Ensemble:
        """`effort` scales the rows that each model sees. A model with too few rows is left out."""
        if not current_cluster():
            return self.fit_folds([examples], effort)[0]
        # The workers grow the large tree models together, from here, and then take one of the other models each.
        jobs = list(self._jobs([examples], effort))
        joint = {job.name: self._fit_one(job)[-1] for job in jobs if job.name in _JOINT and job.lessons.plentiful}
        others = map_jobs(self._fit_one, [job for job in jobs if job.name not in joint])
        models = joint | {name: model for _, name, model in others}
        return Ensemble({job.name: models[job.name] for job in jobs}, self.clip)

    def fit_folds(self, folds: Sequence[Sequence[Examples]], effort: float) -> list[Ensemble]:
        """As `fit` for each. On a cluster, every model of every fold is one worker's job."""
        fitted = list(map_jobs(self._fit_one, self._jobs(folds, effort)))
        return [
            Ensemble({name: model for fold, name, model in fitted if fold == number}, self.clip)
            for number in range(len(folds))
        ]

    def _jobs(self, folds: Iterable[Sequence[Examples]], effort: float) -> Iterator[_Job]:
        for fold, examples in enumerate(folds):
            soon, later = ([part for part in examples if (part.horizon == 1) == wanted] for wanted in (True, False))
            if lessons := self.lessons(soon, GENERAL_ROWS * effort):
                for name in ("lightgbm", *["perceptrons"] * lessons.plentiful, *self.extras):
                    yield _Job(fold, name, lessons)
            if lessons := self.lessons(soon, LAUNCH_ROWS * effort, young_only=True):
                yield _Job(fold, "launch", lessons)
            if lessons := self.lessons(later, LATER_ROWS * effort):
                yield _Job(fold, "later", lessons)

    def _fit_one(self, job: _Job) -> tuple[int, str, Regressor]:
        model: Regressor
        match job.name:
            case "lightgbm":
                model = self.fit_general(job.lessons)
            case "perceptrons":
                model = fit_perceptrons(job.lessons, self.seed)
            case "launch":
                model = self.fit_launch(job.lessons)
            case "later":
                model = self._train(job.lessons, _LATER)
            case extra:
                model = import_module(f"{__package__}.extras.{extra}").fit(job.lessons, self.seed)
        return job.fold, job.name, model

    def lessons(self, examples: Sequence[Examples], most: float, *, young_only: bool = False) -> Lessons | None:
        return lessons_of(examples, self.half_life, self.seed, most=int(most), young_only=young_only)

    def fit_general(self, lessons: Lessons) -> Boosters:
        return self._train(lessons.for_trees(), {**GENERAL, **self.tuned})

    def fit_launch(self, lessons: Lessons) -> Boosters:
        """The mean of five models, each without one stretch of time. Shuffled folds would share items, and so luck."""
        rows = np.arange(len(lessons.target))
        folds = [(np.setdiff1d(rows, held_out), held_out) for held_out in np.array_split(rows, LAUNCH_FOLDS)]
        parameters, rounds, dataset = self._setup(lessons, _LAUNCH)
        stopping = lightgbm.early_stopping(30, verbose=False)
        result: Any = lightgbm.cv(parameters, dataset, rounds, folds, callbacks=[stopping], return_cvbooster=True)
        best = len(result["valid l2-mean"])
        return Boosters([_text_of(booster, best) for booster in result["cvbooster"].boosters], lessons.direct)

    def _train(self, lessons: Lessons, own: Mapping[str, Any]) -> Boosters:
        parameters, rounds, dataset = self._setup(lessons, own)
        if cluster := current_cluster():
            from endcap_training.cluster.boosting import boost

            columns = lessons.matrix, lessons.target, lessons.weight
            names = {"feature_name": lessons.names, "categorical_feature": dataset.categorical_feature}
            return Boosters([boost(cluster, parameters | {"n_estimators": rounds}, columns, **names)], lessons.direct)
        return Boosters([_text_of(lightgbm.train(parameters, dataset, rounds), rounds)], lessons.direct)

    def _setup(self, lessons: Lessons, own: Mapping[str, Any]) -> tuple[dict[str, Any], int, lightgbm.Dataset]:
        rows = len(lessons.target)
        parameters = {**_FIXED, **own, **repeatable(self.seed)}
        rounds = parameters.pop("num_iterations")
        if not lessons.plentiful:
            # Little data supports only a few small trees.
            parameters["num_leaves"] = min(parameters["num_leaves"], max(4, rows // 500))
            parameters["min_data_in_leaf"] = min(parameters["min_data_in_leaf"], max(10, rows // 100))
            rounds //= 2
        categorical = [name for name in ("category_id",) if name in lessons.names]
        dataset = lightgbm.Dataset(
            lessons.matrix,
            lessons.target,
            weight=lessons.weight,
            feature_name=lessons.names,
            categorical_feature=categorical,
        )
        return parameters, rounds, dataset


def _text_of(booster: lightgbm.Booster, rounds: int) -> str:
    return booster.model_to_string(num_iteration=rounds)
