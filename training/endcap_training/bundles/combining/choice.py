"""Chooses how to rank, by fitting each way on the earlier periods and comparing them on the latest."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from endcap_services.predictors.arrays import Floats, Rows
from endcap_services.predictors.bundles.scorer import Scorer
from endcap_services.predictors.bundles.shortlist import FEATURES
from endcap_training.bundles.combining.blend import fit_blend
from endcap_training.bundles.combining.examples import Examples, Period
from endcap_training.bundles.combining.ranker import fit_ranker
from endcap_training.bundles.questions import gains

#: Each way of combining, as the blend's hidden units (None for no blend) and whether it has a ranker.
SCORERS = {"blend": (32, False), "linear": (0, False), "ranker": (None, True), "blend+ranker": (32, True)}
#: With fewer questions than this to learn from, the choice is among the single methods.
MIN_EXAMPLES = 30
_MIN_PERSONAL_EXAMPLES = 500
_SAFEST_SINGLE = "cosine"


class Choice(NamedTuple):
    #: One of SCORERS, or a single method, which has no scorer.
    name: str
    scorer: Scorer | None
    #: Every contender's mean gain on the latest period.
    scores: dict[str, float]

    def describe(self) -> dict[str, Any]:
        return {"chosen": self.name, "compared": {name: round(score, 4) for name, score in self.scores.items()}}


def choose(periods: Sequence[Period], favourite: str, seed: int) -> Choice:
    """`favourite` stands unless another beats it by more than noise. The winner is refitted on all."""
    latest = periods[-1]
    results = dict(latest.singles)
    earlier = Examples.answerable([period.examples for period in periods[:-1]])
    if len(earlier.labels) >= MIN_EXAMPLES and latest.weight:
        asked = latest.examples.take(slice(len(latest.groups)))
        for name, scorer in _fit(earlier, list(SCORERS), seed).items():
            results[name] = gains(
                np.where(asked.present, scorer(asked.features), -np.inf), asked.labels, latest.gain_by_rank
            )
    else:
        favourite = _SAFEST_SINGLE
    del earlier
    leads = {name: _lead(found - results[favourite], latest.groups) for name, found in results.items()}
    # The combinations are so alike that a small lead is luck. A single method's shows that combining has failed.
    ahead = [name for name, lead in leads.items() if lead > (2 if name in SCORERS else 1)]
    name = max(ahead, key=lambda name: results[name].sum(), default=favourite)
    scores = {name: float(found.sum() / (latest.weight or 1)) for name, found in results.items()}
    return Choice(name, refit(periods, name, seed) if name in SCORERS else None, scores)


def refit(periods: Sequence[Period], name: str, seed: int) -> Scorer | None:
    """None where there is too little to learn from."""
    examples = Examples.answerable([period.examples for period in periods])
    return _fit(examples, [name], seed)[name] if len(examples.labels) >= MIN_EXAMPLES else None


def personalize(scorer: Scorer, carts: Sequence[Period], seed: int) -> Scorer:
    """Add a blend for known customers' carts, where the scorer has a full blend and there are enough of them."""
    if not scorer.blend or not len(scorer.blend.bias):
        return scorer
    orders = FEATURES.index("customer_orders")
    known = [period.examples.take(np.flatnonzero(period.examples.features[:, 0, orders])) for period in carts]
    examples = Examples.answerable(known)
    if len(examples.labels) < _MIN_PERSONAL_EXAMPLES:
        return scorer
    return scorer._replace(personal=fit_blend(examples, len(scorer.blend.bias), seed))


def _fit(examples: Examples, names: Sequence[str], seed: int) -> dict[str, Scorer]:
    blend = cache(lambda units: None if units is None else fit_blend(examples, units, seed))
    ranker = cache(lambda wanted: fit_ranker(examples, seed) if wanted else None)
    return {name: Scorer(blend(SCORERS[name][0]), ranker(SCORERS[name][1])) for name in names}


def _lead(differences: Floats, groups: Rows) -> float:
    """The mean difference, in standard errors."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], differences)
    return float(totals.mean() / (totals.std(ddof=1) / len(totals) ** 0.5 + 1e-6)) if len(totals) > 1 else 0
