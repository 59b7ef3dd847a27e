import re
import signal
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from redis import Connection, Redis

from endcap.v1.bundles_pb2 import BatchCompleteCartsRequest, CompleteCartRequest
from endcap_services.api.base import Wanted
from endcap_services.registry.registry import Registry
from endcap_services.serving import redis_link, worker
from endcap_services.serving.redis_cache import VersionRankings
from endcap_services.serving.reply_cache import Reply, ReplyCache
from tests.support.metrics import total
from tests.support.processes import eventually, free_port
from tests.support.registries import promote
from tests.support.servers import redis_server, serving, without_id

CART = CompleteCartRequest(item_ids=["1001", "1006"], customer_id="C1")


def complete(served, cart=CART):
    return without_id(served.grpc.bundles.CompleteCart(cart))


@pytest.fixture
def expected(shop):
    return complete(shop)


def test_a_second_server_answers_a_repeated_cart_from_redis(home, redis, expected):
    reordered = CompleteCartRequest(item_ids=["1006", "1001.0", "1006"], customer_id="C1")
    with serving(home, redis_url=redis.url) as first, serving(home, redis_url=redis.url) as second:
        assert complete(first) == expected
        assert complete(second, reordered) == expected
        assert (first.status().cache.redis_hits, first.status().cache.redis_misses) == (0, 1)
        assert (second.status().cache.redis_hits, second.status().cache.redis_misses) == (1, 0)


def test_keys_name_the_version_expire_and_differ_by_customer(home, redis):
    with serving(home, redis_url=redis.url, redis_ttl_seconds=100) as served, Redis.from_url(redis.url) as store:
        for customer_id in ("C1", "C2", ""):
            served.grpc.bundles.CompleteCart(CompleteCartRequest(item_ids=CART.item_ids, customer_id=customer_id))
        keys = store.keys()
        assert len(keys) == 3
        assert all(key.startswith(Registry(home).get("bundles").tag.encode()) for key in keys)
        assert all(0 < store.ttl(key) <= 100 for key in keys)

        promote(home, 2)
        eventually(lambda: served.model("bundles").version == "2")
        assert complete(served).model_version == "2"
        assert served.status().cache.redis_hits == 0


@pytest.mark.parametrize("spoil", ["garbage", "cut short", "another key's value", "another type"])
def test_a_spoiled_value_is_a_miss(home, redis, expected, spoil):
    with serving(home, redis_url=redis.url, cache_megabytes=0) as served, Redis.from_url(redis.url) as store:
        complete(served)
        (key,) = store.keys()
        served.grpc.bundles.CompleteCart(CompleteCartRequest(item_ids=["1050", "1090"]))
        (other,) = set(store.keys()) - {key}
        values = {"garbage": b"x" * 98, "cut short": store.get(key)[:-9], "another key's value": store.get(other)}
        store.delete(key)
        store.set(key, values[spoil]) if spoil in values else store.lpush(key, "x")
        assert complete(served) == expected
        assert served.status().cache.redis_hits == 0


def test_a_frozen_redis_costs_one_timeout(home, redis, expected, monkeypatch):
    monkeypatch.setattr(redis_link, "REST_SECONDS", 600)
    with serving(home, redis_url=redis.url, cache_megabytes=0) as served:
        redis.process.send_signal(signal.SIGSTOP)
        try:
            assert [complete(served) for _ in range(5)] == [expected] * 5
        finally:
            redis.process.send_signal(signal.SIGCONT)
        assert served.status().cache.redis_errors == 1


def test_redis_is_used_once_it_comes_up(home, expected, monkeypatch):
    monkeypatch.setattr(redis_link, "REST_SECONDS", 0.05)
    port = free_port()
    with serving(home, redis_url=f"redis://127.0.0.1:{port}", cache_megabytes=0) as served:
        assert complete(served) == expected
        with redis_server(port):
            eventually(lambda: complete(served) == expected and served.status().cache.redis_hits)


def test_a_repeated_request_is_answered_in_process(home, expected):
    with serving(home) as served:
        assert [complete(served) for _ in range(3)] == [expected] * 3
        assert (served.status().cache.local_hits, served.status().cache.local_misses) == (2, 1)


def test_the_in_process_cache_is_bounded_and_keeps_hot_replies():
    cache, reply = ReplyCache(megabytes=1), Reply(bytes(10_000))
    cache.fill("scope", b"hot", lambda: reply)
    for number in range(1000):
        cache.fill("scope", b"%d" % number, lambda: reply)
        assert cache.get("scope", b"hot") == reply
    assert 50 < sum(cache.get("scope", b"%d" % number) is not None for number in range(1000)) < 105
    assert cache.get("another scope", b"hot") is None


@pytest.mark.parametrize("first_fails", [False, True])
def test_concurrent_misses_compute_once_and_share_no_failure(first_fails):
    cache, computed, release = ReplyCache(megabytes=1), [], threading.Event()

    def compute():
        computed.append(None)
        if len(computed) == 1 and release.wait(30) and first_fails:
            raise KeyError
        return Reply(b"answer")

    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(cache.fill, "scope", b"request", compute) for _ in range(8)]
        eventually(lambda: computed and all(call.running() for call in calls))
        release.set()
    assert sum(not call.exception() and call.result().body == b"answer" for call in calls) == 8 - first_fails
    assert first_fails or len(computed) == 1


def test_the_hottest_replies_are_ready_before_a_swap(home):
    cold = CompleteCartRequest(item_ids=["1050", "1090"])
    with serving(home) as served:
        for cart in (CART, CART, cold):
            complete(served, cart)
        promote(home, 2)
        eventually(lambda: served.model("bundles").version == "2")
        assert complete(served).model_version == complete(served, cold).model_version == "2"
        assert (served.status().cache.local_hits, served.status().cache.local_misses) == (2, 3)


def test_a_batch_takes_one_round_trip_to_read_and_one_to_write(home, redis, shop, monkeypatch):
    trips, run = [], redis_link.RedisLink.run
    monkeypatch.setattr(redis_link.RedisLink, "run", lambda link, sent: trips.append(len(sent)) or run(link, sent))
    batch = BatchCompleteCartsRequest(
        requests=[{"item_ids": ["1001"], "customer_id": f"C{n % 20 + 1}"} for n in range(30)]
    )
    expected = without_id(shop.grpc.bundles.BatchCompleteCarts(batch))
    with serving(home, redis_url=redis.url, cache_megabytes=0) as served:
        assert [without_id(served.grpc.bundles.BatchCompleteCarts(batch)) for _ in range(2)] == [expected] * 2
    assert trips == [20, 20, 20]


def test_a_full_redis_is_still_read(home, redis, expected):
    with serving(home, redis_url=redis.url, cache_megabytes=0) as served, Redis.from_url(redis.url) as store:
        complete(served)
        store.config_set("maxmemory", 1)
        for item_id in ("1050", "1090"):
            assert complete(served, CompleteCartRequest(item_ids=["1001", item_id])).items
        assert complete(served) == expected
        assert (served.status().cache.redis_hits, served.status().cache.redis_errors) == (1, 1)


def test_a_slow_redis_is_left_until_it_is_quick_again(home, redis, expected, monkeypatch):
    def is_used():
        return total(served.http.get("/metrics").text, "redis_up")

    def delayed(connection, *arguments, **named):
        time.sleep(delay)
        return send(connection, *arguments, **named)

    delay, send = 0, Connection.send_packed_command
    monkeypatch.setattr(Connection, "send_packed_command", delayed)
    monkeypatch.setattr(redis_link, "SLOW_SECONDS", 0.03)
    monkeypatch.setattr(worker, "REDIS_CONNECTIONS", 3)
    with serving(home, redis_url=redis.url, cache_megabytes=0) as served:
        eventually(is_used)
        delay = 0.04
        assert all(complete(served) == expected for _ in range(2 * redis_link.SLOW_IN_A_ROW))
        eventually(lambda: served.status().cache.redis_errors > 1)
        assert not is_used()
        delay = 0
        eventually(is_used)


@pytest.mark.parametrize(
    "noise", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b":7\r\n", b"$5\r\nab", b"%1\r\n+proto\r\n:3\r\n"]
)
def test_something_that_is_not_redis_changes_no_answer(home, expected, noise):
    class Babbler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                while received := self.request.recv(65536):
                    self.request.sendall(noise * received.count(b"*"))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Babbler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with serving(home, redis_url=f"redis://127.0.0.1:{server.server_address[1]}", cache_megabytes=0) as served:
            assert [complete(served) for _ in range(3)] == [expected] * 3
        server.shutdown()


def test_the_password_can_come_from_a_file(home, redis, tmp_path):
    with Redis.from_url(redis.url) as store:
        store.config_set("requirepass", "open sesame")
    (file := tmp_path / "password").write_text("open sesame\n")
    with serving(home, redis_url=redis.url, redis_password_file=file, cache_megabytes=0) as served:
        assert complete(served) == complete(served)
        assert served.status().cache.redis_hits == 1


AWKWARD = st.text("a/: *?,'\"[]\\чй中", min_size=1, max_size=4)


@given(st.lists(st.tuples(AWKWARD, st.lists(AWKWARD, max_size=2).map(tuple), AWKWARD), min_size=2, unique=True))
def test_no_two_questions_or_deployments_share_a_key(questions):
    class Recording:
        def fetch(self, wanted):
            keys.extend(wanted)
            return dict.fromkeys(wanted)

    keys = []
    wanted = [Wanted(("places", list(recent), category), None, person) for person, recent, category in questions]
    for tag in ("endcap-visits:1-aaaa", "endcap-visits:1-bbbb"):
        VersionRankings(Recording(), tag).fetch(wanted)
    assert len(set(keys)) == 2 * len(questions)
    assert all(re.fullmatch(rb"[a-z0-9:-]+", key) and key.count(b":") == 3 for key in keys)
