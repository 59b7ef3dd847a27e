"""Fits the models of an Ensemble."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import lightgbm
import numpy as np

from endcap_services.errors import PreconditionError
from endcap_services.predictors.forecast.ensemble import Ensemble, Regressor, Trees
from endcap_training.boosting import repeatable
from endcap_training.forecast.examples import Examples
from endcap_training.forecast.lessons import Lessons, lessons_of
from endcap_training.forecast.perceptrons import fit_perceptrons

#: An optional model → the library that it needs. Its name is also that of its extra, and of its module in `extras`.
EXTRAS = {"xgboost": "xgboost", "neural": "jax"}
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
_FIXED = {"objective": "l2", "max_bin": 63, "bin_construct_sample_cnt": 50_000, "cat_smooth": 50}


def require_extras(extras: Sequence[str]) -> None:
    for extra in extras:
        if find_spec(EXTRAS[extra]) is None:
            raise PreconditionError(f"--with {extra} needs {EXTRAS[extra]}: install Endcap with its `{extra}` extra")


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
        soon, later = ([part for part in examples if (part.horizon == 1) == wanted] for wanted in (True, False))
        models: dict[str, Regressor] = {}
        if lessons := self.lessons(soon, GENERAL_ROWS * effort):
            models["lightgbm"] = self.fit_general(lessons)
            if lessons.plentiful:
                models["perceptrons"] = fit_perceptrons(lessons, self.seed)
            for extra in self.extras:
                models[extra] = import_module(f"{__package__}.extras.{extra}").fit(lessons, self.seed)
        if lessons := self.lessons(soon, LAUNCH_ROWS * effort, young_only=True):
            models["launch"] = self.fit_launch(lessons)
        if lessons := self.lessons(later, LATER_ROWS * effort):
            models["later"] = self._train(lessons, _LATER)
        return Ensemble(models, self.clip)

    def lessons(self, examples: Sequence[Examples], most: float, *, young_only: bool = False) -> Lessons | None:
        return lessons_of(examples, self.half_life, self.seed, most=int(most), young_only=young_only)

    def fit_general(self, lessons: Lessons) -> Trees:
        return self._train(lessons.for_trees(), {**GENERAL, **self.tuned})

    def fit_launch(self, lessons: Lessons) -> Trees:
        """The mean of five models, each without one stretch of time. Shuffled folds would share items, and so luck."""
        rows = np.arange(len(lessons.target))
        folds = [(np.setdiff1d(rows, held_out), held_out) for held_out in np.array_split(rows, LAUNCH_FOLDS)]
        parameters, rounds, dataset = self._setup(lessons, _LAUNCH)
        stopping = lightgbm.early_stopping(30, verbose=False)
        result: Any = lightgbm.cv(parameters, dataset, rounds, folds, callbacks=[stopping], return_cvbooster=True)
        best = len(result["valid l2-mean"])
        return Trees([_text_of(booster, best) for booster in result["cvbooster"].boosters], lessons.direct)

    def _train(self, lessons: Lessons, own: Mapping[str, Any]) -> Trees:
        parameters, rounds, dataset = self._setup(lessons, own)
        return Trees([_text_of(lightgbm.train(parameters, dataset, rounds), rounds)], lessons.direct)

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
