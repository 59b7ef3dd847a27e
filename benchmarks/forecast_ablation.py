"""What each feature group and each model adds on 1C. It needs both extras, and about five CPU-minutes.

    ENDCAP_TEST_DATA=FOLDER python benchmarks/forecast_ablation.py

Models are fitted once, on the months before August 2015, and forecast August, September and October a month ahead.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from forecast_accuracy import FOLDER, MONTHS, kaggle_grid, trainer_of_1c

from endcap_services.predictors.forecast.ensemble import RULES, Ensemble
from endcap_services.predictors.forecast.features import FEATURE_GROUPS, Features, Segment, build_features, group_of
from endcap_services.predictors.forecast.measures import measure
from endcap_training.data.reader import Reader
from endcap_training.forecast.backtest import run_backtest
from endcap_training.forecast.blending import choose_weights
from endcap_training.forecast.examples import Examples, collect, describe_items
from endcap_training.forecast.history import History
from endcap_training.forecast.learners import Recipe
from endcap_training.forecast.summary import summarise
from endcap_training.forecast.trainer import BACKTEST_EFFORT, SERVED

#: Crosses come last, because they are built from the other groups.
ORDER = ("pair", "item", "shop", "category", "calendar", "first words", "relatives", "crosses")
ROWS = 100_000
EXTRAS = ("xgboost", "neural")
RECIPE = Recipe(seed=0, clip=20, half_life=24)


class Study:
    def __init__(self, history: History, months: Sequence[int]) -> None:
        traits = describe_items(history)
        self.examples = [part for part in collect(history.before(months[0]), traits, 0) if part.horizon == 1]
        self.grids: list[Features] = []
        self.units = []
        for month in months:
            items, shops = kaggle_grid(history, month)
            pairs = items.repeat(len(shops)), np.tile(shops, len(items))
            self.grids.append(build_features(summarise(history.before(month), traits), traits, *pairs, 1))
            self.units.append(history.grid(month, items, shops, "sold").ravel())

    def report(self, label: str, forecasts: Iterable[np.ndarray]) -> None:
        errors = []
        for forecast, grid, units in zip(forecasts, self.grids, self.units, strict=True):
            segments = [grid.segment >= 0, *(grid.segment == segment for segment in Segment)]
            errors.append([measure(forecast[rows], units[rows])["rmse"] if rows.any() else np.nan for rows in segments])
        print(f"| {label} |", *(f"{error:.3f} |" for error in np.nanmean(errors, axis=0)), flush=True)

    def report_groups(self, label: str, groups: Sequence[str]) -> None:
        """LightGBM on these groups alone, and on fewer rows than usual."""

        def reduced(features: Features) -> Features:
            kept = [column for column, name in enumerate(features.names) if group_of(name) in groups]
            return replace(
                features, names=tuple(features.names[column] for column in kept), matrix=features.matrix[:, kept]
            )

        examples: list[Examples] = [replace(part, features=reduced(part.features)) for part in self.examples]
        model = RECIPE.fit_general(RECIPE.lessons(examples, ROWS))
        ensemble, grids = Ensemble({"lightgbm": model}, 20), map(reduced, self.grids)
        self.report(
            label, (ensemble.candidates(grid, 1, {"lightgbm": grid.segment >= 0})["lightgbm"] for grid in grids)
        )

    def candidates(self, ensemble: Ensemble, names: Sequence[str]) -> list[dict[str, np.ndarray]]:
        return [ensemble.candidates(grid, 1, dict.fromkeys(names, grid.segment >= 0)) for grid in self.grids]


def main() -> None:
    study = Study(trainer_of_1c().read(Reader()), MONTHS)
    print("| | All | History | New to the shop | New items |")
    for count, group in enumerate(ORDER, start=1):
        study.report_groups(f"+ {group}", ORDER[:count])

    recipe, cutoff, names = replace(RECIPE, extras=list(EXTRAS)), MONTHS[0] - 3, [*RULES, *SERVED, *EXTRAS]
    earlier = recipe.fit([part for part in study.examples if part.period < cutoff], BACKTEST_EFFORT)
    backtest = run_backtest(study.examples, {cutoff: earlier}, [*SERVED, *EXTRAS])
    candidates = study.candidates(recipe.fit(study.examples), names)
    for name in names:
        study.report(name, (month[name] for month in candidates))
    for extras in ([], ["xgboost"], ["neural"], list(EXTRAS)):
        weights = choose_weights(backtest, [*RULES, *SERVED, *extras], 0)
        blends = (
            sum(table[0, grid.segment] * month[name] for name, table in weights.items())
            for grid, month in zip(study.grids, candidates, strict=True)
        )
        study.report(" + ".join(["blend", *extras]), blends)

    # Only the daily sample has prices. It holds selected pairs, and ends in September.
    daily = replace(trainer_of_1c(), sales=FOLDER / "sales_train_subset.csv.gz")
    study = Study(daily.read(Reader()), [month - 1 for month in MONTHS])
    study.report_groups("daily sample, without prices", ORDER)
    study.report_groups("daily sample, with prices", list(FEATURE_GROUPS))


if __name__ == "__main__":
    main()
