"""Times the bundle predictor alone, in CPU microseconds a call.

python benchmarks/bundles_speed.py HOME     # An ENDCAP_HOME with a bundles model
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from endcap_services.predictors.bundles import BundlePredictor
from endcap_services.predictors.ids import UNKNOWN
from endcap_services.registry.registry import Registry

CALLS = 1000


def benchmark(predictor: BundlePredictor) -> None:
    rng = np.random.default_rng(0)
    rows, shares = predictor.best_sellers.rows, predictor.best_sellers.scores.astype(float)
    carts = rng.choice(rows, (CALLS, 50), p=shares / shares.sum()).tolist()
    customers = rng.integers(len(predictor.customers), size=CALLS) if len(predictor.customers) else [UNKNOWN] * CALLS
    calls: dict[str, Callable[[list[int], int], object]] = {
        "bundle": lambda cart, _: predictor.bundle(cart[0]),
        "similar": lambda cart, _: predictor.similar(cart[0]),
        "cart of 5, guest": lambda cart, _: predictor.complete_cart(cart[:5]),
        "cart of 50, guest": lambda cart, _: predictor.complete_cart(cart),
        "cart of 5, customer": lambda cart, customer: predictor.complete_cart(cart[:5], customer),
        "cart of 50, customer": lambda cart, customer: predictor.complete_cart(cart, customer),
        "next items, customer": lambda cart, customer: predictor.next_items(cart[:5], customer),
    }
    for name, call in calls.items():
        start = time.process_time()
        for cart, customer in zip(carts, customers, strict=True):
            call(cart, customer)
        print(f"{name:22} {(time.process_time() - start) / CALLS * 1e6:6.0f} µs")


if __name__ == "__main__":
    registry = Registry(Path(sys.argv[1]))
    benchmark(registry.load(registry.get("bundles")).predictor)
