"""Offers three times what a worker can do, and counts the replies that arrive within their deadline."""

import math
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.serving.bench import Bench, print_table, side_by_side
from endcap_cli.loadtest.engine import FixedRate

DEADLINE_SECONDS = 1.0
#: Method, batch size, and whether the in-process cache answers.
CASES = (
    ("CompleteCart", 0, False),
    ("BatchPredictVisits", 100, False),
    ("PredictVisit", 0, False),
    ("GetBundle", 0, True),
)


def overload(bench: Bench) -> None:
    def rows() -> Iterator[list[object]]:
        for engine in ("grpcio", "native"):
            servers = {is_hot: bench.endcap("--engine", engine, "--cache-mb", 64 * is_hot) for is_hot in (False, True)}
            for name, size, is_hot in CASES:
                load = bench.load(servers[is_hot], name, bench.requests(name, "distinct", 500, size))
                peak = side_by_side({name: load}, rounds=1)[name].rate
                flood = replace(load, mode=FixedRate(3 * peak, max_in_flight=60_000))
                result, _ = flood.run(3, warm_up=2, timeout=DEADLINE_SECONDS, connections=16)
                errors = ", ".join(f"{count / result.calls:.0%} {code}" for code, count in result.errors.most_common())
                # Where the generator had to hold calls back, a reply may be in time for its call and late for its user.
                useful = result.calls_per_second if "NOT_SENT" not in result.errors else math.nan
                yield [engine, name + ", hot" * is_hot, peak, useful, useful / peak, errors, result.generator_limit]

    print_table(["Engine", "Method", "Peak calls/s", "Useful at 3×", "÷ Peak", "The other calls", "Note"], rows())
