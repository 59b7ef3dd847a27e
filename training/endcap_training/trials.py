"""Runs an Optuna search, with its trials side by side where there is a cluster."""

from collections.abc import Callable, Mapping
from typing import Any

import optuna

from endcap_training.trainer import Progress, silent
from endcap_training.workers import jobs_at_once, map_jobs


def best_parameters(
    loss: Callable[[dict[str, Any]], float],
    suggest: Callable[[optuna.Trial], dict[str, Any]],
    defaults: Mapping[str, Any],
    sampler: optuna.samplers.BaseSampler,
    trials: int,
    progress: Progress = silent,
) -> dict[str, Any]:
    """The defaults are the first trial. Trials go in rounds, so that the result does not depend on which ends first."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study, size = optuna.create_study(sampler=sampler), jobs_at_once()
    study.enqueue_trial(dict(defaults))
    for done in range(0, trials, size):
        progress(f"Tuning: trial {done + 1} of {trials}")
        asked = [study.ask() for _ in range(min(size, trials - done))]
        for trial, value in zip(asked, map_jobs(loss, [suggest(trial) for trial in asked]), strict=True):
            study.tell(trial, value)
    return study.best_params
