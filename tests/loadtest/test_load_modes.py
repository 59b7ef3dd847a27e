"""What each mode sends and records. A slow machine only adds delay, so each check holds whatever the delay."""

import itertools
import operator
import pickle
import random
import threading
import time
import tracemalloc
from collections import Counter

import grpc
import numpy as np
import pytest

from endcap_cli.loadtest.engine import ClosedLoop, FixedRate, Result, run
from endcap_cli.loadtest.engine.result import Durations
from tests.loadtest.planted import PATH, echoed, grpc_server

NUMBERS = [b"%d" % number for number in range(1000)]
STALL = 1.0


def stalling_once():
    """The whole server stops at its tenth call."""
    calls, lock = itertools.count(1), threading.Lock()

    def handler(request, _context):
        with lock:
            if next(calls) == 10:
                time.sleep(STALL)
        return request

    return handler


@pytest.mark.parametrize("max_in_flight", [1, 512])
def test_a_fixed_rate_shows_a_stall_in_its_p99_even_if_calls_wait_in_the_generator(max_in_flight):
    with grpc_server(stalling_once()) as target:
        result = run(target, PATH, NUMBERS, FixedRate(100, max_in_flight), seconds=0.995, warm_up=0, timeout=60)
    assert (result.ok, result.sent, result.errors) == (100, 100, {})
    assert result.latency.percentile_ms(99) > 900 * STALL
    assert result.latency.percentile_ms(50) > 400 * STALL


def test_waiting_for_the_server_is_not_counted_as_the_generators_lag():
    with grpc_server(stalling_once()) as target:
        result = run(target, PATH, NUMBERS, FixedRate(100, 1), seconds=0.5, warm_up=0, timeout=60)
    assert result.lag.percentile_ms(50) < result.latency.percentile_ms(50) / 2


def test_a_closed_loop_hides_the_same_stall():
    with grpc_server(stalling_once()) as target:
        result = echoed(target, NUMBERS, 400, concurrency=1)
    assert result.latency.percentile_ms(100) > 990 * STALL
    assert result.latency.percentile_ms(99) < 500 * STALL


def test_the_warm_up_is_sent_but_not_measured():
    def handler(request, context):
        return context.abort(grpc.StatusCode.INTERNAL, "cold") if int(request) < 20 else request

    with grpc_server(handler) as target:
        result = run(target, PATH, NUMBERS, FixedRate(100), seconds=0.3, warm_up=0.195, timeout=60)
    assert (result.sent, result.ok, result.errors, len(result.latency)) == (50, 30, {}, 30)


def test_errors_are_counted_by_status_and_kept_out_of_the_latencies():
    def handler(request, context):
        if int(request) % 4 == 1:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "très occupé")
        if int(request) % 4 == 2:
            context.abort(grpc.StatusCode.NOT_FOUND, "")
        return b"wrong" if int(request) % 4 == 3 else request

    def check(index, reply):
        return reply == NUMBERS[index]

    with grpc_server(handler) as target:
        result = run(target, PATH, NUMBERS, FixedRate(400), seconds=0.099, warm_up=0, timeout=60, check=check)
    assert result.errors == {"RESOURCE_EXHAUSTED": 10, "NOT_FOUND": 10, "WRONG_REPLY": 10}
    assert result.error_messages["RESOURCE_EXHAUSTED"] == "très occupé"
    assert (result.ok, len(result.latency), result.error_rate) == (10, 10, 0.75)


def test_a_fault_in_the_check_is_raised():
    with grpc_server() as target, pytest.raises(ZeroDivisionError):
        run(target, PATH, NUMBERS, ClosedLoop(2), seconds=60, check=lambda *_: 1 / 0)


def test_a_server_that_never_answers_costs_bounded_memory_and_every_call_is_accounted_for():
    released = threading.Event()
    with grpc_server(lambda *_: released.wait() and b"") as target:
        tracemalloc.start()
        result = run(target, PATH, NUMBERS, FixedRate(1e6, 8), seconds=0.3, warm_up=0, timeout=0.1)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        released.set()
    assert set(result.errors) == {"DEADLINE_EXCEEDED", "NOT_SENT"}
    assert result.calls == len(result.latency) == pytest.approx(300_000, abs=2)
    assert result.latency.percentile_ms(1) >= 99
    assert peak < 5 * 2**20


def test_a_stopped_run_gives_what_it_has_without_waiting_out_the_timeout():
    released, stuck = threading.Event(), threading.Event()

    def handler(request, _context):
        if request == b"5":
            stuck.set()
            released.wait()
        return request

    with grpc_server(handler) as target:
        result = run(target, PATH, NUMBERS, ClosedLoop(1), seconds=900, warm_up=0, timeout=900, stop=stuck.is_set)
        released.set()
    assert (result.stopped, result.ok, result.errors) == (True, 5, {"DEADLINE_EXCEEDED": 1})
    assert result.calls_per_second == 5 / result.seconds


def test_processes_share_one_schedule_and_one_list():
    seen = Counter()

    def handler(request, _context):
        seen[request] += 1
        return request

    with grpc_server(handler) as target:
        result = run(target, PATH, NUMBERS, FixedRate(200), seconds=0.2, warm_up=0.0475, timeout=60, processes=2)
    assert seen == Counter(NUMBERS[:50])
    assert (result.sent, result.requests_used, result.ok, len(result.latency), len(result.lag)) == (50, 50, 40, 40, 40)


@pytest.mark.slow
def test_a_fault_in_one_process_is_raised_in_the_first():
    with grpc_server() as target, pytest.raises(TypeError):
        run(target, PATH, NUMBERS, ClosedLoop(2), seconds=60, processes=2, check=operator.add)


def test_a_generator_that_falls_behind_its_schedule_says_so():
    pauses = iter([STALL])
    with grpc_server() as target:
        options = {"seconds": 0.2, "warm_up": 0, "stop": lambda: time.sleep(next(pauses, 0))}
        result = run(target, PATH, NUMBERS, FixedRate(100), **options)
    assert result.lag.percentile_ms(99) > 700 * STALL
    assert result.generator_limit


def test_a_generator_that_is_kept_from_running_says_so_although_it_uses_little_cpu():
    with grpc_server() as target:
        result = run(target, PATH, NUMBERS, ClosedLoop(4), seconds=0.5, warm_up=0, check=lambda *_: not time.sleep(0.2))
    assert result.generator_cpu < 0.5 < result.generator_busy


@pytest.mark.parametrize(
    ("cpu", "lag", "latency", "reason"),
    [
        (0.95, 0, 0.01, "95% of a core"),
        (0.5, 0.008, 0.01, "8.0 ms late"),
        (0.5, 0.008, 0.1, ""),
        (0.5, 0.0003, 0.0004, ""),
    ],
)
def test_the_generator_is_blamed_only_if_it_is_busy_or_its_lag_is_much_of_the_latency(cpu, lag, latency, reason):
    result = Result(1, [], generator_cpu=cpu)
    result.lag.record(lag)
    result.latency.record(latency)
    assert reason in result.generator_limit
    assert bool(reason) == bool(result.generator_limit)


def test_merged_histograms_give_the_percentiles_of_all_their_values():
    rng, parts = random.Random(0), [Durations(), Durations(), Durations()]
    seconds = [0.002 + rng.lognormvariate(-5, 2) for _ in range(2000)]
    for value in seconds:
        rng.choice(parts[1:]).record(value)
    total = Durations()
    for part in parts:
        total.add(pickle.loads(pickle.dumps(part)))
    for percentile, found in total.percentiles_ms([50, 90, 99, 100]).items():
        assert found == pytest.approx(1000 * np.percentile(seconds, percentile, method="inverted_cdf"), rel=0.002)
    assert len(total) == 2000
