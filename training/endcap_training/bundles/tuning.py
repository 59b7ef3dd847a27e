"""Tunes one method's parameters on the latest period, with Optuna."""

import numpy as np
import optuna

from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.methods import Method, Parameters, Range
from endcap_training.bundles.questions import Questions

_CARTS = 3000


def tune(method: Method, baskets: Baskets, trials: int, seed: int) -> Parameters:
    """The best of `trials` settings, of which the first is the default. A budget in trials, not seconds, repeats."""
    if trials < 2 or not method.ranges:
        return method.defaults()
    past, future = baskets.split_latest()
    questions = Questions.of(past, future, seed)
    if not questions.carts:
        return method.defaults()
    cart_weight = sum(cart.weight for cart in questions.carts[:_CARTS])

    def quality(trial: optuna.Trial) -> float:
        fitted = method.fit(past, seed, {name: _suggest(trial, name, bounds) for name, bounds in method.ranges.items()})
        precision = questions.bundle_gains(fitted, past.best_sellers).sum() / questions.anchor_orders.sum()
        return float(precision + questions.cart_gains(fitted, past.best_sellers, _CARTS).sum() / cart_weight)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=int(np.clip(trials // 2, 2, 10)))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(method.defaults())
    study.optimize(quality, n_trials=trials)
    return study.best_params


def _suggest(trial: optuna.Trial, name: str, bounds: Range) -> float:
    if isinstance(bounds.default, int):
        return trial.suggest_int(name, int(bounds.low), int(bounds.high), log=True)
    return trial.suggest_float(name, bounds.low, bounds.high, log=bounds.low > 0)
