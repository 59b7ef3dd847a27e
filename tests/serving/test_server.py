import threading
from pathlib import Path

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from endcap.client import Client
from endcap.v1.bundles_pb2 import BatchCompleteCartsRequest, GetBundleRequest
from endcap.v1.forecast_pb2 import GetForecastRequest
from endcap_services.api.base import api_type
from endcap_services.api.bundles import Api
from endcap_services.families import FAMILIES
from endcap_services.registry import history
from endcap_services.registry.fleet import running_workers
from endcap_services.registry.records import Change
from endcap_services.registry.registry import Registry
from endcap_services.registry.releases import Releases
from endcap_services.serving import loader
from tests.support.processes import eventually
from tests.support.registries import model_file, promote, register_copy, rollback
from tests.support.servers import refusal, serving

TEAPOT = GetBundleRequest(item_id="1001")


def is_serving(served, service=""):
    reply = HealthStub(served.grpc.channel).Check(HealthCheckRequest(service=service))
    return reply.status == HealthCheckResponse.SERVING


def test_reflection_describes_every_service(shop):
    database = ProtoReflectionDescriptorDatabase(shop.grpc.channel)
    services = {api_type(name).service.full_name for name in FAMILIES}
    services |= {"endcap.v1.RegistryService", "endcap.v1.CatalogService", "grpc.health.v1.Health"}
    assert services <= set(database.get_services())
    for service in services:
        assert database.FindFileContainingSymbol(service).service[0].method


def test_a_family_with_no_model_names_the_command_and_the_others_serve(home):
    with serving(home) as served:
        code, message = refusal(served.grpc.forecast.GetForecast, GetForecastRequest(shop_id="1", item_id="1"))
        assert code == "FAILED_PRECONDITION"
        assert "endcap train forecast --sales" in message
        assert served.grpc.bundles.GetBundle(TEAPOT).items
        assert is_serving(served)
        assert is_serving(served, "endcap.v1.BundleService")
        assert not is_serving(served, "endcap.v1.ForecastService")


def test_an_empty_server_is_not_ready_until_a_model_arrives(home, tmp_path):
    later = tmp_path / "later"
    with serving(later) as served:
        assert not is_serving(served)
        assert served.http.get("/healthz").status_code == 503
        assert str(later) in served.http.get("/healthz").json()["message"]
        assert served.http.get("/livez").status_code == 200
        assert served.http.get("/bundles/1001").status_code == 412
        register_copy(later, "bundles", home)
        eventually(lambda: is_serving(served))
        assert served.http.get("/healthz").status_code == 200
        assert served.http.get("/bundles/1001").status_code == 200


def test_follows_promotion_and_rollback_with_no_failed_or_stale_call(home):
    seen, done = [], threading.Event()
    with serving(home) as served:

        def keep_calling():
            while not done.is_set():
                seen.append(served.grpc.bundles.GetBundle(TEAPOT).model_version)

        caller = threading.Thread(target=keep_calling)
        caller.start()
        try:
            eventually(lambda: seen)
            promote(home, 2)
            eventually(lambda: seen[-1] == "2")
            rollback(home)
            eventually(lambda: seen[-1] == "1")
            assert caller.is_alive()
        finally:
            done.set()
            caller.join()
    assert [version for n, version in enumerate(seen) if n == 0 or seen[n - 1] != version] == ["1", "2", "1"]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"damaged")])
def test_keeps_the_old_version_until_a_damaged_one_is_mended(home, monkeypatch, damage):
    monkeypatch.setattr(loader, "RETRY_SECONDS", 0)
    with serving(home) as served:
        file, registry = model_file(home, "bundles", "2"), Registry(home)
        content = file.read_bytes()
        damage(file)
        with registry.database.writing() as connection:  # As if the damage came just after the gates.
            history.record(connection, "bundles", history.Action.PROMOTE, Change(), 2, alias="production")
        eventually(lambda: any(file.name in m.problem for w in running_workers(registry.database) for m in w.models))
        assert served.grpc.bundles.GetBundle(TEAPOT).model_version == "1"
        file.write_bytes(content)
        eventually(lambda: served.grpc.bundles.GetBundle(TEAPOT).model_version == "2")
    assert running_workers(registry.database) == []


def test_a_request_can_pin_a_version_or_an_alias(home):
    def answering(version):
        return served.grpc.bundles.GetBundle(GetBundleRequest(item_id="1001", model_version=version)).model_version

    releases = Releases(Registry(home))
    releases.set_alias("bundles", "candidate", "2")
    with serving(home) as served:
        assert [answering(version) for version in ("", "3", "candidate", "production")] == ["1", "3", "2", "1"]
        assert served.http.get("/bundles/1001?model_version=3").json()["model_version"] == "3"
        assert refusal(answering, "4")[0] == "NOT_FOUND"
        releases.set_alias("bundles", "candidate", "3")
        eventually(lambda: answering("candidate") == "3")
        nested = BatchCompleteCartsRequest(requests=[{"item_ids": ["1001"], "model_version": "2"}])
        assert refusal(served.grpc.bundles.BatchCompleteCarts, nested)[1].startswith("requests[0].model_version: ")


def test_a_version_that_is_swapped_out_is_unmapped(home):
    def mapped(version):
        return f"{model_file(home, 'bundles', version).parent}/" in Path("/proc/self/maps").read_text()

    with serving(home) as served:
        served.grpc.bundles.GetBundle(TEAPOT)
        assert mapped("1")
        promote(home, 2)
        eventually(lambda: served.model("bundles").version == "2" and not mapped("1"))


def test_each_reply_has_its_own_recommendation_id(shop):
    ids = [shop.grpc.bundles.GetBundle(TEAPOT).recommendation_id for _ in range(2)]
    batches = [
        shop.http.post("/endcap.v1.BundleService/BatchGetBundles", json={"item_ids": ["1001"]}).json() for _ in range(2)
    ]
    ids += [batch["recommendation_id"] for batch in batches]
    assert len(set(ids)) == 4
    assert all(identifier.startswith("bundles.1.") for identifier in ids)
    assert batches[0]["bundles"][0]["recommendation_id"] == ""


def test_a_fault_of_ours_is_logged_under_the_request_id_without_its_message(home, monkeypatch, caplog):
    with serving(home) as served:
        monkeypatch.setattr(Api, "get_bundle", lambda *_: {}["a secret"])
        code, message = refusal(served.grpc.bundles.GetBundle, TEAPOT)
        over_http = served.http.get("/bundles/1001")
    assert (code, over_http.status_code) == ("INTERNAL", 500)
    assert "secret" not in message + over_http.text + caplog.text
    assert f"Request {message.split()[-1]} failed: KeyError in <lambda> (test_server.py" in caplog.text
    assert over_http.headers["x-request-id"] in caplog.text


def test_bytes_that_are_no_message_are_refused(shop):
    call = shop.grpc.channel.unary_unary("/endcap.v1.BundleService/GetBundle")
    assert refusal(call, b"\xff\xff\xff") == ("INVALID_ARGUMENT", "request: is not a valid GetBundleRequest")


@pytest.mark.parametrize(("own_timeout", "expected"), [(None, "DEADLINE_EXCEEDED"), (30, "OK")])
def test_the_client_has_a_default_deadline_that_a_call_can_replace(home, monkeypatch, own_timeout, expected):
    answer = Api.get_bundle
    with serving(home) as served, Client(served.address, timeout=0.05) as client:
        monkeypatch.setattr(Api, "get_bundle", lambda *arguments: threading.Event().wait(0.3) or answer(*arguments))
        call = client.bundles.GetBundle.future(TEAPOT, timeout=own_timeout)
        assert call.code() == grpc.StatusCode[expected]
