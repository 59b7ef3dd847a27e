"""The clients, against a bare gRPC server that records what it is sent."""

import asyncio
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from typing import NamedTuple

import click
import grpc
import pytest
import trustme
from click.testing import CliRunner

from endcap.channels import open_channel
from endcap.client import AsyncClient, Client, Tls
from endcap.service_config import service_config
from endcap.services import services
from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap.v1.forecast_pb2 import StreamForecastsRequest
from endcap.v1.registry_pb2 import ImportVersionRequest, PromoteRequest
from endcap_cli.connecting import connection_options
from endcap_services.api.methods import methods_of
from tests.support.servers import refusal

TEAPOT = GetBundleRequest(item_id="1001")
PUBLISHED = files("endcap").joinpath("service_config.json").read_text()


class Seen(NamedTuple):
    authorization: list
    seconds: float


class Recorder(grpc.GenericRpcHandler):
    """Answers any call with one empty message, once it has given each of `failures`."""

    def __init__(self):
        self.seen, self.failures = [], []

    def service(self, details):
        return grpc.stream_stream_rpc_method_handler(self.answer)

    def answer(self, requests, context):
        list(requests)
        tokens = [value for key, value in context.invocation_metadata() if key == "authorization"]
        self.seen.append(Seen(tokens, context.time_remaining()))
        if self.failures:
            context.abort(self.failures.pop(), "as planned")
        yield b""


@contextmanager
def recording(credentials=None):
    recorder = Recorder()
    server = grpc.server(ThreadPoolExecutor(2), [recorder])
    port = server.add_secure_port("127.0.0.1:0", credentials or grpc.insecure_server_credentials())
    recorder.address = f"127.0.0.1:{port}"
    server.start()
    try:
        yield recorder
    finally:
        server.stop(0).wait()


@pytest.fixture
def server():
    with recording() as recorder:
        yield recorder


def test_the_published_config_is_the_one_that_the_protos_give():
    cure = "python -m endcap.service_config > protos/endcap/service_config.json"
    assert json.loads(PUBLISHED) == service_config(), cure


def test_every_call_has_a_deadline_and_only_those_safe_to_repeat_are_retried(server):
    unrepeated = set()
    with open_channel(server.address, options={"grpc.service_config": PUBLISHED}) as channel:
        for method in (method for service in services().values() for method in methods_of(service)):
            server.failures = [grpc.StatusCode.UNAVAILABLE]
            if channel.unary_unary(method.path).future(b"").exception():
                unrepeated.add(method.name)
    limited = [name for policy in json.loads(PUBLISHED)["methodConfig"] if policy["timeout"] for name in policy["name"]]
    assert len(limited) == sum(len(service.methods) for service in services().values())
    changes = {"UpdateItems", "Promote", "Rollback", "StartExperiment", "StopExperiment", "Prune"}
    assert unrepeated == changes | {"ExportVersion"}


def test_the_client_retries_a_stopping_server_and_not_an_overloaded_one(server):
    with Client(server.address) as client:
        server.failures = [grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED]
        client.bundles.GetBundle(TEAPOT)
        server.failures = [grpc.StatusCode.RESOURCE_EXHAUSTED]
        assert refusal(client.bundles.GetBundle, TEAPOT)[0] == "RESOURCE_EXHAUSTED"
    assert len(server.seen) == 4


def test_calls_take_turns_among_a_targets_addresses(server):
    with recording() as other, Client(f"ipv4:{server.address},{other.address}") as client:
        for _ in range(100):
            client.bundles.GetBundle(TEAPOT)
        assert min(len(server.seen), len(other.seen)) > 30


def test_each_way_of_calling_gets_the_token_and_its_deadline(server):
    with Client(server.address, token="secret\n", timeout=100, stream_timeout=1000) as client:
        client.bundles.GetBundle(TEAPOT)
        client.bundles.GetBundle.with_call(request=TEAPOT, metadata=[("x-request-id", "1")])
        client.bundles.GetBundle.future(TEAPOT, 2000).result()
        list(client.forecast.StreamForecasts(StreamForecastsRequest()))
        client.registry.ImportVersion(request_iterator=iter([ImportVersionRequest()]))
        client.registry.Promote(PromoteRequest(), metadata=[("authorization", "Bearer admin")])
    assert [seen.authorization for seen in server.seen] == [["Bearer secret"]] * 5 + [["Bearer admin"]]
    assert [seen.seconds for seen in server.seen] == pytest.approx([100, 100, 2000, 1000, 1000, 1000], rel=0.2)


def test_the_asyncio_client_does_the_same(server):
    async def call():
        tokens = iter(["first", "second", "third"])
        async with AsyncClient(server.address, token=lambda: next(tokens), timeout=100, stream_timeout=1000) as client:
            await client.bundles.GetBundle(TEAPOT)
            assert len([reply async for reply in client.forecast.StreamForecasts(StreamForecastsRequest())]) == 1
            server.failures = [grpc.StatusCode.UNAVAILABLE]
            await client.bundles.GetBundle(TEAPOT, timeout=2000)

    asyncio.run(call())
    assert [seen.authorization for seen in server.seen] == [
        [f"Bearer {t}"] for t in ("first", "second", "third", "third")
    ]
    assert [seen.seconds for seen in server.seen] == pytest.approx([100, 1000, 2000, 2000], rel=0.2)


@pytest.mark.parametrize("token", ["sécret", "secret\nsecret"])
def test_a_token_that_cannot_be_sent_is_not_shown(token):
    with pytest.raises(ValueError, match=r"^a token must be one line of printable ASCII$"):
        Client(token=token)


@pytest.fixture
def secured(tmp_path):
    """A server that asks for a certificate, with the files that a caller needs in `tmp_path`."""
    authority = trustme.CA()
    own, callers = authority.issue_cert("endcap.example"), authority.issue_cert("shop.example")
    for name, blob in (
        ("ca", authority.cert_pem),
        ("cert", callers.cert_chain_pems[0]),
        ("key", callers.private_key_pem),
    ):
        blob.write_to_path(tmp_path / name)
    pair = own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes()
    with recording(grpc.ssl_server_credentials([pair], authority.cert_pem.bytes(), True)) as recorder:
        yield recorder


def test_mutual_tls_checks_both_ends(secured, tmp_path):
    right = {name: tmp_path / name for name in ("ca", "cert", "key")} | {"server_name": "endcap.example"}

    async def call():
        async with AsyncClient(secured.address, tls=Tls(**right)) as client:
            await client.bundles.GetBundle(TEAPOT)

    asyncio.run(call())
    for wrong in ({"ca": None}, {"cert": None, "key": None}, {"server_name": "other.example"}):
        with Client(secured.address, tls=Tls(**right | wrong)) as client:
            assert refusal(client.registry.Promote, PromoteRequest())[0] == "UNAVAILABLE"
    assert len(secured.seen) == 1


@click.command()
@connection_options
def call_once(connection):
    click.echo(connection)
    with pickle.loads(pickle.dumps(connection)).client() as client:
        client.bundles.GetBundle(TEAPOT)


def test_a_command_takes_its_connection_from_options_variables_and_files(secured, tmp_path):
    (tmp_path / "token").write_text("\ufeff\r\nnewest \r\nolder\r\n")
    variables = {"ENDCAP_TARGET": secured.address, "ENDCAP_TLS_SERVER_NAME": "endcap.example"}
    variables |= {"ENDCAP_TOKEN_FILE": str(tmp_path / "token"), "ENDCAP_TLS_CA": str(tmp_path / "ca")}
    options = [f"--client-cert={tmp_path / 'cert'}", f"--client-key={tmp_path / 'key'}"]

    assert "newest" not in CliRunner(env=variables).invoke(call_once, options, catch_exceptions=False).output
    assert secured.seen[0].authorization == ["Bearer newest"]
    assert "go together" in CliRunner(env=variables).invoke(call_once, options[:1]).output
    (tmp_path / "token").write_text("\n")
    assert "is empty" in str(CliRunner(env=variables).invoke(call_once, options).exception)
