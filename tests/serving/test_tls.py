import ssl
from contextlib import contextmanager

import grpc
import httpx
import pytest
import trustme

from endcap.v1.bundles_pb2 import GetBundleRequest
from endcap.v1.bundles_pb2_grpc import BundleServiceStub
from endcap_services.errors import InvalidArgumentError
from endcap_services.serving.settings import ANY_LOCAL_PORT, Settings
from endcap_services.serving.tls import Tls
from endcap_services.serving.worker import Worker

AUTHORITY, STRANGER = trustme.CA(), trustme.CA()


@pytest.fixture
def files(tmp_path):
    issued = AUTHORITY.issue_cert("127.0.0.1")
    blobs = {"cert": issued.cert_chain_pems[0], "key": issued.private_key_pem, "ca": AUTHORITY.cert_pem}
    for name, blob in blobs.items():
        blob.write_to_path(tmp_path / name)
    return [tmp_path / name for name in blobs]


@contextmanager
def secure_stub(worker, identity=None):
    own = (identity.private_key_pem.bytes(), identity.cert_chain_pems[0].bytes()) if identity else ()
    credentials = grpc.ssl_channel_credentials(AUTHORITY.cert_pem.bytes(), *own)
    with grpc.secure_channel(str(worker.grpc_address), credentials) as channel:
        yield BundleServiceStub(channel)


def answers(worker, identity):
    """Whether gRPC does, and whether HTTP does."""
    with secure_stub(worker, identity) as stub:
        over_grpc = stub.GetBundle.future(GetBundleRequest(item_id="1001"), timeout=30).code().name == "OK"
    context = ssl.create_default_context(cadata=AUTHORITY.cert_pem.bytes().decode())
    if identity:
        identity.configure_cert(context)
    try:
        return over_grpc, httpx.get(
            f"https://{worker.http_address}/bundles/1001", verify=context, trust_env=False
        ).is_success
    except httpx.TransportError:
        return over_grpc, False


def test_tls_is_on_both_ports_and_plain_text_on_neither(home, files):
    with Worker(Settings(home, tls=Tls.of(*files[:2], None))) as worker:
        assert answers(worker, None) == (True, True)
        with grpc.insecure_channel(str(worker.grpc_address)) as channel:
            assert BundleServiceStub(channel).GetBundle.future(GetBundleRequest()).code().name == "UNAVAILABLE"
        with pytest.raises(httpx.TransportError):
            httpx.get(f"http://{worker.http_address}/healthz", trust_env=False)
        with secure_stub(worker) as stub:
            from_a_page = stub.GetBundle.future(GetBundleRequest(), metadata=[("sec-fetch-site", "cross-site")])
            assert from_a_page.code().name == "PERMISSION_DENIED"


def test_mutual_tls_admits_only_its_authority_and_probes_have_a_port_of_their_own(home, files):
    with Worker(Settings(home, tls=Tls.of(*files), health=ANY_LOCAL_PORT)) as worker:
        assert answers(worker, AUTHORITY.issue_cert("till.example")) == (True, True)
        assert answers(worker, STRANGER.issue_cert("till.example")) == (False, False)
        assert answers(worker, None) == (False, False)
        with httpx.Client(base_url=f"http://{worker.health_address}", trust_env=False) as probe:
            statuses = [probe.get(path).status_code for path in ("/healthz", "/livez", "/bundles/1001", "/metrics")]
        assert statuses == [200, 200, 404, 404]


@pytest.mark.parametrize(
    ("chosen", "option"),
    [
        ((0, None, None), "--tls-key"),
        ((None, None, 2), "--tls-cert"),
        ((2, 1, None), "--tls-cert"),
        ((0, 1, 1), "--tls-client-ca"),
    ],
)
def test_bad_files_are_named(files, chosen, option):
    with pytest.raises(InvalidArgumentError, match=f"^{option}: "):
        Tls.of(*(None if place is None else files[place] for place in chosen))


def test_the_native_engine_refuses_what_it_lacks(tmp_path, files):
    with pytest.raises(InvalidArgumentError, match=r"^--tls-cert: "):
        Settings(tmp_path, engine="native", tls=Tls.of(*files))
    with pytest.raises(InvalidArgumentError, match=r"^--connection-age: "):
        Settings(tmp_path, engine="native", connection_age_seconds=60)
