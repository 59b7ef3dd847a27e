"""Load on a real server while Redis, and then a worker, fail. ENDCAP_TEST_SOAK_SECONDS=600 makes it a long soak."""

import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import psutil
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from redis import Redis

from endcap.client import Client
from endcap.v1.bundles_pb2 import BatchCompleteCartsRequest, CompleteCartResponse, GetBundleRequest
from endcap.v1.bundles_pb2_grpc import BundleServiceStub
from endcap.v1.registry_pb2 import GetServerStatusRequest
from endcap_cli.loadtest import keys
from endcap_cli.loadtest.engine import ClosedLoop, Target, run
from endcap_services.api.methods import methods_of
from endcap_services.registry.registry import Registry
from tests.support.processes import eventually, free_port
from tests.support.servers import redis_server, server_process, without_id

pytestmark = pytest.mark.slow

SECONDS = float(os.environ.get("ENDCAP_TEST_SOAK_SECONDS", "30"))
CALLERS = 8


class Carts:
    """Personal carts, and the answers that the model gives them with no server and no cache."""

    def __init__(self, home):
        registry = Registry(home)
        api = registry.load(registry.get("bundles"))
        (self.method,) = (method for method in methods_of(api.service) if method.name == "CompleteCart")
        self.requests = keys.draw(
            lambda rng: api.sample_request("CompleteCart", rng).SerializeToString(), "zipf", 3000
        ).sequence
        self.answers = {r: api.answer(self.method, self.method.request_type.FromString(r)) for r in set(self.requests)}

    def is_right(self, place, reply):
        return without_id(CompleteCartResponse.FromString(reply)) == self.answers[self.requests[place]]

    def send(self, port, stop):
        target, mode = Target(f"127.0.0.1:{port}"), ClosedLoop(CALLERS)
        options = {"seconds": SECONDS + 600, "warm_up": 0, "check": self.is_right, "stop": stop.is_set}
        return run(target, self.method.path, self.requests, mode, **options)


def loaded(stack, carts, port):
    """Starts the load. Returns a function that ends it and gives its result."""
    stop = threading.Event()
    future = stack.enter_context(ThreadPoolExecutor(1)).submit(carts.send, port, stop)
    stack.callback(stop.set)
    return lambda: stop.set() or future.result()


def test_no_answer_fails_or_is_wrong_whatever_happens_to_redis(home):
    def cache():
        return client.registry.GetServerStatus(GetServerStatusRequest()).cache

    def megabytes():
        return sum(psutil.Process(pid).memory_full_info().uss for pid in started()) / 2**20

    def spoil():
        for key in store.scan_iter():
            store.set(key, rng.randbytes(rng.randrange(400)))

    carts, redis_port, rng, memory = Carts(home), free_port(), random.Random(0), []
    # The small cache keeps evicting, and connections are renewed throughout.
    settings = {"ENDCAP_REDIS": f"redis://127.0.0.1:{redis_port}", "ENDCAP_CACHE_MB": "1"}
    if os.environ.get("ENDCAP_TEST_ENGINE") != "native":
        settings["ENDCAP_CONNECTION_AGE"] = "5"
    with ExitStack() as stack:
        _, port, started = stack.enter_context(server_process(home, workers=2, **settings))
        client = stack.enter_context(Client(f"127.0.0.1:{port}", timeout=30))
        finish, end = loaded(stack, carts, port), time.monotonic() + SECONDS
        for cycle in itertools.count():
            with redis_server(redis_port) as redis, Redis("127.0.0.1", redis_port) as store:
                faults = [
                    (
                        lambda: redis.process.send_signal(signal.SIGSTOP),
                        lambda: redis.process.send_signal(signal.SIGCONT),
                    ),
                    (lambda: store.config_set("maxmemory", 1), lambda: store.config_set("maxmemory", 0)),
                    (redis.process.kill, None),
                ]
                for fault, cure in faults:
                    hits = cache().redis_hits
                    eventually(lambda hits=hits: cache().redis_hits > hits + 50)
                    errors = cache().redis_errors
                    fault()
                    eventually(lambda errors=errors: cache().redis_errors > errors)
                    time.sleep(1)
                    if cure:
                        cure()
                        spoil()
            memory.append(megabytes())
            if cycle and time.monotonic() > end:
                break
        result = finish()
        assert len(started()) == 2
    print(f"{result.ok:,} calls, {len(memory)} rounds of faults, MB after each: {[round(m) for m in memory]}")
    assert result.ok
    assert not result.errors
    assert memory[-1] < 1.1 * memory[len(memory) // 2 - 1]


def test_killing_a_worker_costs_only_its_calls_in_flight(home):
    with ExitStack() as stack:
        _, port, started = stack.enter_context(server_process(home, workers=2))
        finish = loaded(stack, Carts(home), port)
        for kills in range(3):
            time.sleep(1)
            os.kill(started()[kills], signal.SIGKILL)
            eventually(lambda kills=kills: len(started()) == 3 + kills)
        result = finish()
    print(f"{result.ok:,} calls, and these failed: {dict(result.errors)}")
    assert result.errors.keys() <= {"UNAVAILABLE"}
    assert result.errors.total() <= 3 * CALLERS < result.ok


def test_sigterm_fails_the_health_check_first_and_then_lets_calls_finish(home):
    with (
        server_process(home, workers=1, ENDCAP_DRAIN="2") as (process, port, _),
        grpc.insecure_channel(f"127.0.0.1:{port}") as channel,
    ):
        bundles = BundleServiceStub(channel)
        carts = BatchCompleteCartsRequest(
            requests=[{"item_ids": ["1001"], "customer_id": f"C{n}"} for n in range(1000)]
        )
        process.terminate()
        eventually(lambda: HealthStub(channel).Check(HealthCheckRequest()).status == HealthCheckResponse.NOT_SERVING)
        assert bundles.GetBundle(GetBundleRequest(item_id="1001")).items
        calls = [bundles.BatchCompleteCarts.future(carts) for _ in range(30)]
        assert all(len(call.result().responses) == 1000 for call in calls)
        assert process.wait(60) == 0


def test_sigterm_under_load_cancels_no_call_that_had_arrived(home):
    with ExitStack() as stack:
        process, port, _ = stack.enter_context(server_process(home, workers=1, ENDCAP_CACHE_MB="0"))
        finish = loaded(stack, Carts(home), port)
        time.sleep(1)
        process.terminate()
        assert process.wait(60) == 0
        result = finish()
    assert result.ok
    assert result.errors.keys() <= {"UNAVAILABLE"}
