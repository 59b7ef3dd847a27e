import shutil
import threading

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from endcap.client import Client
from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap.v1.forecast_pb2 import GetForecastRequest
from endcap_services.api.base import api_type
from endcap_services.api.bundles import Api
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import Registry
from tests.support.processes import eventually
from tests.support.registries import model_file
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
        assert served.http.get("/bundles/1001").status_code == 412
        shutil.copytree(home / "bentoml", later / "bentoml")
        with Registry(later).database.writing():
            shutil.copyfile(home / "registry.db", later / "registry.db")
        eventually(lambda: is_serving(served))
        assert served.http.get("/healthz").status_code == 200
        assert served.http.get("/bundles/1001").status_code == 200


def test_follows_promotion_and_rollback_with_no_failed_or_stale_call(home):
    registry, seen, done = Registry(home), [], threading.Event()
    with serving(home) as served:

        def keep_calling():
            while not done.is_set():
                seen.append(served.grpc.bundles.GetBundle(TEAPOT).model_version)

        caller = threading.Thread(target=keep_calling)
        caller.start()
        try:
            eventually(lambda: seen)
            registry.promote("bundles", "2")
            eventually(lambda: seen[-1] == "2")
            registry.rollback("bundles")
            eventually(lambda: seen[-1] == "1")
            assert caller.is_alive()
        finally:
            done.set()
            caller.join()
    assert [version for n, version in enumerate(seen) if n == 0 or seen[n - 1] != version] == ["1", "2", "1"]


def test_keeps_the_old_version_when_the_new_one_is_damaged(home, monkeypatch):
    with serving(home) as served:
        damaged = model_file(home, "bundles", "2")
        damaged.write_bytes(b"damaged")
        registry = Registry(home)
        monkeypatch.setattr(registry, "load", lambda version: None)  # As if the damage came just after the check.
        registry.promote("bundles", "2")
        assert damaged.name in eventually(lambda: served.model("bundles").problem)
        assert served.grpc.bundles.GetBundle(TEAPOT).model_version == "1"


def test_a_fault_of_ours_is_logged_and_not_sent(home, monkeypatch, caplog):
    with serving(home) as served:
        monkeypatch.setattr(Api, "get_bundle", lambda *_: {}["a secret"])
        code, message = refusal(served.grpc.bundles.GetBundle, TEAPOT)
        over_http = served.http.get("/bundles/1001")
    assert (code, over_http.status_code) == ("INTERNAL", 500)
    assert "secret" not in message + over_http.text
    assert "a secret" in caplog.text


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
