import logging

import grpc
import httpx
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from endcap.client import Client
from endcap_services import tokens
from endcap_services.errors import InvalidArgumentError, UnauthenticatedError
from endcap_services.serving import http_routes
from endcap_services.serving.settings import Address, Settings
from endcap_services.tokens import Access, Role, Secret
from tests.support.servers import serving

TOKENS = {role: f"the-{role.name.lower()}-token-of-the-tests" for role in Role}
REFUSED = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403}


def holders(path, verb):
    """Written apart from the server's own rules, so that each checks the other."""
    service, _, method = path.strip("/").partition("/")
    if service.startswith("grpc.reflection") or service in ("docs", "openapi.json"):
        return set(Role)
    if service == "metrics":
        return {Role.METRICS, Role.CALLER, Role.ADMIN}
    if service == "endcap.v1.CatalogService":
        return {Role.CATALOG, Role.ADMIN}
    if service == "endcap.v1.RegistryService" and not method.startswith(("Get", "List", "Compare")):
        return {Role.ADMIN}
    if service == "models" and verb == "POST":
        return {Role.ADMIN}
    return {Role.CALLER, Role.ADMIN}


def attempts(path, verb="POST"):
    """Each `authorization` header, and the refusal that it must get, if any."""
    for header in ("", "Bearer ", "Bearer " + TOKENS[Role.ADMIN][:-1], TOKENS[Role.ADMIN], "Basic !"):
        yield header.strip(), "UNAUTHENTICATED"
    for role, token in TOKENS.items():
        yield f"Bearer {token}", None if role in holders(path, verb) else "PERMISSION_DENIED"


@pytest.fixture
def guarded(tmp_path, monkeypatch, caplog):
    apps, build = [], http_routes.application
    monkeypatch.setattr(http_routes, "application", lambda *parts: apps.append(build(*parts)) or apps[-1])
    caplog.set_level(logging.INFO, "endcap_services")
    with serving(tmp_path, tokens={role: Secret(token) for role, token in TOKENS.items()}, access_log=True) as served:
        yield served, apps[0]
    assert "token-of-the-tests" not in caplog.text


def test_every_grpc_method_but_health_needs_its_token(guarded):
    served, _ = guarded
    with Client(served.address, token=TOKENS[Role.METRICS]) as client:
        database = ProtoReflectionDescriptorDatabase(client.channel)
        pool = DescriptorPool(database)
        methods = [method for name in database.get_services() for method in pool.FindServiceByName(name).methods]
    assert len(methods) > 40
    with grpc.insecure_channel(served.address) as channel:
        for method in methods:
            path = f"/{method.containing_service.full_name}/{method.name}"
            is_health = path.startswith("/grpc.health.")
            for header, expected in [("", None)] if is_health else attempts(path):
                call = channel.stream_stream(path)(iter([b""]), metadata=[("authorization", header)], timeout=30)
                try:
                    next(call, None)
                    code = None
                except grpc.RpcError as error:
                    code = error.code().name
                call.cancel()
                assert (code if code in REFUSED else None) == expected, (path, header)


def test_every_http_route_but_health_needs_its_token(guarded):
    served, app = guarded
    assert len(app.routes) > 40
    for route in app.routes:
        path, verb = (
            route.path_format.format(item_id=1001, name="bundles", version=1, number=1),
            max(route.methods - {"HEAD"}),
        )
        for header, expected in [("", None)] if path in ("/healthz", "/livez") else attempts(path, verb):
            status = served.http.request(verb, path, json={}, headers={"authorization": header}).status_code
            assert (status if status in REFUSED.values() else None) == REFUSED.get(expected), (path, header)
            assert status != 500


def test_a_browser_gives_the_token_as_a_password(guarded):
    served, _ = guarded
    for path in ("/", "/docs", "/metrics", "/bundles/1001"):
        assert 'Basic realm="Endcap"' in served.http.get(path).headers.get_list("www-authenticate")
    assert served.http.get("/metrics", auth=httpx.BasicAuth("anyone", TOKENS[Role.METRICS])).status_code == 200


@pytest.mark.parametrize("option", ["grpc", "http"])
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "shop.example"])
def test_any_address_but_loopback_needs_a_caller_token(tmp_path, option, host):
    address = {option: Address(host, 0)}
    with pytest.raises(InvalidArgumentError, match=f"--token: is required.*--{option}"):
        Settings(tmp_path, **address, tokens={Role.ADMIN: Secret(TOKENS[Role.ADMIN])})
    assert Settings(tmp_path, **address, tokens={Role.CALLER: Secret(TOKENS[Role.CALLER])})


def test_tokens_in_a_file_rotate_and_an_emptied_file_opens_nothing(tmp_path, monkeypatch):
    def accepted():
        found = []
        for token in (old, new, ""):
            try:
                access.check(Role.CALLER, f"Bearer {token}")
                found.append(token)
            except UnauthenticatedError:
                pass
        return found

    monkeypatch.setattr(tokens, "REREAD_SECONDS", -1)
    old, new, file = "o" * 20, "n" * 20, tmp_path / "token"
    file.write_text(old)
    access = Access({Role.CALLER: Secret(file=file)})
    for content, expected in [(f"\ufeff{new} \r\n\r\n{old}\r\n", [old, new]), (new, [new]), ("\n", []), (old, [old])]:
        file.write_text(content)
        assert accepted() == expected
    file.unlink()
    assert accepted() == []


@pytest.mark.parametrize("content", [b"", b"\n", b"short", "é".encode() * 20, b"\xff" * 20])
def test_a_bad_token_file_is_named_and_not_quoted(tmp_path, content):
    (file := tmp_path / "token").write_bytes(content)
    with pytest.raises(InvalidArgumentError, match=r"^--catalog-token-file: ") as failure:
        Access({Role.CATALOG: Secret(file=file)})
    assert "short" not in str(failure.value)
