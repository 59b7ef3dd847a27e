"""Trains a forecast: examples → backtest → blend and intervals → final models → artifact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from endcap_services.errors import InvalidArgumentError
from endcap_services.extras import require_extra
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.forecast.ensemble import RULES, Ensemble
from endcap_services.predictors.forecast.measures import in_words
from endcap_services.predictors.forecast.model import Model
from endcap_services.predictors.forecast.periods import Unit
from endcap_services.predictors.forecast.predictor import ForecastPredictor
from endcap_services.predictors.manifest import Score
from endcap_training.data.reader import Reader
from endcap_training.forecast.backtest import first_cutoffs, run_backtest
from endcap_training.forecast.blending import choose_weights
from endcap_training.forecast.evaluation import backtest_report, evaluate
from endcap_training.forecast.examples import Examples, collect, describe_items
from endcap_training.forecast.files import Files
from endcap_training.forecast.history import History
from endcap_training.forecast.inputs import read_history
from endcap_training.forecast.learners import Recipe
from endcap_training.forecast.packing import pack
from endcap_training.forecast.spread import fit_spread
from endcap_training.forecast.summary import summarise
from endcap_training.forecast.tuning import tune
from endcap_training.trainer import Split, Trainer
from endcap_training.workers import one_blas_thread

#: The models that a server can run.
SERVED = ("lightgbm", "launch", "perceptrons")
#: The share of the rows that a backtest's models learn from, where there are more than they need.
BACKTEST_EFFORT = 0.4


@dataclass
class _Work:
    """What one fit leaves for the next. The model that was scored on the held-out period is one more backtest fold."""

    history: History
    #: The traits of the items that had launched.
    traits: NDArray[Any]
    examples: list[Examples]
    recipe: Recipe
    #: By the first period that each had not seen.
    fitted: dict[int, Ensemble]


@dataclass(kw_only=True)
class ForecastTrainer(Trainer[History, ForecastPredictor]):
    family = "forecast"
    recipe_options = ("tune", "extras")

    sales: Path
    items: Path | None = None
    shops: Path | None = None
    categories: Path | None = None
    plans: Path | None = None
    clip: float | None = None
    unit: Unit = "month"
    #: The last day that the sales cover, as YYYY-MM-DD, where their dates do not show it.
    through: str | None = None
    #: Shops that have closed, where their silence could still be a missing upload.
    closed_shops: Sequence[str] = ()
    #: Optuna trials.
    tune: int = 0
    #: Each names a module in `extras`, and the extra that it needs.
    extras: Sequence[str] = ()

    _work: _Work | None = field(default=None, init=False, repr=False)
    _for_scoring: History | None = field(default=None, init=False, repr=False)

    def read(self, reader: Reader) -> History:
        for extra in self.extras:
            require_extra(extra, f"--with {extra}")
        if self.clip is not None and not 0 < self.clip < math.inf:
            raise InvalidArgumentError("--clip", f"must be a finite number above zero, not {self.clip}")
        files = Files(self.sales, self.items, self.shops, self.categories, self.plans)
        through = date.fromisoformat(self.through) if self.through else None
        return read_history(reader, files, self.unit, self.clip, through, self.closed_shops)

    def period(self, data: History) -> tuple[date, date]:
        return data.calendar.start(0), data.calendar.end(data.periods - 1)

    def split(self, data: History) -> Split[History]:
        start = data.calendar.start(data.periods - 1)
        self._for_scoring = data.before(data.periods - 1)
        return Split(self._for_scoring, data, f"{start:%B %Y}" if self.unit == "month" else f"the week from {start}")

    def evaluate(self, predictor: ForecastPredictor, split: Split[History]) -> list[Score]:
        return evaluate(predictor, split.held_out, self.seed, self.curves)

    @one_blas_thread()
    def fit(self, data: History) -> Artifact:
        work = self._work
        if work and (work.history.catalogue is not data.catalogue or work.history.periods > data.periods):
            work = None
        self.progress("  Building features")
        traits = describe_items(data, work.traits if work else None)
        examples = collect(data, traits, self.seed, work.examples if work else ())
        recipe, fitted = (work.recipe, work.fitted) if work else self._fit_backtest_models(data, examples)
        self._work = _Work(data, traits[data.launches < data.periods], examples, recipe, fitted)

        self.progress("  Choosing the blend")
        backtest = run_backtest(examples, fitted, [*SERVED, *recipe.extras])
        served = choose_weights(backtest, [*RULES, *SERVED], self.seed)
        weights = choose_weights(backtest, backtest.candidates, self.seed) if recipe.extras else served
        blend = backtest.blended(weights)
        spread = fit_spread(backtest, blend, data.calendar.horizons, self.clip, self.seed)

        errors = backtest_report(backtest, blend, data)
        for segment, by_candidate in errors["segments"].items():
            self.progress(f"    Backtest, {segment.replace('_', ' ')}: {in_words(by_candidate['blend'])}")

        self.progress("  Fitting the models")
        fitted[data.periods] = recipe.fit(examples)
        model = Model(summarise(data, traits), fitted[data.periods], served, spread)
        report = {
            "tuned": dict(recipe.tuned),
            "grid_weights": {name: table.tolist() for name, table in weights.items()},
            "backtest": errors,
        }
        # Without extras the grid only saves time, and the model that is scored is asked for each pair once.
        needs_grid = bool(recipe.extras) or data is not self._for_scoring
        return pack(data, traits, model, weights if needs_grid else None, report)

    def _fit_backtest_models(self, data: History, examples: list[Examples]) -> tuple[Recipe, dict[int, Ensemble]]:
        recipe = Recipe(self.seed, self.clip, 2 * data.calendar.year, sorted(set(self.extras)))
        cutoffs = first_cutoffs(examples, data.periods, data.calendar)
        if self.tune:
            recipe = tune(recipe, examples, cutoffs[0], self.tune, self.progress)
        self.progress("  Backtesting")
        seen = [[part for part in examples if part.period < cutoff] for cutoff in cutoffs]
        return recipe, dict(zip(cutoffs, recipe.fit_folds(seen, BACKTEST_EFFORT), strict=True))
