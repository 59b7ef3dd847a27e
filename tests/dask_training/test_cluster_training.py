import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from endcap_cli.families import prices
from endcap_cli.main import endcap
from endcap_services.predictors.catalog import key_of
from endcap_services.predictors.forecast.predictor import ForecastPredictor
from endcap_services.registry.registry import Registry
from endcap_training.bundles.trainer import BundleTrainer
from endcap_training.data.reader import Reader
from endcap_training.data.synthetic.orders import orders
from endcap_training.data.synthetic.reviews import reviews
from endcap_training.forecast import packing
from endcap_training.forecast.examples import collect, describe_items
from endcap_training.visits.trainer import VisitTrainer
from endcap_training.workers import map_jobs, using_cluster
from tests.dask_training.clusters import wide_sales
from tests.forecast.shops import history_of, trainer_of

pytestmark = pytest.mark.slow


def contents(artifact):
    return {name: array.tobytes() for name, array in artifact.arrays.items()}, artifact.texts, artifact.meta


def test_jobs_reach_every_worker_and_come_back_in_order(address):
    def work(job):
        from distributed import get_worker

        time.sleep(0.2 * (job % 3 == 0))
        return job, get_worker().address

    drawn = []
    with using_cluster(address):
        results = map_jobs(work, (drawn.append(job) or job for job in range(20)))
        first = next(results)
        assert len(drawn) < 20
        jobs, places = zip(first, *results, strict=True)
    assert jobs == tuple(range(20))
    assert len(set(places)) == 2


def bundle_trainer(folder):
    orders(baskets=150).write_parquet(folder / "orders.parquet")
    return BundleTrainer(transactions=folder / "orders.parquet", trials=0)


def visit_trainer(folder):
    reviews(users=60, businesses=40, neighbourhoods=2).write_parquet(folder / "reviews.parquet")
    return VisitTrainer(reviews=folder / "reviews.parquet")


def small_forecast_trainer(folder):
    return trainer_of(folder, sales=wide_sales(5, 40, 8, 300), tune=2)


@pytest.mark.parametrize("make", [bundle_trainer, prices.demo_trainer, visit_trainer, small_forecast_trainer])
def test_a_cluster_gives_the_local_model(tmp_path, address, make):
    trainer = make(tmp_path)
    data = trainer.read(Reader())
    with using_cluster(address):
        remote = replace(trainer).fit(data)
    assert contents(remote) == contents(trainer.fit(data))


def test_trees_that_workers_grow_together_are_as_good_as_local_ones(tmp_path, address, monkeypatch):
    monkeypatch.setattr(packing, "GRID_PAIRS", 1000)
    trainer = trainer_of(tmp_path, sales=wide_sales(30, 400, 5, 20_000))
    split = trainer.split(trainer.read(Reader()))
    with using_cluster(address):
        remote = replace(trainer).fit(split.past)
    assert "[num_machines: 2]" in remote.texts["lightgbm_0"]
    assert "127.0.0.1" not in remote.texts["lightgbm_0"]
    ours, local = (trainer.evaluate(ForecastPredictor(one), split)[0] for one in (remote, trainer.fit(split.past)))
    assert ours.value == pytest.approx(local.value, rel=0.01)
    assert ours.value < ours.baseline_value


def test_a_grid_larger_than_a_workers_memory_trains(tmp_path, address, shared_cluster, monkeypatch):
    monkeypatch.setattr(packing, "GRID_PAIRS", 20_000)
    trainer = trainer_of(tmp_path, sales=wide_sales(3000, 5000, 3, 100_000))
    history, before = trainer.read(Reader()), set(shared_cluster.scheduler.workers)
    with using_cluster(address):
        artifact = trainer.fit(history)
    items, shops = history.on_sale(2)
    assert len(items) * len(shops) * len(artifact.meta["features"]) * 4 > 10 * 700e6
    assert set(shared_cluster.scheduler.workers) == before
    sold = np.bincount(history.pair_items)
    busy, slow = ForecastPredictor(artifact).forecast(np.zeros(2, int), np.array([sold.argmax(), sold.argmin()]), 1)
    assert busy["units"] > 10 * slow["units"]


def test_examples_of_one_partition_are_the_local_ones(tmp_path, address):
    history = history_of(tmp_path, sales=wide_sales(100, 500, 3, 5000))
    traits = describe_items(history)
    with using_cluster(address):
        remote = collect(history, traits, 0)
    for ours, local in zip(remote, collect(history, traits, 0), strict=True):
        np.testing.assert_array_equal(ours.features.matrix, local.features.matrix)
        np.testing.assert_array_equal(ours.weight, local.weight)


def test_a_worker_reads_the_live_catalogues_keys_as_this_process_wrote_them(address):
    with using_cluster(address):
        assert list(map_jobs(lambda text: key_of("parent_id", text), ["teapot"])) == [key_of("parent_id", "teapot")]


def test_evaluation_scores_the_same_folds_on_a_cluster(tmp_path, address):
    file = str(bundle_trainer(tmp_path).transactions)
    command = ["evaluate", "--transactions", file, "--method", "cosine", "--split", "kfold", "--trials", "0", "--json"]
    remote, local = (CliRunner().invoke(endcap, command + options).stdout for options in (["--dask", address], []))
    assert "cosine" in remote
    assert remote == local


def test_the_commands_train_and_predict_on_a_cluster(tmp_path, address):
    def run(*arguments):
        result = CliRunner().invoke(endcap, [*map(str, arguments), "--home", tmp_path], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def answers(*options):
        run("predict", "bundles", "--input", tmp_path / "carts.csv", "--output", tmp_path / "out.csv", *options)
        return hash((tmp_path / "out.csv").read_text())

    lines = orders(baskets=600)
    lines.write_csv(tmp_path / "orders.csv")
    options = "--method", "linear", "--trials", 3, "--dask", address
    assert "Using 2 Dask workers" in run("train", "bundles", "--transactions", tmp_path / "orders.csv", *options)
    known = lines.drop_nulls("customer_id").sample(2500, with_replacement=True, seed=0)
    known.select(cart_id=pl.int_range(pl.len()), item_id="item_id", customer_id="customer_id").write_csv(
        tmp_path / "carts.csv"
    )
    remembered = answers()
    Registry(tmp_path).erasures.add(str(known["customer_id"][0]))
    assert answers("--dask", address) == answers() != remembered
