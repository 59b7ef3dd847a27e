"""Trains the bundles model."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

import polars as pl

from endcap_services.errors import DataError, InvalidArgumentError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.manifest import Score
from endcap_training.bundles.answers import pack_answers, single_bundles, size_cap
from endcap_training.bundles.baskets import Baskets
from endcap_training.bundles.combining.combiner import Combiner
from endcap_training.bundles.evaluation import Scoreboard
from endcap_training.bundles.methods import METHODS, Parameters
from endcap_training.bundles.options import METHOD_NAMES, MIN_CONFIDENCE, TRIALS
from endcap_training.bundles.products import Products, describe_products, read_catalog
from endcap_training.bundles.splits import split_latest
from endcap_training.bundles.transactions import read_transactions
from endcap_training.bundles.tuning import meanings_help, tune
from endcap_training.data.ids import index_of
from endcap_training.data.reader import Reader
from endcap_training.data.table import days_spanned
from endcap_training.encoders import load_encoder
from endcap_training.trainer import Split, Trainer
from endcap_training.workers import one_blas_thread


class Sales(NamedTuple):
    #: From `read_transactions`.
    lines: pl.DataFrame
    #: item, name, category, price, cost and parent.
    catalog: pl.DataFrame | None = None


class _Learned(NamedTuple):
    """What one fit leaves for the next."""

    lines: pl.DataFrame
    parameters: dict[str, Parameters]
    encoder_helps: bool
    combiner: Combiner


@dataclass(kw_only=True)
class BundleTrainer(Trainer[Sales, BundlePredictor]):
    family = "bundles"
    recipe_options = ("method", "trials", "encoder", "min_confidence", "max_size")

    transactions: Path
    catalog: Path | None = None
    method: str = "auto"
    #: Optuna's budget, for the one method or, in a combination, for EASE, which draws up the shortlists.
    trials: int = TRIALS
    min_confidence: float = MIN_CONFIDENCE
    #: The most items in a bundle; by default, from the sizes of the shop's orders.
    max_size: int | None = None
    #: A transformer to try for content similarity. It is used in training only.
    encoder: str | None = None
    keep_items: tuple[str, ...] = ()
    exclude_items: tuple[str, ...] = ()
    _learned: _Learned | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.method not in METHOD_NAMES:
            raise InvalidArgumentError("--method", f"{self.method!r} is not one of {', '.join(METHOD_NAMES)}")
        if not 0 <= self.min_confidence <= 1:
            raise InvalidArgumentError("--min-confidence", "must be from 0 to 1")

    def read(self, reader: Reader) -> Sales:
        catalog = read_catalog(reader, self.catalog) if self.catalog else None
        lines = read_transactions(reader, self.transactions, catalog, self.keep_items, self.exclude_items)
        return Sales(lines, catalog.frame if catalog else None)

    def period(self, data: Sales) -> tuple[date, date] | None:
        return days_spanned(data.lines["time"])

    def split(self, data: Sales) -> Split[Sales]:
        past, latest = (data._replace(lines=lines) for lines in split_latest(data.lines))
        days = self.period(latest)
        description = f"the latest {latest.lines['order'].n_unique():,} orders"
        return Split(past, latest, description + (f", {days[0]} to {days[1]}" if days else ""))

    @one_blas_thread()
    def fit(self, data: Sales) -> Artifact:
        lines, last = data.lines, self._learned
        # What the last fit learned is kept only if these are its orders followed by later ones.
        if last and not (len(lines) > len(last.lines) and lines.head(len(last.lines)).equals(last.lines)):
            last = None
        products = Products.of(describe_products(lines, data.catalog))
        if self.encoder and (not last or last.encoder_helps):
            self.progress(f"Encoding the names with {self.encoder}")
            products = products.with_meanings(load_encoder(self.encoder).encode)
        baskets = Baskets.of(lines, products, index_of(lines["customer"]))
        learned = self._learned = last._replace(lines=lines) if last else self._tune(lines, baskets)
        if not learned.encoder_helps:
            baskets = replace(baskets, products=replace(products, meanings=None))
        if self.method in METHODS:
            fitted = METHODS[self.method].fit(baskets, self.seed, learned.parameters[self.method])
            if self.method == "content" and not fitted.table.nnz:
                self.progress("No two products share a word, so content can only offer the best sellers")
            bundles, model = single_bundles(fitted, baskets), fitted.cart_model()
        else:
            bundles, model = learned.combiner.fit(baskets, lines[len(last.lines) :] if last else None)
        cap = self.max_size or size_cap(baskets.sizes)
        model.arrays.update(pack_answers(bundles, baskets, self.min_confidence, cap))
        model.arrays.update(products.arrays, customer_ids=baskets.customer_ids.array, **baskets.histories())
        model.meta.update(
            method=self.method, tuned=learned.parameters, encoder_kept=learned.encoder_helps, max_bundle_size=cap
        )
        return model

    def evaluate(self, predictor: BundlePredictor, split: Split[Sales]) -> list[Score]:
        board = Scoreboard(seed=self.seed)
        board.score(predictor, split.held_out.lines)
        if not len(board.model["bundle"]):
            raise DataError("too little history: the latest orders of several products are all bulk orders")
        scores = []
        for task, measure in (("bundle", "precision"), ("cart", "hit_rate"), ("personal cart", "hit_rate")):
            if len(tally := board.model[task]):
                estimates = [found.estimates() for found in (tally, board.popularity[task])]
                model, naive = (found[measure] for found in estimates)
                self.curves.setdefault("coverage", {})[task] = [found["coverage"].value for found in estimates]
                name = f"{task} {measure.replace('_', ' ')}@{tally.k}"
                scores.append(Score(name, model.value, "popularity", naive.value, standard_error=model.standard_error))
        return scores

    def _tune(self, lines: pl.DataFrame, baskets: Baskets) -> _Learned:
        encoder_helps = bool(self.encoder) and meanings_help(baskets, self.seed)
        if self.encoder:
            self.progress(
                "The encoder helps, and is kept" if encoder_helps else "The encoder does not help, and is left out"
            )
        tuned = self.method if self.method in METHODS else "ease"
        if self.trials > 1 and METHODS[tuned].ranges:
            self.progress(f"Tuning {tuned}, {self.trials} trials")
        parameters = {tuned: tune(METHODS[tuned], baskets, self.trials, self.seed)}
        return _Learned(lines, parameters, encoder_helps, Combiner(self.method, parameters, self.seed, self.progress))
