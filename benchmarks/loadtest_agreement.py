"""Sets the load tester beside h2load, on a gRPC server that does nothing. It needs two cores and `h2load`.

    python benchmarks/loadtest_agreement.py

The server has one core, and each generator in turn the other. Figures are medians over alternating rounds. With many
calls in flight the two should agree, and it exits with 1 if their rates or mean latencies differ by more than a tenth
and the load tester has not said that it is the limit. With one in flight, the difference is what it adds to a latency.
"""

import argparse
import importlib
import importlib.util
import multiprocessing
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np

from endcap_cli.loadtest.engine import ClosedLoop, Target, run
from endcap_cli.terminal import print_table

PATH, REQUEST, REPLY = "/empty.Service/Call", b"\n\x0522423", bytes(300)
IN_FLIGHT, CONNECTIONS, WARM_UP, TOLERANCE = 32, 4, 0.5, 0.1
#: Each header costs the server some work, so h2load sends those that the load tester does.
HEADERS = ["content-type: application/grpc", "te: trailers", "grpc-accept-encoding: identity", "grpc-timeout: 10000m"]


class Figures(NamedTuple):
    calls_per_second: float
    mean_ms: float
    p50_ms: float
    p99_ms: float
    cpu_microseconds: float
    #: 1 if the generator said that it was the limit.
    limited: float = 0


def serve(library: str, core: int, pipe: Connection) -> None:
    os.sched_setaffinity(0, {core})
    server = importlib.import_module(library).server(ThreadPoolExecutor(4))
    methods = {"Call": grpc.unary_unary_rpc_method_handler(lambda _request, _context: REPLY)}
    server.add_registered_method_handlers("empty.Service", methods)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    pipe.send(port)
    pipe.poll(None)
    server.stop(0)


@contextmanager
def empty_server(library: str, core: int) -> Iterator[str]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(library, core, theirs))
    with theirs:
        process.start()
    with ours:
        yield f"127.0.0.1:{ours.recv()}"
    process.join()


def by_endcap(address: str, in_flight: int, seconds: float) -> Figures:
    before = time.process_time()
    result = run(
        Target(address),
        PATH,
        [REQUEST],
        ClosedLoop(in_flight),
        seconds=seconds,
        warm_up=WARM_UP,
        connections=CONNECTIONS,
    )
    cpu = (time.process_time() - before) / result.sent * 1e6
    assert not result.errors, result.error_messages
    latency, mean = result.latency.percentiles_ms([50, 99]), result.latency.mean_ms() or 0
    return Figures(result.calls_per_second, mean, latency[50], latency[99], cpu, bool(result.generator_limit))


def by_h2load(address: str, in_flight: int, seconds: float) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        body, log = Path(folder, "body"), Path(folder, "log")
        body.write_bytes(b"\0" + len(REQUEST).to_bytes(4) + REQUEST)
        command = ["h2load", f"http://{address}{PATH}", f"--data={body}", f"--log-file={log}"]
        connections = min(CONNECTIONS, in_flight)
        command += [f"--clients={connections}", f"--max-concurrent-streams={in_flight // connections}"]
        command += [f"--duration={seconds * 1000:.0f}ms", f"--warm-up-time={WARM_UP * 1000:.0f}ms"]
        command += [f"--header={header}" for header in HEADERS]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        latencies = np.loadtxt(log, usecols=2) / 1000
    found = re.search(r"([\d.]+) req/s.* 0 failed", output, re.DOTALL)
    assert found, output
    rate, (p50, p99) = float(found[1]), np.percentile(latencies, [50, 99])
    return Figures(rate, latencies.mean(), p50, p99, cpu / (rate * (seconds + WARM_UP)) * 1e6)


def compare(address: str, in_flight: int, seconds: float, rounds: int) -> tuple[Figures, Figures]:
    """h2load's medians, and the load tester's."""
    pairs = [(by_h2load(address, in_flight, seconds), by_endcap(address, in_flight, seconds)) for _ in range(rounds)]
    theirs, ours = (Figures(*map(statistics.median, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
    return theirs, ours


def row(library: str, in_flight: int, generator: str, figures: Figures) -> list[str]:
    latencies = [f"{value:.2f}" for value in (figures.mean_ms, figures.p50_ms, figures.p99_ms)]
    cost = f"{figures.cpu_microseconds:.0f}" + (", the limit" if figures.limited else "")
    return [library, str(in_flight), generator, f"{figures.calls_per_second:,.0f}", *latencies, cost]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2 or not shutil.which("h2load"):
        sys.exit("This needs two cores, and h2load, which Debian has in nghttp2-client.")
    os.sched_setaffinity(0, {cores[0]})

    rows, agreed = [], True
    for library in filter(importlib.util.find_spec, ["grpc", "pygrpc_native"]):
        with empty_server(library, cores[-1]) as address:
            pairs = {load: compare(address, load, arguments.seconds, arguments.rounds) for load in (IN_FLIGHT, 1)}
        for load, pair in pairs.items():
            rows += [row(library, load, name, side) for name, side in zip(("h2load", "endcap"), pair, strict=True)]
        theirs, ours = pairs[IN_FLIGHT]
        ratios = ours.calls_per_second / theirs.calls_per_second, ours.mean_ms / theirs.mean_ms
        print(f"{library}: {ratios[0]:.3f} of h2load's rate, and {ratios[1]:.3f} of its mean latency", flush=True)
        agreed &= bool(ours.limited) or all(abs(ratio - 1) <= TOLERANCE for ratio in ratios)
    print_table(["Server", "In flight", "Generator", "Calls/s", "Mean ms", "p50 ms", "p99 ms", "CPU µs a call"], rows)
    sys.exit(not agreed)


if __name__ == "__main__":
    main()
