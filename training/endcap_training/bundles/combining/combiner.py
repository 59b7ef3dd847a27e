"""Walks through a shop's latest periods, learning how to weigh the methods, and applies that to today's evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from endcap_services.errors import DataError
from endcap_services.predictors.arrays import softmax
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles.scorer import Scorer
from endcap_services.predictors.bundles.shortlist import FEATURES
from endcap_services.predictors.ranking import Ranking
from endcap_training.bundles.answers import Bundles, single_bundles
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.combining.choice import Choice, choose, personalize, refit
from endcap_training.bundles.combining.evidence import Evidence
from endcap_training.bundles.combining.examples import Period, bundle_period, cart_period
from endcap_training.bundles.methods import Parameters
from endcap_training.bundles.questions import Questions
from endcap_training.trainer import Progress

_ANCHORS_AT_ONCE = 4000


@dataclass
class Combiner:
    """A second `fit`, on the same orders followed by newer ones, only adds the new period to what the first learned."""

    #: "auto", or one of `choice.SCORERS` to use without a comparison.
    scorer: str
    parameters: Mapping[str, Parameters]
    seed: int
    progress: Progress
    _bundles: list[Period] = field(default_factory=list)
    _carts: list[Period] = field(default_factory=list)
    #: The companions that the periods' bundles really had, and the number that their past orders promised.
    _companions: list[tuple[float, float]] = field(default_factory=list)
    _latest: Evidence | None = None

    def fit(self, baskets: Baskets, new_lines: pl.DataFrame | None) -> tuple[Bundles, Artifact]:
        """The bundles, and the model for carts. `new_lines` are those that have been added since the last fit."""
        if self._latest and new_lines is not None:
            before = self._latest.baskets
            self._add_period(self._latest, Baskets.of(new_lines, before.products, before.customer_ids), compare=True)
            self._latest = None
        else:
            past, latest = baskets.split_latest()
            oldest, earlier = past.split_latest()
            self._add_period(self._gather(oldest), earlier, compare=False)
            self._add_period(self._gather(past), latest, compare=True)

        self.progress("Weighing the methods")
        # Bundles are ranked ahead of time, so trees cost them nothing. For a cart they double the time of a call.
        for_bundles, for_carts = self._choose(self._bundles, "blend+ranker"), self._choose(self._carts, "blend")
        self.progress(f"Chose {for_bundles.name} for bundles and {for_carts.name} for carts")
        evidence = self._latest = self._gather(baskets)
        if for_bundles.scorer:
            bundles = self._rank_bundles(evidence, for_bundles.scorer)
        else:
            bundles = single_bundles(evidence.singles[for_bundles.name], baskets)
        if for_carts.scorer:
            model = personalize(for_carts.scorer, self._carts, self.seed).pack()
            model.arrays.update(evidence.cart_arrays)
            model.meta["cart_features"] = list(FEATURES)
        else:
            model = evidence.singles[for_carts.name].cart_model()
        model.meta.update(bundles=for_bundles.describe(), carts=for_carts.describe())
        return bundles, model

    def _gather(self, baskets: Baskets) -> Evidence:
        self.progress(f"Fitting every method on {len(baskets):,} orders")
        return Evidence.gather(baskets, self.parameters, self.seed)

    def _add_period(self, evidence: Evidence, future: Baskets, *, compare: bool) -> None:
        questions = Questions.of(evidence.baskets, future, self.seed)
        self._bundles.append(bundle_period(evidence, questions))
        self._carts.append(cart_period(evidence, questions, compare=compare and self.scorer == "auto"))
        promised = questions.anchor_orders @ evidence.signal("confidence")[questions.anchors].sum(axis=1)
        self._companions.append((float(self._bundles[-1].examples.labels.sum()), float(promised)))

    def _choose(self, periods: list[Period], favourite: str) -> Choice:
        if self.scorer == "auto":
            return choose(periods, favourite, self.seed)
        scorer = refit(periods, self.scorer, self.seed)
        if not scorer:
            raise DataError(f"too little history to fit a {self.scorer}; leave out --method to use what suits the data")
        return Choice(self.scorer, scorer, {})

    def _rank_bundles(self, evidence: Evidence, scorer: Scorer) -> Bundles:
        """A score is a confidence: the candidate's share of the companions that its product is expected to have."""
        rows = evidence.candidates.rows
        present = (rows != np.arange(len(rows))[:, None]) & evidence.baskets.sold[:, None]
        scores = np.zeros(rows.shape, np.float32)
        anchors = np.flatnonzero(present.any(axis=1))
        for part in np.array_split(anchors, 1 + len(anchors) // _ANCHORS_AT_ONCE):
            scores[part] = softmax(np.where(present[part], scorer(evidence.bundle_features(part)), -np.inf))
        real, promised = np.sum(self._companions, axis=0) + 1
        # The small floor keeps the order among the candidates of a product that has only ever sold alone.
        expected = np.maximum(evidence.signal("confidence").sum(axis=1, keepdims=True) * real / promised, 0.01)
        scores *= np.minimum(expected, 1 / np.maximum(scores.max(axis=1, keepdims=True), 1e-9))
        return Bundles(Ranking(rows, scores, evidence.bundle_reasons()), scores)
