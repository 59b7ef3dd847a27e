import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from redis import Redis

from endcap.v1.bundles_pb2 import BatchCompleteCartsRequest
from endcap_services.registry import fleet
from endcap_services.registry.registry import Registry
from tests.support.processes import eventually, free_port, listening, running
from tests.support.programs import program
from tests.support.servers import serving, without_id

pytestmark = pytest.mark.slow

CARTS = BatchCompleteCartsRequest(requests=[{"item_ids": ["1001"], "customer_id": f"C{n}"} for n in range(1, 21)])


@contextmanager
def node(folder, *lines, sentinel=False):
    port = free_port()
    (config := folder / f"{port}.conf").write_text(
        "\n".join(["bind 127.0.0.1", f"port {port}", f"dir {folder}", *lines])
    )
    with running([program("redis-server"), config, *["--sentinel"] * sentinel], stdout=subprocess.DEVNULL) as process:
        eventually(lambda: listening(port))
        yield port, process


def hits_of_a_call(served, expected):
    before = served.status().cache.redis_hits
    assert without_id(served.grpc.bundles.BatchCompleteCarts(CARTS)) == expected
    return served.status().cache.redis_hits - before


def test_sentinel_finds_the_master_again_after_a_failover(home, shop, tmp_path):
    expected, common = without_id(shop.grpc.bundles.BatchCompleteCarts(CARTS)), ['save ""', "requirepass p@ss"]
    with ExitStack() as stack:
        master, process = stack.enter_context(node(tmp_path, *common, "repl-diskless-sync-delay 0"))
        replica, _ = stack.enter_context(node(tmp_path, *common, "masterauth p@ss", f"replicaof 127.0.0.1 {master}"))
        with Redis("127.0.0.1", replica, password="p@ss") as store:
            eventually(lambda: store.info()["master_link_status"] == "up")
        rules = [f"monitor shop 127.0.0.1 {master} 1", "auth-pass shop p@ss", "down-after-milliseconds shop 1000"]
        sentinel, _ = stack.enter_context(node(tmp_path, *(f"sentinel {rule}" for rule in rules), sentinel=True))
        url = f"redis+sentinel://:p%40ss@127.0.0.1:{free_port()},127.0.0.1:{sentinel}/shop/2"
        served = stack.enter_context(serving(home, redis_url=url, cache_megabytes=0))
        eventually(lambda: hits_of_a_call(served, expected) == 20)
        with Redis("127.0.0.1", sentinel) as watcher:
            eventually(lambda: [r for r in watcher.sentinel_slaves("shop") if r["master-link-status"] == "ok"])
        process.kill()
        process.wait()
        assert hits_of_a_call(served, expected) == 0
        eventually(lambda: hits_of_a_call(served, expected) == 20)


def test_a_cluster_holds_the_keys_and_forgets_a_customer(home, shop, tmp_path):
    expected = without_id(shop.grpc.bundles.BatchCompleteCarts(CARTS))
    with ExitStack() as stack:
        stores, buses = [], [free_port(), free_port()]
        for half, bus in enumerate(buses):
            lines = ['save ""', "cluster-enabled yes", f"cluster-port {bus}", f"cluster-config-file {bus}.nodes"]
            port, process = stack.enter_context(node(tmp_path, *lines))
            stores.append(stack.enter_context(Redis("127.0.0.1", port)))
            stores[-1].execute_command("CLUSTER", "ADDSLOTSRANGE", 8192 * half, 8192 * half + 8191)
        stores[0].execute_command("CLUSTER", "MEET", "127.0.0.1", port, buses[1])
        eventually(lambda: all(store.cluster("info")["cluster_state"] == "ok" for store in stores))
        served = stack.enter_context(serving(home, redis_url=f"redis+cluster://127.0.0.1:{port}", cache_megabytes=0))
        eventually(lambda: hits_of_a_call(served, expected) == 20)
        assert all(store.dbsize() for store in stores)

        fleet.forget(Registry(home), "C1")
        expected = without_id(served.grpc.bundles.BatchCompleteCarts(CARTS))
        eventually(lambda: sum(len(store.keys("*:" + "[0-9a-f]" * 32 + ":*")) for store in stores) == 19)
        process.kill()
        process.wait()
        assert hits_of_a_call(served, expected) < 20
