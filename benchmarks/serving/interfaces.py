"""Every model method, uncached and one call at a time, through gRPC, HTTP and the Python client."""

import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.serving.bench import Bench, print_table
from endcap.client import Client
from endcap_cli.loadtest.engine import ClosedLoop

SECONDS = 0.4


def interfaces(bench: Bench) -> None:
    server = bench.endcap("--cache-mb", 0)
    client = bench.enter_context(Client(server.grpc, timeout=60))

    def rows() -> Iterator[list[object]]:
        for name, (family, method) in bench.methods.items():
            for size in (10, 1000) if method.is_batch else (0,):
                requests = bench.requests(name, "distinct", 3 if size > 10 else 200, size)
                row: list[object] = [name, size or ""]
                for protocol in ("grpc", "http") if method.is_unary else ("grpc",):
                    load = replace(bench.load(server, name, requests, protocol), mode=ClosedLoop(1))
                    result, _ = load.run(SECONDS)
                    row.append(str(result.error_messages) if result.errors else result.latency.percentile_ms(50))
                call, times = getattr(getattr(client, family), name), []
                while sum(times) < SECONDS:
                    request, start = (
                        method.request_type.FromString(requests[len(times) % len(requests)]),
                        time.perf_counter(),
                    )
                    list(call(request)) if method.streams else call(request)
                    times.append(time.perf_counter() - start)
                yield [*row, *[""] * method.streams, sorted(times)[len(times) // 2] * 1000]

    print_table(["Median, ms", "Batch", "gRPC", "HTTP", "Python client"], rows())
