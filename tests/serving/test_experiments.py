import threading
import time

import pytest

from endcap.v1 import experiments_pb2 as pb
from endcap.v1.bundles_pb2 import BatchGetBundlesRequest, CompleteCartRequest, GetBundleRequest
from endcap.v1.feedback_pb2 import GetExperimentReportRequest, RecordEventsRequest
from endcap_services.api.bundles import Api
from endcap_services.registry import fleet
from endcap_services.registry.registry import Registry
from tests.support.processes import eventually
from tests.support.registries import start_experiment
from tests.support.servers import serving

CUSTOMERS = [f"visitor {number}" for number in range(300)]


@pytest.fixture(autouse=True)
def prompt_reports(monkeypatch):
    monkeypatch.setattr(fleet, "HEARTBEAT_SECONDS", 0)


@pytest.fixture
def spoil(monkeypatch):
    """`spoil(change)` passes version 2's bundles through `change`."""
    answer = Api.get_bundle

    def install(change):
        def get_bundle(api, request):
            reply = answer(api, request)
            return change(reply) or reply if api.version == "2" else reply

        monkeypatch.setattr(Api, "get_bundle", get_bundle)

    return install


def bundle(served, customer_id="", **fields):
    return served.grpc.bundles.GetBundle(GetBundleRequest(item_id="1001", customer_id=customer_id, **fields))


def versions(served):
    return [bundle(served, customer_id).model_version for customer_id in CUSTOMERS]


def report(served):
    return served.grpc.feedback.GetExperimentReport(GetExperimentReportRequest(name="bundles")).report


def test_a_split_is_weighted_and_sticks_across_servers_methods_and_transports(home):
    start_experiment(home, 2, percent=30)
    with serving(home) as served:
        first = versions(served)
        assert 55 < first.count("2") < 125
        assert versions(served) == first
        on_trial = CUSTOMERS[first.index("2")]
        assert bundle(served, on_trial, model_version="production").model_version == "1"
        assert {
            served.grpc.bundles.BatchGetBundles(BatchGetBundlesRequest(item_ids=[f"{n}"])).model_version
            for n in range(30)
        } == {"1"}
    with serving(home) as restarted:
        carts = (CompleteCartRequest(item_ids=["1050"], customer_id=customer_id) for customer_id in CUSTOMERS)
        assert [restarted.grpc.bundles.CompleteCart(cart).model_version for cart in carts] == first
        assert restarted.http.get("/bundles/1002", params={"customer_id": on_trial}).json()["model_version"] == "2"


def test_feedback_on_a_split_becomes_a_report(home):
    start_experiment(home, 2, percent=50, min_customers=100, metric=pb.METRIC_CONVERSION)
    with serving(home) as served:
        assert report(served).verdict == pb.VERDICT_TOO_EARLY
        events = []
        for number, customer_id in enumerate(CUSTOMERS):
            reply = bundle(served, customer_id)
            seen = {"customer_id": customer_id, "recommendation_id": reply.recommendation_id}
            events.append({"event_id": f"seen {number}", "type": "EVENT_TYPE_IMPRESSION", **seen})
            if reply.model_version == "2":
                events.append(
                    {"event_id": f"bought {number}", "type": "EVENT_TYPE_PURCHASE", "revenue": "2.50", **seen}
                )
        served.grpc.feedback.RecordEvents(RecordEventsRequest(events=events))
        found = eventually(
            lambda: (now := report(served)).control_traffic.calls + now.treatment_traffic.calls == 300 and now
        )
    assert found.verdict == pb.VERDICT_TREATMENT_WINS
    assert [(part.control.value, part.treatment.value) for part in found.metrics] == [(0, 2.5), (0, 1), (0, 1)]
    assert found.treatment_customers == found.treatment_traffic.calls


@pytest.mark.parametrize(
    ("fault", "reason"), [(lambda _: 1 / 0, "calls failed"), (lambda _: time.sleep(0.03), "took over 20 ms")]
)
def test_a_bad_canary_is_rolled_back_and_fails_no_call(home, spoil, fault, reason):
    start_experiment(home, 2, percent=50, max_latency_ms=20)
    with serving(home) as served:
        spoil(fault)
        assert versions(served)[-100:] == ["1"] * 100
        assert reason in eventually(lambda: Registry(home).experiments("bundles")[0].end_reason)
        eventually(lambda: not served.model("bundles").experiment_id)
        assert set(versions(served)) == {"1"}
    assert next(iter(Registry(home).history("bundles")[0].values())).reason.startswith("rolled back automatically")


def test_bad_requests_do_not_count_against_a_canary(home):
    start_experiment(home, 2, percent=90)
    with serving(home) as served:
        for customer_id in CUSTOMERS[:60]:
            assert served.http.get("/bundles/gone", params={"customer_id": customer_id}).status_code == 404
        assert "2" in versions(served)


def test_a_shadow_measures_disagreement_off_the_callers_path(home, spoil):
    start_experiment(home, 2, kind=pb.EXPERIMENT_KIND_SHADOW, percent=100)
    released = threading.Event()

    def stuck_and_half_wrong(reply):
        released.wait()
        del reply.items[2:]

    with serving(home) as served:
        spoil(stuck_and_half_wrong)
        try:
            replies = [bundle(served, size=4) for _ in range(5)]
        finally:
            released.set()
        assert {(reply.model_version, len(reply.items)) for reply in replies} == {("1", 4)}
        found = eventually(lambda: (now := report(served)).treatment_traffic.calls == 5 and now.disagreement and now)
    assert found.disagreement == 0.5
    assert 0 < found.control_traffic.p50_ms <= found.control_traffic.p95_ms
