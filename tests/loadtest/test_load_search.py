import functools
import math
import threading
import time

import pytest

from endcap_cli.loadtest.engine import ClosedLoop, Result, run, search
from endcap_cli.loadtest.engine.result import Interval
from tests.loadtest.planted import PATH, grpc_server


def queue_of(capacity, closed_loop_rate, *, sheds=False, seconds=10):
    """What a load on a server of that capacity would measure, by arithmetic."""

    def measure(mode):
        rate = closed_loop_rate if isinstance(mode, ClosedLoop) else mode.rate
        served, excess = min(rate, capacity), max(0, rate - capacity)
        result = Result(seconds, [Interval(replies=int(served * seconds))], seconds, ok=int(served * seconds))
        result.latency.record(0.001 + (0 if sheds else excess * seconds / capacity), result.ok)
        result.errors["RESOURCE_EXHAUSTED"] = math.ceil(excess * seconds) if sheds else 0
        return result

    return measure


@pytest.mark.parametrize("sheds", [False, True])
@pytest.mark.parametrize("closed_loop_rate", [70, 690, 700])
def test_the_search_closes_in_on_a_capacity_from_any_start(closed_loop_rate, sheds):
    found = search(queue_of(700, closed_loop_rate, sheds=sheds), p99_ms=5)
    assert 700 / 1.05 <= found.best.rate <= 700.3 < found.limit.rate


def test_a_lenient_p99_does_not_pass_a_rate_that_the_server_falls_behind():
    assert search(queue_of(700, 700), p99_ms=60_000).best.rate < 730


def test_errors_pass_up_to_their_limit():
    assert 950 < search(queue_of(700, 700, sheds=True), p99_ms=5, max_error_rate=0.3).best.rate <= 1000


def test_a_p99_that_nothing_meets_gives_no_rate():
    found = search(queue_of(700, 700), p99_ms=0.5)
    assert found.best is None
    assert found.limit.rate < 1


@pytest.mark.slow
def test_the_search_finds_a_planted_capacity():
    capacity, free_at, lock = 25, 0.0, threading.Lock()

    def handler(request, _context):
        """A queue kept by the clock, so that a late wake-up costs no capacity."""
        nonlocal free_at
        with lock:
            free_at = done = max(free_at, time.monotonic()) + 1 / capacity
        time.sleep(max(0, done - time.monotonic()))
        return request

    with grpc_server(handler, threads=100) as target:
        found = search(functools.partial(run, target, PATH, [b""], seconds=3, warm_up=1), p99_ms=600)
    assert 0.75 * capacity < found.best.rate < 1.07 * capacity
