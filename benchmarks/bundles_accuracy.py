"""Compares every bundle method, on months of Online Retail and on synthetic shops of other shapes.

    ENDCAP_TEST_DATA=FOLDER python benchmarks/bundles_accuracy.py [--methods auto,ease] [--trials N] [SHOP ...]

A SHOP is a month of 2011, such as 2011-10, or one of the synthetic shops: cafe, grocery, warehouse.
"""

import argparse
import os
import resource
import tempfile
import time
from datetime import datetime
from functools import partial
from pathlib import Path

import polars as pl

from endcap_training.bundles.comparison import compare
from endcap_training.bundles.options import SINGLE_METHODS, TRIALS
from endcap_training.bundles.splits import Fold, split_latest
from endcap_training.bundles.trainer import BundleTrainer
from endcap_training.data.reader import Reader
from endcap_training.data.synthetic.orders import cafe_orders, grocery_orders

SYNTHETIC = {
    "cafe": cafe_orders,
    "grocery": grocery_orders,
    "warehouse": partial(grocery_orders, products=100_000, baskets=160_000, customers=16_000),
}
MEASURES = {"bundle": "precision", "cart": "hit_rate", "personal cart": "hit_rate"}


def benchmark(shop: str, methods: list[str], trials: int, folder: Path) -> None:
    if shop in SYNTHETIC:
        path = folder / f"{shop}.parquet"
        SYNTHETIC[shop]().write_parquet(path)
    else:
        path = Path(os.environ["ENDCAP_TEST_DATA"], "online_retail/online_retail.csv.gz")
    trainer = BundleTrainer(transactions=path, trials=trials)
    sales = trainer.read(Reader())
    if shop in SYNTHETIC:
        past, test = split_latest(sales.lines)
    else:
        past = sales.lines.filter(pl.col("time") < datetime.strptime(shop, "%Y-%m"))
        test = sales.lines.filter(pl.col("time").dt.strftime("%Y-%m") == shop)
    print(f"\n{shop}: {len(past):,} lines of {past['item'].n_unique():,} products; {len(test):,} lines held out")
    print(
        "| Method | Precision@5 | Cart hit@10 | With the customer | CPU s | Peak GB so far |\n|---|---|---|---|---|---|"
    )
    for method in methods:
        start = time.process_time()
        results = compare(trainer, sales, [Fold(past, {"test": test})], [method])
        found = {row.task: row.measures[MEASURES[row.task]] for row in results if row.method == method}
        cells = [f"{e.value:.4f} ± {e.high - e.value:.3f}" if (e := found.get(task)) else "" for task in MEASURES]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"| {method} | {' | '.join(cells)} | {time.process_time() - start:.0f} | {peak:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shops", nargs="*", default=["2011-06", "2011-07", "cafe", "grocery"])
    parser.add_argument("--methods", default=",".join(["auto", *SINGLE_METHODS]))
    parser.add_argument("--trials", type=int, default=TRIALS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.shops:
            benchmark(name, arguments.methods.split(","), arguments.trials, Path(scratch))
