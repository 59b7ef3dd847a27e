import threading
from concurrent.futures import ThreadPoolExecutor
from math import inf

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from endcap.v1.bundles_pb2 import BatchGetBundlesRequest, GetBundleRequest
from endcap.v1.bundles_pb2_grpc import BundleServiceStub
from endcap.v1.catalog_pb2 import GetItemsRequest
from endcap_services.api.bundles import Api
from endcap_services.errors import DeadlineError, OverloadedError
from endcap_services.serving.lanes import Lane
from endcap_services.serving.rpcs import MODEL_SLOTS
from tests.support.processes import eventually
from tests.support.servers import refusal, serving


class Caller:
    def __init__(self, seconds=inf):
        self.seconds, self.active, self.asked = seconds, True, threading.Event()

    def time_remaining(self):
        self.asked.set()
        return self.seconds

    def is_active(self):
        return self.active


def test_a_lane_serves_in_order_and_refuses_past_its_queue():
    lane, order = Lane(slots=1, queue=3), []

    def call(number, caller):
        lane.enter(caller)
        order.append(number)
        lane.leave()

    lane.enter(Caller())
    with ThreadPoolExecutor(3) as pool:
        for number in range(3):
            pool.submit(call, number, caller := Caller())
            caller.asked.wait()
        with pytest.raises(OverloadedError):
            lane.enter(Caller())
        lane.leave()
    assert order == [0, 1, 2]


def test_a_call_that_gives_up_loses_no_slot():
    lane, cancelled = Lane(slots=1, queue=2), Caller()
    lane.enter(Caller())
    with pytest.raises(OverloadedError):
        lane.enter(Caller(0.01))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(lane.enter, cancelled)
        cancelled.asked.wait()
        cancelled.active = False
        lane.leave()
    assert isinstance(waiting.exception(), DeadlineError)
    with pytest.raises(DeadlineError):
        lane.enter(Caller(0))
    lane.enter(Caller(0.01))


@pytest.fixture
def stuck(home, monkeypatch):
    """A server with a queue of 2, whose every slot is held until `release` is set."""
    release, started, answer = threading.Event(), [], Api.get_bundle

    def held(api, request):
        started.append(request.size)
        release.wait(60)
        return answer(api, request)

    with serving(home, max_queue=2) as served, grpc.insecure_channel(served.address) as channel:
        monkeypatch.setattr(Api, "get_bundle", held)
        get = BundleServiceStub(channel).GetBundle
        calls = [get.future(GetBundleRequest(item_id="1001", size=size + 1)) for size in range(MODEL_SLOTS)]
        eventually(lambda: len(started) == MODEL_SLOTS)
        yield served, get, release, started
        release.set()
        assert all(call.result().items for call in calls)


def test_an_overloaded_server_sheds_and_still_answers_health_and_other_lanes(stuck):
    served, get, release, _ = stuck
    calls = [get.future(GetBundleRequest(item_id="1001", size=size)) for size in range(60, 90)]
    eventually(lambda: sum(call.done() for call in calls) == 28)
    assert {call.code().name for call in calls if call.done()} == {"RESOURCE_EXHAUSTED"}
    over_http = served.http.get("/bundles/1001")
    assert (over_http.status_code, over_http.json()["code"]) == (429, "RESOURCE_EXHAUSTED")
    assert HealthStub(served.grpc.channel).Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
    assert served.http.get("/healthz").status_code == 200
    assert served.grpc.catalog.GetItems(GetItemsRequest(item_ids=["1001"])).items
    assert served.grpc.bundles.BatchGetBundles(BatchGetBundlesRequest(item_ids=["1001"])).bundles
    release.set()
    assert sum(call.code().name == "OK" for call in calls) == 2


def test_work_that_cannot_start_in_time_is_never_done(stuck):
    _, get, release, started = stuck
    code, _ = refusal(lambda request: get(request, timeout=0.2), GetBundleRequest(item_id="1001", size=50))
    assert code in ("RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED")
    release.set()
    get(GetBundleRequest(item_id="1001", size=51))
    assert started[MODEL_SLOTS:] == [51]
