"""Time to start, and memory."""

import subprocess
import time
from statistics import median

import httpx

from benchmarks.serving import servers
from benchmarks.serving.bench import Bench, print_table
from tests.support.processes import endcap_command, eventually


def resources(bench: Bench) -> None:
    def seconds_to_ready() -> float:
        start = time.perf_counter()
        with servers.endcap(bench.home, core=None):
            return time.perf_counter() - start

    def seconds_to_help() -> float:
        start = time.perf_counter()
        subprocess.run(endcap_command("--help"), check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    def megabytes(workers: int) -> float:
        """After every method has been called on every worker."""
        with servers.endcap(bench.home, workers=workers, core=None) as server:
            eventually(
                lambda: f"endcap_workers {workers}" in httpx.get(f"http://{server.http}/metrics", trust_env=False).text
            )
            for name in bench.methods:
                bench.load(server, name, bench.requests(name, "distinct", 100)).run(0.15, connections=16)
            return sum(p.memory_full_info().pss for p in (server.process, *server.process.children())) / 2**20

    one, three = megabytes(1), megabytes(3)
    rows = [
        ["`endcap --help`, seconds", median(seconds_to_help() for _ in range(5))],
        ["Ready with four models, seconds", median(seconds_to_ready() for _ in range(3))],
        ["A server of one worker, MB", one],
        ["Each further worker, MB", (three - one) / 2],
    ]
    print_table(["Measure", "Figure"], rows)
