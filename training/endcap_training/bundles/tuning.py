"""Settles the methods' settings on the latest period."""

from dataclasses import replace

import numpy as np
import optuna

from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.methods import METHODS, Fitted, Method, Parameters, Range
from endcap_training.bundles.questions import Questions
from endcap_training.trials import best_parameters

_CARTS = 3000


def tune(method: Method, baskets: Baskets, trials: int, seed: int) -> Parameters:
    """The best of `trials` settings from Optuna, the default first. A budget in trials repeats; seconds do not."""
    if trials < 2 or not method.ranges:
        return method.defaults()
    past, future = baskets.split_latest()
    questions = Questions.of(past, future, seed)

    def suggest(trial: optuna.Trial) -> Parameters:
        return {name: _suggest(trial, name, bounds) for name, bounds in method.ranges.items()}

    def loss(parameters: Parameters) -> float:
        return -_quality(method.fit(past, seed, parameters), past, questions)

    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=int(np.clip(trials // 2, 2, 10)))
    return best_parameters(loss, suggest, method.defaults(), sampler, trials)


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
