"""`endcap evaluate`: fits methods on the same splits, and scores them side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from endcap_services.errors import DataError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.bundles import BundlePredictor
from endcap_training.bundles.evaluation import Scoreboard
from endcap_training.bundles.measures import Estimate
from endcap_training.bundles.splits import Fold
from endcap_training.bundles.trainer import BundleTrainer, Sales
from endcap_training.workers import map_jobs


class Result(NamedTuple):
    #: "validation" or "test".
    part: str
    task: str
    method: str
    k: int
    questions: int
    measures: dict[str, Estimate]


def compare(
    trainer: BundleTrainer, sales: Sales, folds: Sequence[Fold], methods: Sequence[str], top: int | None = None
) -> list[Result]:
    """Every fit starts afresh from `trainer`'s options, so nothing learned in one fold reaches another."""
    for fold in folds:
        for part, lines in {"training": fold.training, **fold.held_out}.items():
            if lines["order"].n_unique() == lines.select("order", "item").n_unique():
                raise DataError(f"too little history for this split: the {part} part has no order of several products")
    catalog = sales.catalog

    def fit(job: tuple[str, pl.DataFrame]) -> Artifact:
        method, lines = job
        return replace(trainer, method=method).fit(Sales(lines, catalog))

    results, models = {}, map_jobs(fit, ((method, fold.training) for method in methods for fold in folds))
    for method in methods:
        boards: dict[str, Scoreboard] = defaultdict(lambda: Scoreboard(top, trainer.seed))
        for number, fold in enumerate(folds, 1):
            trainer.progress(f"Fitting {method}" + (f", fold {number} of {len(folds)}" if len(folds) > 1 else ""))
            predictor = BundlePredictor(next(models))
            for part, lines in fold.held_out.items():
                boards[part].score(predictor, lines)
        for part, board in boards.items():
            for name, tallies in ((method, board.model), ("popularity", board.popularity)):
                for task, tally in tallies.items():
                    if len(tally):
                        results[part, task, name] = Result(part, task, name, tally.k, len(tally), tally.estimates())
    return sorted(results.values(), key=lambda row: (row.part == "test", row.task, -row.measures["ndcg"].value))
