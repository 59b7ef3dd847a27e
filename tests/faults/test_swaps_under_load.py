import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest

from endcap.v1.bundles_pb2 import CompleteCartRequest
from endcap.v1.bundles_pb2_grpc import BundleServiceStub
from endcap_services.registry.fleet import running_workers
from endcap_services.registry.registry import Registry
from endcap_training.bundles.trainer import BundleTrainer
from endcap_training.data.synthetic.orders import orders
from endcap_training.pipeline import train
from tests.support.processes import eventually
from tests.support.registries import promote, rollback
from tests.support.servers import server_process

pytestmark = pytest.mark.slow

CARTS = [CompleteCartRequest(item_ids=[f"{1001 + n % 120}", "1050"], customer_id=f"C{n % 199}") for n in range(400)]


def test_fifty_promotions_and_rollbacks_fail_no_call_mix_no_versions_and_leak_nothing(home, redis, tmp_path):
    orders(seed=1).write_csv(tmp_path / "orders.csv")
    train(BundleTrainer(transactions=tmp_path / "orders.csv"), home)
    registry, done = Registry(home), threading.Event()
    apis = {version: registry.load(registry.get("bundles", version)) for version in ("1", "4")}
    expected = {version: [list(api.complete_cart(cart).items) for cart in CARTS] for version, api in apis.items()}
    assert expected["1"] != expected["4"]

    def keep_calling(port):
        answered = Counter()
        with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.use_local_subchannel_pool", 1)]) as channel:
            call = BundleServiceStub(channel).CompleteCart
            while not done.is_set():
                number = answered.total() % len(CARTS)
                reply = call(CARTS[number], timeout=30)
                assert list(reply.items) == expected[reply.model_version][number]
                answered[reply.model_version] += 1
        return answered

    def served():
        return [
            m.version for worker in running_workers(registry.database) for m in worker.models if m.name == "bundles"
        ]

    with server_process(home, workers=2, ENDCAP_REDIS=redis.url) as (_, port, started), ThreadPoolExecutor(8) as pool:
        callers, memory, slowest = [pool.submit(keep_calling, port) for _ in range(8)], [], 0
        try:
            for _ in range(50):
                for move in (lambda: promote(home, 4, force=True)[0], lambda: rollback(home)):
                    version, moved = str(move().number), time.monotonic()
                    eventually(lambda version=version: served() == [version] * 2)
                    slowest = max(slowest, time.monotonic() - moved)
                memory.append(sum(psutil.Process(pid).memory_info().rss for pid in started()) / 2**20)
        finally:
            done.set()
        answered = sum((caller.result() for caller in callers), Counter())
        assert len(started()) == 2
    print(f"{dict(answered)} calls; slowest swap {slowest:.2f} s; {memory[9]:.0f} MB, then {memory[-1]:.0f} MB")
    assert answered.keys() == {"1", "4"}
    assert memory[-1] < 1.05 * memory[9]
