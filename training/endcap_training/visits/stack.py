"""Learns whether a user will visit a business: tunes BPR and ALS, stacks the signals, and calibrates the answer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from endcap_services.predictors.arrays import Floats, logistic
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.visits.graph import Graph
from endcap_services.predictors.visits.pairs import BPR_SCORE, FEATURES, pair_features
from endcap_training.boosting import importance
from endcap_training.visits import embeddings
from endcap_training.visits.embeddings import AlsSettings, BprSettings, Vectors
from endcap_training.visits.examples import EVEN, MATCHED, VISIT, Pairs, draw_known_pairs
from endcap_training.visits.log import Fold, Log, checked_users
from endcap_training.visits.search import tune
from endcap_training.visits.signals import SignalSettings
from endcap_training.visits.trees import grow_trees, scores_of

#: The matched non-visits' share of the weight of all non-visits. With none, the stack leans on popularity and falls
#: behind plain BPR wherever the alternatives are popular too.
MATCHED_SHARE = 0.1
#: The fewest held-out visits that a calibration, and that trees, are fitted to.
_MIN_VISITS, _MIN_STACK_VISITS = 10, 200
#: With this many checked visits in the latest period, the calibration is fitted to them alone.
_ENOUGH_LATEST = 500
_TUNING_VISITS = 30_000
_TREES = {"objective": "binary", "learning_rate": 0.1, "num_leaves": 31, "extra_trees": True, "lambda_l2": 20}


class PairExamples(NamedTuple):
    pairs: Pairs
    #: (pairs, FEATURES), from signals that had not seen these visits.
    features: Floats


def tune_signals(fold: Fold, seed: int, *, bpr_alone: bool) -> SignalSettings:
    """The settings with the best AUC on the held-out visits, against both kinds of non-visit."""
    pairs, visits = draw_known_pairs(fold, np.random.default_rng(seed), _TUNING_VISITS), fold.seen.matrix

    def loss_of(fit: Callable[[Any], Vectors]) -> Callable[[Any], float]:
        def loss(settings: Any) -> float:
            scores = fit(settings).dots(pairs.users, pairs.businesses)
            return 2 - pairs.auc(scores, EVEN) - pairs.auc(scores, MATCHED)

        return loss

    bpr_choices: dict[str, Sequence[float]] = {"regularization": (0.01, 0.06), "learning_rate": (0.05,)}
    if bpr_alone:  # In the stack, more factors cost more than they add.
        bpr_choices |= {"factors": (31, 127)}
    bpr = tune(BprSettings(), bpr_choices, loss_of(lambda settings: embeddings.bpr(visits, settings, seed)), 0.01)
    # ALS is judged as it is most used: by direction, after propagation.
    als_loss = loss_of(
        lambda settings: embeddings.propagate(visits, embeddings.als(visits, settings, seed).unit(), hops=3).unit()
    )
    return SignalSettings(bpr, tune(AlsSettings(), {"factors": (16, 64)}, als_loss, 0.01), seed)


def pair_examples(fold: Fold, graph: Graph, rng: np.random.Generator, most: int) -> PairExamples:
    pairs = draw_known_pairs(fold, rng, most)
    return PairExamples(pairs, pair_features(graph, pairs.users, pairs.businesses))


def fit_pair_model(log: Log, folds: Sequence[PairExamples], seed: int, *, bpr_alone: bool) -> Artifact:
    """The stack, unless it is not wanted or plain BPR does better on the checked users. `folds` starts with fold 0."""
    pairs = Pairs(*(np.concatenate(column) for column in zip(*(fold.pairs for fold in folds), strict=True)))
    features = np.concatenate([fold.features for fold in folds])
    visited = pairs.kinds == VISIT
    if visited.sum() < _MIN_VISITS or not pairs.has(EVEN):
        return Artifact({}, meta={"visits": {"method": "popularity", "calibration": [0, 0]}})

    checked, texts = checked_users(log, seed)[pairs.users], {}
    scores: dict[str, Floats] = {"bpr": features[:, BPR_SCORE].astype(np.float64)}
    can_stack = visited.sum() >= _MIN_STACK_VISITS and all(pairs.take(x).has(VISIT, EVEN) for x in (checked, ~checked))
    if can_stack and not bpr_alone:
        weights = _weights(pairs, MATCHED_SHARE)
        trees = grow_trees(features, FEATURES, checked, _TREES, rounds=250, seed=seed, label=visited, weight=weights)
        scores["stack"], texts["visit_trees"] = scores_of(trees, features), trees.model_to_string()
    else:
        checked[:] = True

    latest = checked & (np.arange(len(checked)) < len(folds[0].features))
    if log.is_timed and visited[latest].sum() >= _ENOUGH_LATEST:
        checked = latest  # Callers ask about the future, which is harder to foresee than a gap in the past.
    fits = {method: _calibrate(values[checked], pairs.take(checked)) for method, values in scores.items()}
    method = min(fits, key=lambda name: fits[name][1])
    meta = {
        "method": method,
        "calibration": fits[method][0],
        "log_loss": {name: round(loss, 4) for name, (_, loss) in fits.items()},
        "features": FEATURES,
    }
    if method == "stack":
        meta["importance"] = importance(texts["visit_trees"], FEATURES)
    return Artifact({}, texts if method == "stack" else {}, {"visits": meta})


def _weights(pairs: Pairs, matched_share: float) -> Floats:
    """1 for a visit. All the non-visits together weigh as much as the visits, which makes the base rate one half."""
    counts = np.bincount(pairs.kinds, minlength=3)
    by_kind: Floats = np.array([1, 1 - matched_share, matched_share]) * counts[VISIT] / np.maximum(counts, 1)
    return by_kind[pairs.kinds]


def _calibrate(scores: Floats, pairs: Pairs) -> tuple[list[float], float]:
    """Platt's slope and intercept against even non-visits, and their log loss.

    The targets stop short of 0 and 1 by one example's worth, so that a few separable examples give no certainty.
    """
    weights, visits = _weights(pairs, 0), int((pairs.kinds == VISIT).sum())
    weights /= weights.sum()
    targets = np.where(pairs.kinds == VISIT, visits + 1, 1) / (visits + 2)
    spread = scores.std() or 1.0
    inputs = np.stack([scores / spread, np.ones(len(scores))], axis=1)

    def loss(curve: Floats) -> tuple[float, Floats]:
        logits = inputs @ curve
        return weights @ (np.logaddexp(0, logits) - targets * logits), weights * (logistic(logits) - targets) @ inputs

    best = minimize(loss, np.zeros(2), jac=True, bounds=[(0, None), (None, None)])
    return [float(best.x[0] / spread), float(best.x[1])], float(best.fun)
