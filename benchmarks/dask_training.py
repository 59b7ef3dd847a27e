"""Forecast training on two Dask workers, on loopback: its error on 1C, and a grid far larger than a worker's memory.

    ENDCAP_TEST_DATA=FOLDER python -m benchmarks.dask_training 1c [--local HOME]
    python -m benchmarks.dask_training wide [--shops N] [--items N] [--months N] [--lines N] [--memory 1GB] [--grid N]
    python -m benchmarks.dask_training units --local HOME

It fails if the RMSE on 1C is over 1% from the local one, or if a worker dies or the wide grid would fit in one.
`units` needs no cluster, and gives the unit costs in docs/sizing.md.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

from endcap_services.predictors.manifest import Manifest
from endcap_services.registry import stay_embedded
from endcap_services.registry.registry import Registry
from endcap_training.data.reader import Reader
from endcap_training.forecast import packing
from endcap_training.forecast.examples import collect, describe_items
from endcap_training.forecast.history import History
from endcap_training.forecast.summary import add_pairs, summarise_chain
from endcap_training.forecast.trainer import ForecastTrainer
from tests.dask_training.clusters import local_cluster, wide_sales

FILES_OF_1C = {
    "sales": "sales_monthly.parquet",
    "items": "items.csv.gz",
    "shops": "shops.csv.gz",
    "categories": "item_categories.csv.gz",
}


def manifest_in(home: Path) -> Manifest:
    return Registry(home).get("forecast").manifest


def train(home: Path, *arguments: object) -> Manifest:
    script = (
        f"import endcap_cli.main, {packing.__name__} as p; p.GRID_PAIRS = {packing.GRID_PAIRS}; endcap_cli.main.main()"
    )
    start, command = time.monotonic(), [sys.executable, "-c", script, "train", "forecast", "--home", home]
    _, status, usage = os.wait4(subprocess.Popen([*command, *map(str, arguments)], stdout=sys.stderr).pid, 0)
    if status:
        raise SystemExit("training failed")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - start
    print(f"command: {cpu:.0f} CPU-s, {usage.ru_maxrss / 2**20:.2f} GB, {wall:.0f} s by the clock")
    return manifest_in(home)


def train_on_cluster(home: Path, memory: str, *arguments: object) -> tuple[Manifest, int]:
    """Also gives a worker's memory limit, in bytes."""
    from distributed import Client

    def usage() -> str:
        own = resource.getrusage(resource.RUSAGE_SELF)
        # ru_maxrss would count the memory of the process that started this one.
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        return f"{own.ru_utime + own.ru_stime:.0f} CPU-s, {peak / 2**20:.2f} GB"

    with local_cluster(memory_limit=memory) as cluster, Client(cluster) as client:
        workers = dict(cluster.scheduler.workers)
        manifest = train(home, *arguments, "--dask", cluster.scheduler_address)
        print(f"scheduler, with this script: {usage()}")
        for used in client.run(usage).values():
            print(f"worker: {used}")
        if workers.keys() != cluster.scheduler.workers.keys():
            raise SystemExit("a worker was restarted")
    return manifest, max(worker.memory_limit for worker in workers.values())


def on_1c(folder: Path, local_home: Path | None) -> None:
    data = Path(os.environ["ENDCAP_TEST_DATA"]) / "1c"
    arguments = ["--clip", 20, *(word for option, name in FILES_OF_1C.items() for word in (f"--{option}", data / name))]
    local = manifest_in(local_home) if local_home else train(folder / "local", *arguments)
    remote, _ = train_on_cluster(folder / "dask", "2GB", *arguments)
    for ours, theirs in zip(remote.scores, local.scores, strict=True):
        print(f"{ours.metric}: {ours.value:.4f} on Dask, {theirs.value:.4f} locally")
    if abs(remote.scores[0].value / local.scores[0].value - 1) > 0.01:
        raise SystemExit("the RMSE is more than 1% from the local one")


def on_wide_grid(folder: Path, options: argparse.Namespace) -> None:
    sales = wide_sales(options.shops, options.items, options.months, options.lines)
    sales.write_parquet(folder / "sales.parquet")
    shops, items, sold = (
        sales["shop_id"].n_unique(),
        sales["item_id"].n_unique(),
        sales.n_unique(["shop_id", "item_id"]),
    )
    print(f"{shops:,} shops × {items:,} items, of which {sold:,} pairs have sold, in {len(sales):,} monthly totals")
    del sales
    manifest, limit = train_on_cluster(folder / "dask", options.memory, "--sales", folder / "sales.parquet")
    score, size = manifest.scores[0], 4 * shops * items * len(manifest.model["features"])
    print(f"RMSE {score.value:.4f}, against {score.baseline_value:.4f} for the {score.baseline}")
    print(f"one month's features: {size / 1e9:.0f} GB, or {size / limit:.0f} times a worker's limit")
    files = {file.name: file.stat().st_size for file in folder.glob("dask/bentoml/models/*/*/*")}
    largest = ", ".join(f"{name} {files[name] / 1e6:.0f}" for name in sorted(files, key=files.__getitem__)[-8:])
    print(f"model: {sum(files.values()) / 1e6:.0f} MB ({largest})")
    if size <= limit:
        raise SystemExit("this grid fits in a worker")


def cost(label: str, count: int, call: Callable[[], object]) -> None:
    """The memory is NumPy's, at its peak, in a second run."""
    start = time.process_time()
    call()
    spent = time.process_time() - start
    tracemalloc.start()
    call()
    print(f"{label}: {1e6 * spent / count:.3f} µs, {tracemalloc.get_traced_memory()[1] / count:.0f} bytes")
    tracemalloc.stop()


def unit_costs(folder: Path, home: Path) -> None:
    def history_of(*size: int) -> History:
        wide_sales(*size).write_parquet(folder / "sales.parquet")
        return ForecastTrainer(sales=folder / "sales.parquet").read(Reader())

    thin = history_of(2000, 5000, 3, 100_000).before(2)
    traits, (items, shops) = describe_items(thin), thin.on_sale(1)
    cost("sampling, a row of the grid", len(items) * len(shops), lambda: collect(thin, traits, 0))

    full = history_of(200, 2000, 24, 200_000)
    traits, cells = describe_items(full), len(full.cells["pair"])
    chain = summarise_chain(full, traits)
    print(f"history, a total: {sum(column.nbytes for column in full.cells.values()) / cells:.0f} bytes")
    cost("the chain's tables, a total", cells, lambda: summarise_chain(full, traits))
    cost("the pairs' tables, a total", cells, lambda: add_pairs(chain, full))

    registry = Registry(home)
    predictor = registry.load(registry.get("forecast")).predictor
    shops, items = predictor.assortment(None, None)
    pairs = items[::5].repeat(len(shops)), np.tile(shops, len(items[::5]))
    for horizon in (1, 2):
        start = time.process_time()
        predictor.model.forecast(predictor.traits, *pairs, horizon)
        print(f"a forecast at horizon {horizon}: {1e6 * (time.process_time() - start) / len(pairs[0]):.1f} µs")
    tables = predictor.model.snapshot.tables
    print(f"model, a pair that has sold: {tables['pairs'].itemsize + tables['pairs_keys'].itemsize} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["1c", "wide", "units"])
    parser.add_argument("--local", type=Path, help="a home that has the local model of 1C already")
    for name, default in {"shops": 5000, "items": 100_000, "months": 3, "lines": 1_000_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--memory", default="1GB", help="each worker's limit")
    parser.add_argument("--grid", type=int, default=packing.GRID_PAIRS, help="the most pairs to precompute")
    options = parser.parse_args()
    packing.GRID_PAIRS = options.grid
    with tempfile.TemporaryDirectory() as scratch:
        if options.data == "1c":
            on_1c(Path(scratch), options.local)
        elif options.data == "wide":
            on_wide_grid(Path(scratch), options)
        else:
            unit_costs(Path(scratch), options.local)


if __name__ == "__main__":
    stay_embedded()
    main()
