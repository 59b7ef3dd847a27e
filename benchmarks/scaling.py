"""CPU time and peak memory on real data, and on ten times as much.

python benchmarks/scaling.py DATA [check|train] [bundles|prices|visits]...     # DATA is the folder of public data sets

The larger files are synthetic: ten altered copies of the real one. `check` only reads and cleans a file.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from endcap_services.registry import stay_embedded

TIMES = 10
#: The share of a copy's rows that are altered, so that it brings new pairs and not just the old ones again.
ALTERED = 0.1
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


def more_orders(lines: pl.DataFrame, copy: int, rng: np.random.Generator) -> pl.DataFrame:
    """Other customers' orders, from the same range in the same year. Altered lines take a product sold that day."""
    day = pl.col("InvoiceDate").str.head(10)
    product = pl.struct("StockCode", "Description", "UnitPrice")
    altered = pl.Series(rng.random(len(lines)) < ALTERED)
    return lines.with_columns(
        pl.when(altered).then(product.shuffle(copy).over(day)).otherwise(product).struct.unnest(),
        InvoiceNo=pl.col("InvoiceNo") + str(copy),
        CustomerID=str(copy) + pl.col("CustomerID"),
    )


def more_visits(visits: pl.DataFrame, copy: int, rng: np.random.Generator) -> pl.DataFrame:
    """Another region's users and businesses. Altered visits are to a business of any region."""
    region = np.where(rng.random(len(visits)) < ALTERED, rng.integers(TIMES, size=len(visits)), copy)
    return visits.with_columns(
        userID=pl.col("userID") + f"r{copy}", businessID=pl.format("{}r{}", "businessID", pl.Series(region))
    )


Grow = Callable[[pl.DataFrame, int, np.random.Generator], pl.DataFrame]
FAMILIES: dict[str, tuple[str, str, Grow]] = {
    "bundles": ("--transactions", "online_retail/online_retail.csv.gz", more_orders),
    "prices": ("--transactions", "online_retail/online_retail.csv.gz", more_orders),
    "visits": ("--reviews", "google_local/train.csv.gz", more_visits),
}


def cost_of(*arguments: object) -> tuple[float, float]:
    """An `endcap` command's CPU seconds and peak gigabytes."""
    command = [sys.executable, "-m", "endcap_cli", *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | ONE_THREAD, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def write_files(data: Path, family: str, usual: Path, large: Path) -> None:
    _, name, grow = FAMILIES[family]
    rows, rng = pl.read_csv(data / name, infer_schema=False), np.random.default_rng(0)
    rows.write_csv(usual)
    with large.open("wb") as file:
        for copy in range(TIMES):
            grow(rows, copy, rng).write_csv(file, include_header=copy == 0)


def measure(data: Path, stage: str, family: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "usual.csv"), Path(folder, "large.csv")
        # A child's peak memory starts from its parent's, so the tables are made in a process of their own.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_files, data, family, *files).result()
        costs = [
            cost_of("check", file, "--for", family)
            if stage == "check"
            else cost_of("train", family, FAMILIES[family][0], file, "--home", file.with_suffix(""))
            for file in files
        ]
    (seconds, memory), (more_seconds, more_memory) = costs
    return (
        f"{stage} {family}: {seconds:.1f} → {more_seconds:.1f} CPU-s (×{more_seconds / seconds:.1f}), "
        f"{memory:.2f} → {more_memory:.2f} GB (×{more_memory / memory:.1f})"
    )


if __name__ == "__main__":
    stay_embedded()
    stages = [word for word in ("check", "train") if word in sys.argv[2:]] or ["check", "train"]
    for stage in stages:
        for family in [word for word in FAMILIES if word in sys.argv[2:]] or FAMILIES:
            print(measure(Path(sys.argv[1]), stage, family), flush=True)
