"""The cost of training on 1C with some multiple of its shops, and of each kind of answer from that model.

    ENDCAP_TEST_DATA=FOLDER python benchmarks/forecast_speed.py [TIMES_THE_SHOPS]

Further shops are synthetic: copies of the real ones, with noise added to their sales.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from forecast_accuracy import FOLDER, TABLES

from endcap.v1 import forecast_pb2 as pb
from endcap_services.registry import stay_embedded
from endcap_services.registry.registry import Registry


def write_sales(path: Path, times: int) -> None:
    real, rng = pl.read_parquet(FOLDER / "sales_monthly.parquet"), np.random.default_rng(0)
    units = real["item_cnt_day"].clip(1).to_numpy()
    copies = (
        real.with_columns(pl.col("shop_id") + 100 * copy, item_cnt_day=1.0 + rng.poisson(units - 1))
        for copy in range(1, times)
    )
    pl.concat([real, *copies]).write_parquet(path)


def run(label: str, home: Path, *arguments: object) -> None:
    start, command = time.monotonic(), [sys.executable, "-m", "endcap_cli", *map(str, arguments)]
    child = subprocess.Popen(command, env=os.environ | {"ENDCAP_HOME": str(home)}, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.monotonic() - start
    print(f"{label}: {cpu:.1f} CPU-s, {wall:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB", flush=True)


def clock(label: str, handler: Callable[[Any], Any], requests: Sequence[Any]) -> None:
    start = time.process_time()
    forecasts = 0
    for request in requests:
        reply = handler(request)
        for part in [reply] if hasattr(reply, "model_version") else reply:
            forecasts += len(getattr(part, "forecasts", [part]))
            part.SerializeToString()
    spent = time.process_time() - start
    print(f"{label}: {1e6 * spent / len(requests):,.0f} µs a call, {forecasts / spent:,.0f} answers/s")


def time_answers(home: Path) -> None:
    registry, rng, start = Registry(home), random.Random(0), time.process_time()
    api: Any = registry.load(registry.get("forecast"))
    print(f"verify, load and warm: {time.process_time() - start:.2f} CPU-s")

    def samples(method: str, count: int, **changes: Any) -> list[Any]:
        requests = [api.sample_request(method, rng) for _ in range(count)]
        for request in requests:
            request.MergeFrom(type(request)(**changes))
        return requests

    predictor = api.predictor
    rows = [(predictor.shops.row(r.shop_id), predictor.items.row(r.item_id)) for r in samples("GetForecast", 20_000)]
    start = time.process_time()
    for shop, item in rows:
        predictor.forecast_one(shop, item, 1)
    print(f"look-up in the grid: {1e6 * (time.process_time() - start) / len(rows):.1f} µs")
    clock("GetForecast", api.get_forecast, samples("GetForecast", 20_000))
    clock("  with quantiles", api.get_forecast, samples("GetForecast", 1000, quantile_levels=[0.5, 0.95]))
    clock("  with drivers", api.get_forecast, samples("GetForecast", 100, with_drivers=True))
    clock("  in a closed shop", api.get_forecast, samples("GetForecast", 300, shop_id="0"))
    batches = samples("BatchGetForecasts", 50)
    clock("BatchGetForecasts", api.batch_get_forecasts, batches)
    closed = [pb.ShopItem(shop_id="0", item_id=pair.item_id) for pair in batches[0].pairs]
    clock("  in a closed shop", api.batch_get_forecasts, [pb.BatchGetForecastsRequest(pairs=closed)] * 10)
    clock("StreamForecasts", api.stream_forecasts, samples("StreamForecasts", 10))
    clock("GetForecastTotal", api.get_forecast_total, samples("GetForecastTotal", 100))
    clock("GetLaunchForecast", api.get_launch_forecast, samples("GetLaunchForecast", 200))


def main(times: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_sales(folder / "sales.parquet", times)
        tables = [word for option, name in TABLES.items() for word in (f"--{option}", FOLDER / name)]
        run("train", folder, "train", "forecast", "--sales", folder / "sales.parquet", "--clip", 20, *tables)
        run("predict", folder, "predict", "forecast", "--input", FOLDER / "test.csv.gz", "--output", folder / "out.csv")
        print(f"model: {sum(file.stat().st_size for file in folder.glob('bentoml/models/**/*')) / 2**20:.0f} MB")
        time_answers(folder)


if __name__ == "__main__":
    stay_embedded()
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
