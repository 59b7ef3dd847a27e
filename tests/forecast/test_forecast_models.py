"""What the models learn from planted patterns, and how they are blended."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from endcap_services.errors import ArtifactError
from endcap_services.extras import MODULES
from endcap_services.predictors.forecast.features import Segment, build_features
from endcap_services.predictors.forecast.measures import measure
from endcap_services.predictors.forecast.predictor import ForecastPredictor
from endcap_services.registry.registry import Registry
from endcap_training.data.reader import Reader
from endcap_training.forecast import lessons
from endcap_training.forecast import trainer as trainer_module
from endcap_training.forecast.backtest import Backtest, run_backtest
from endcap_training.forecast.blending import choose_weights
from endcap_training.forecast.examples import collect, describe_items
from endcap_training.forecast.spread import fit_spread
from tests.forecast.shops import chain, daily, fitted, history_of, month, monthly, rows, trainer_of


def steady_shop(months=8, shops=2, items=30, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.uniform(2, 30, (shops, items)), (months, shops, items))


def backtest_of(units, **forecasts):
    size = len(units)
    table = np.rec.fromarrays(list(forecasts.values()), names=list(forecasts))
    when = np.arange(size) % 4, np.ones(size, int)
    return Backtest(*when, np.zeros(size, int), np.arange(size) // 4, units, np.ones(size), table)


def test_measures_match_a_hand_calculation():
    found = measure(np.array([1.0, 5.0]), np.array([2.0, 2.0]), np.array([3.0, 1.0]))
    assert found == pytest.approx({"rmse": 3**0.5, "wape": 0.75, "bias": 0})
    assert measure(np.ones(2), np.zeros(2)) == {"rmse": 1}


def test_the_blend_mixes_models_that_err_differently_and_drops_a_bad_one():
    rng = np.random.default_rng(0)
    units = rng.uniform(5, 50, 2000)
    noisy = {"mean_of_three": 8, "baseline": 30, "lightgbm": 1, "launch": 1}
    backtest = backtest_of(units, **{name: units + rng.normal(0, noise, 2000) for name, noise in noisy.items()})
    shares = {name: table[0, Segment.HISTORY] for name, table in choose_weights(backtest, list(noisy), 0).items()}
    assert shares["baseline"] == 0
    assert (shares["lightgbm"], shares["launch"]) == pytest.approx((0.5, 0.5), abs=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_the_mean_of_three_stands_until_a_blend_clearly_beats_it(seed):
    rng = np.random.default_rng(seed)
    rate = rng.uniform(5, 50, 80)
    backtest = backtest_of(rng.poisson(rate).astype(float), mean_of_three=rate, baseline=rate + rng.normal(0, 3, 80))
    assert choose_weights(backtest, backtest.candidates, 0)["mean_of_three"][0, Segment.HISTORY] == 1


def test_a_backtest_uses_only_models_from_before_each_origin(tmp_path):
    class Dated:
        def __init__(self, cutoff):
            self.cutoff = cutoff

        def candidates(self, features, horizon, wanted):
            return {name: np.full(len(features.baseline), self.cutoff) for name in wanted}

    history = history_of(tmp_path, sales=monthly(steady_shop()))
    backtest = run_backtest(collect(history, describe_items(history), 0), {4: Dated(4), 6: Dated(6)}, ["lightgbm"])
    origins = backtest.period - backtest.horizon + 1
    assert set(zip(origins, backtest.forecasts["lightgbm"], strict=True)) == {(4, 4), (5, 4), (6, 6), (7, 6)}


def test_quantiles_cover_what_they_say_on_fresh_counts():
    rng = np.random.default_rng(0)
    rate = rng.lognormal(2, 0.8, 20_000)
    spread = fit_spread(backtest_of(rng.poisson(rate).astype(float), lightgbm=rate), rate, 3, None, 0)
    fresh, segments = rng.poisson(rate), np.zeros(len(rate), int)
    for level in (0.1, 0.33, 0.5, 0.9):
        below = fresh < spread.quantile(level, rate, segments, 0)
        assert below[rate > 4].mean() == pytest.approx(level, abs=0.02)


def test_the_held_out_period_has_no_say_in_the_model_that_is_scored(tmp_path):
    units, artifacts = steady_shop(shops=3), []
    for factor in (1, 7):
        units[-1] *= factor
        trainer = trainer_of(tmp_path, sales=monthly(units), tune=2)
        artifacts.append(trainer.fit(trainer.split(trainer.read(Reader())).past))
    first, second = artifacts
    assert first.meta["tuned"]
    assert (first.meta, first.texts) == (second.meta, second.texts)
    assert all(first.arrays[name].tobytes() == array.tobytes() for name, array in second.arrays.items())


def test_the_manifest_reports_each_segment_and_the_backtests(chain_home):
    manifest = Registry(chain_home).get("forecast").manifest
    scores = {score.metric: score for score in manifest.scores}
    assert scores["RMSE, new items"].value < 0.5 * scores["RMSE, new items"].baseline_value
    backtest = manifest.model["backtest"]
    assert set(backtest["segments"]) == {"all", "history", "new_to_shop", "new_item"}
    assert set(backtest["horizons"]) == {"1", "2", "3"}
    assert set(backtest["periods"][str(month(19))]["blend"]) == {"rmse", "wape", "bias"}
    assert len(manifest.model["trees"]["launch"]["texts"]) == 5


def test_a_partial_last_month_is_no_slump(tmp_path):
    predictor = fitted(tmp_path, sales=daily(date(2023, 1, 1), date(2023, 7, 5))).predictor
    assert predictor.periods[1] == ("2023-07-01", "2023-07-31")
    assert predictor.predict(["s"], ["i"])["units"][0] == pytest.approx(30.5, abs=1)


def test_a_planned_promotion_raises_the_forecast(tmp_path):
    rng = np.random.default_rng(0)
    promoted = rng.random((13, 40)) < 0.25
    plans = pl.DataFrame(
        [
            (month(now), month(now + 1) - timedelta(1), f"i{item}", "yes")
            for now, item in np.argwhere(promoted).tolist()
        ],
        ["start_date", "end_date", "item_id", "promotion"],
        orient="row",
    )
    units = rng.poisson(np.where(promoted[:12, None], 30, 10), (12, 3, 40))
    predictor = fitted(tmp_path, sales=monthly(units), plans=plans).predictor
    forecasts = predictor.predict(["s0"] * 40, [f"i{item}" for item in range(40)])["units"]
    assert forecasts[promoted[12]].mean() == pytest.approx(30, rel=0.2)
    assert forecasts[~promoted[12]].mean() == pytest.approx(10, rel=0.2)


def test_weeks_come_from_the_same_code(tmp_path):
    predictor = fitted(tmp_path, sales=daily(date(2023, 1, 2), date(2023, 5, 3)), unit="week").predictor
    assert (predictor.periods[1], len(predictor.periods)) == (("2023-05-01", "2023-05-07"), 13)
    for horizon in (1, 13):
        assert predictor.predict(["s"], ["i"], horizon)["units"][0] == pytest.approx(7)


@pytest.mark.parametrize(
    "sales",
    [
        pytest.param(monthly(np.ones((3, 1, 1))), id="one pair"),
        pytest.param(monthly(np.full((9, 5, 12), 0.001)), id="all alike, and tiny"),
        pytest.param(monthly(steady_shop(5) * 1e9), id="huge"),
        pytest.param(monthly(np.eye(4)[:, None]), id="no item sells twice"),
        pytest.param(monthly(np.eye(4)[:, :, None]), id="no shop opens twice"),
        pytest.param(monthly(np.array([1, 0, 0, 2, 0, 3.0]).reshape(6, 1, 1)), id="silent months"),
        pytest.param(
            rows(*((month(n), "s", "i", q) for n, q in [(0, -1), (1, 1), (1, -1), (2, 2), (3, 1)])), id="returns"
        ),
    ],
)
def test_degenerate_shops_get_sound_answers(tmp_path, sales):
    trainer = trainer_of(tmp_path, sales=sales)
    history = trainer.read(Reader())
    split = trainer.split(history)
    scores = trainer.evaluate(ForecastPredictor(trainer.fit(split.past)), split)
    assert np.isfinite([(score.value, score.baseline_value) for score in scores]).all()
    predictor = ForecastPredictor(trainer.fit(history))
    shop, item = sales.row(-1)[1:3]
    for horizon in (1, 3):
        answers = predictor.predict([shop, shop, "?", "?"], [item, "?", item, "?"], horizon)
        assert (answers["lower"] >= 0).all()
        assert ((answers["lower"] <= answers["units"]) & (answers["units"] <= answers["upper"])).all()
        assert (answers["units"] <= 2 * sales["quantity"].max()).all()


@pytest.mark.parametrize("extra", ["xgboost", "neural"])
def test_an_extra_model_learns_and_reaches_callers_through_the_grid(tmp_path, extra):
    pytest.importorskip(MODULES[extra][0])
    # Sales alternate between high and low months, which no rule foresees.
    high = (np.arange(11)[:, None, None] + np.arange(40)) % 2
    units = np.random.default_rng(0).poisson(5 + 20 * high, (11, 3, 40))
    trainer = trainer_of(tmp_path, sales=monthly(units[:10]), extras=[extra])
    artifact = trainer.fit(trainer.read(Reader()))
    errors = artifact.meta["backtest"]["segments"]["all"]
    assert errors[extra]["rmse"] < 0.5 * errors["baseline"]["rmse"]
    assert artifact.meta["grid_weights"][extra][0][Segment.HISTORY] > 0
    assert extra not in artifact.meta["weights"]
    forecasts = ForecastPredictor(artifact).predict(["s0"] * 40, [f"i{item}" for item in range(40)])["units"]
    assert measure(forecasts, 5 + 20 * high[10, 0])["rmse"] < 3


def test_with_plenty_of_rows_every_served_model_joins_in(tmp_path, monkeypatch):
    monkeypatch.setattr(lessons, "FEW_ROWS", 900)
    monkeypatch.setattr(trainer_module, "first_cutoffs", lambda *_: [9])
    high = (np.arange(11)[:, None, None] + np.arange(40)) % 2
    trainer = trainer_of(tmp_path, sales=monthly(np.random.default_rng(0).poisson(5 + 20 * high[:10], (10, 3, 40))))
    artifact = trainer.fit(trainer.read(Reader()))
    errors = artifact.meta["backtest"]["segments"]["all"]
    assert max(errors["perceptrons"]["rmse"], errors["lightgbm"]["rmse"]) < 0.5 * errors["baseline"]["rmse"]
    assert artifact.meta["trees"]["lightgbm"]["direct"]
    assert artifact.meta["weights"]["perceptrons"][0][Segment.HISTORY] > 0.1

    predictor = ForecastPredictor(artifact)
    model, shop = predictor.model, np.array([1])
    for item, in_grid in enumerate(predictor.forecast(shop.repeat(40), np.arange(40), 1)["units"]):
        assert model.forecast(predictor.traits, np.array([item]), shop, 1)["units"] == in_grid
    features = build_features(model.snapshot, predictor.traits, np.array([item]), shop, 1)
    start, effects = model.ensemble.effects(features, 1, model.weights)
    assert start + effects.sum() == pytest.approx(in_grid, rel=1e-4)


def test_a_model_with_other_features_is_refused(tmp_path):
    trainer = trainer_of(tmp_path, sales=monthly(np.ones((3, 1, 1))))
    artifact = trainer.fit(trainer.read(Reader()))
    artifact.meta["features"].reverse()
    with pytest.raises(ArtifactError, match="other features"):
        ForecastPredictor(artifact)


def test_work_kept_from_the_first_fit_changes_no_example(tmp_path):
    history = history_of(tmp_path, **chain())
    past = history.before(history.periods - 1)
    earlier = describe_items(past)
    traits = describe_items(history, earlier[past.launches < past.periods])
    assert traits.tobytes() == describe_items(history).tobytes()
    for kept, fresh in zip(
        collect(history, traits, 0, collect(past, earlier, 0)), collect(history, traits, 0), strict=True
    ):
        np.testing.assert_array_equal(kept.features.matrix, fresh.features.matrix)
