"""Searches for the general model's parameters with Optuna."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import optuna

from endcap_services.predictors.forecast.ensemble import Ensemble
from endcap_services.predictors.forecast.measures import measure
from endcap_training.forecast.backtest import run_backtest
from endcap_training.forecast.examples import Examples
from endcap_training.forecast.learners import GENERAL, GENERAL_ROWS, Recipe
from endcap_training.trainer import Progress
from endcap_training.trials import best_parameters


def tune(recipe: Recipe, examples: Sequence[Examples], cutoff: int, trials: int, progress: Progress) -> Recipe:
    """Each trial learns from the periods before `cutoff`, and is scored on the rest. The defaults are the first."""
    soon = [part for part in examples if part.horizon == 1]
    lessons = recipe.lessons([part for part in soon if part.period < cutoff], GENERAL_ROWS)
    if lessons is None or soon[-1].origin < cutoff:
        return recipe

    scored = [part for part in soon if part.origin >= cutoff]

    def error(parameters: dict[str, Any]) -> float:
        model = replace(recipe, tuned=parameters).fit_general(lessons)
        rows = run_backtest(scored, {cutoff: Ensemble({"lightgbm": model}, recipe.clip)}, ["lightgbm"])
        return measure(np.asarray(rows.forecasts["lightgbm"]), rows.units, rows.weight)["rmse"]

    sampler = optuna.samplers.TPESampler(seed=recipe.seed)
    return replace(recipe, tuned=best_parameters(error, _suggest, GENERAL, sampler, trials, progress))


def _suggest(trial: optuna.Trial) -> dict[str, Any]:
    trial.suggest_int("num_iterations", 100, 500, step=50)
    trial.suggest_float("learning_rate", 0.02, 0.15, log=True)
    trial.suggest_int("num_leaves", 15, 255, log=True)
    trial.suggest_int("min_data_in_leaf", 10, 500, log=True)
    trial.suggest_float("feature_fraction", 0.15, 0.8)
    trial.suggest_float("lambda_l2", 0.1, 300, log=True)
    trial.suggest_categorical("extra_trees", [True, False])
    return trial.params
