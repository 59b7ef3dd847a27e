import signal

import pytest
from redis import Redis

from endcap.v1.bundles_pb2 import CompleteCartRequest
from endcap_services.registry.registry import Registry
from endcap_services.serving import redis_link
from endcap_services.serving.reply_cache import Reply, ReplyCache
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
