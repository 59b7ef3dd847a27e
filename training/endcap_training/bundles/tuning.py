"""Settles the methods' settings on the latest period."""

from dataclasses import replace

import numpy as np
import optuna

from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.methods import METHODS, Fitted, Method, Parameters, Range
from endcap_training.bundles.questions import Questions

_CARTS = 3000


def tune(method: Method, baskets: Baskets, trials: int, seed: int) -> Parameters:
    """The best of `trials` settings from Optuna, the default first. A budget in trials repeats; seconds do not."""
    if trials < 2 or not method.ranges:
        return method.defaults()
    past, future = baskets.split_latest()
    questions = Questions.of(past, future, seed)

    def quality(trial: optuna.Trial) -> float:
        parameters = {name: _suggest(trial, name, bounds) for name, bounds in method.ranges.items()}
        return _quality(method.fit(past, seed, parameters), past, questions)

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=int(np.clip(trials // 2, 2, 10)))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(method.defaults())
    study.optimize(quality, n_trials=trials)
    return study.best_params


def meanings_help(baskets: Baskets, seed: int) -> bool:
    """Whether content similarity does better on the latest period with the products' transformer vectors."""
    past, future = baskets.split_latest()
    questions = Questions.of(past, future, seed)
    plain = replace(past, products=replace(past.products, meanings=None))
    with_them, without = (_quality(METHODS["content"].fit(each, seed), past, questions) for each in (past, plain))
    return with_them > without


def _quality(fitted: Fitted, past: Baskets, questions: Questions) -> float:
    """Precision for bundles plus NDCG for carts."""
    if not questions.carts:
        return 0
    precision = questions.bundle_gains(fitted, past.best_sellers).sum() / questions.anchor_orders.sum()
    weight = sum(cart.weight for cart in questions.carts[:_CARTS])
    return float(precision + questions.cart_gains(fitted, past.best_sellers, _CARTS).sum() / weight)


def _suggest(trial: optuna.Trial, name: str, bounds: Range) -> float:
    if isinstance(bounds.default, int):
        return trial.suggest_int(name, int(bounds.low), int(bounds.high), log=True)
    return trial.suggest_float(name, bounds.low, bounds.high, log=bounds.low > 0)
