"""The generator's own gRPC and HTTP, against grpcio, h2 and the standard library."""

import itertools
import random
import socket
import ssl
import threading
import time
from contextlib import ExitStack
from dataclasses import replace

import grpc
import h2.config
import h2.connection
import h2.events
import hpack
import pytest
import trustme
from h2.errors import ErrorCodes
from h2.settings import SettingCodes, Settings
from hypothesis import given
from hypothesis import strategies as st

from endcap.channels import Tls
from endcap_cli.loadtest.engine import ClosedLoop, FixedRate, Target, run
from endcap_cli.loadtest.engine.callers import call_once
from endcap_cli.loadtest.engine.header_blocks import ReplyHeaders, RequestHeaders
from endcap_services.errors import InvalidArgumentError, PreconditionError
from tests.loadtest.planted import PATH, STREAM, echo, echoed, grpc_server, http_server, socket_server
from tests.support.processes import free_port

SMALL = [b"", b"a", b"bc" * 100]


def test_messages_of_any_size_pass_both_ways():
    # Either side of a frame and of the first window, and together more than a window is renewed by.
    requests = [random.Random(size).randbytes(size) for size in (0, 16_379, 16_380, 65_530, 65_531, 3_000_000)]
    with grpc_server() as target:
        assert not echoed(target, requests, 48, connections=1).errors


def test_each_message_of_a_stream_is_checked_and_its_last_status_counts():
    def handler(request, context):
        yield from [request, request, b"other" if request == b"wrong" else request]
        if request == b"fails":
            context.abort(grpc.StatusCode.DATA_LOSS, "late")

    requests = [b"x" * 40_000, b"wrong", b"fails"]
    with grpc_server(handler) as target:
        result = run(
            target, STREAM, requests, FixedRate(100), seconds=0.025, warm_up=0, check=lambda i, r: r == requests[i]
        )
    assert (result.ok, result.errors) == (1, {"WRONG_REPLY": 1, "DATA_LOSS": 1})


def test_the_server_gets_the_token_the_deadline_and_as_many_connections_as_were_asked_for():
    seen = []

    def handler(request, context):
        seen.append((context.peer(), dict(context.invocation_metadata())["authorization"], context.time_remaining()))
        return request

    with grpc_server(handler) as target:
        run(
            replace(target, token="a b"), PATH, SMALL, FixedRate(200), seconds=0.1, warm_up=0, timeout=30, connections=3
        )
    peers, tokens, deadlines = zip(*seen, strict=True)
    assert (len(set(peers)), set(tokens)) == (3, {"Bearer a b"})
    assert all(0 < deadline < 31 for deadline in deadlines)


def test_connections_that_age_out_cost_no_call_and_none_is_counted_twice():
    peers = []

    def handler(request, context):
        peers.append(context.peer())
        time.sleep(0.005)
        return request

    with grpc_server(handler, options=[("grpc.max_connection_age_ms", 100)]) as target:
        options = {"seconds": 60, "warm_up": 0, "connections": 1}
        result = run(target, PATH, SMALL, ClosedLoop(4), stop=lambda: len(set(peers)) > 3, **options)
    assert (result.stopped, result.errors) == (True, {})
    assert result.sent == result.ok == len(peers)


def test_connections_are_spread_over_those_of_a_hosts_addresses_that_answer(monkeypatch):
    seen, resolve = set(), socket.getaddrinfo
    with grpc_server(lambda *_: seen.add(1) or b"") as first, grpc_server(lambda *_: seen.add(2) or b"") as second:
        ports = [free_port(), first.host_and_port()[1], second.host_and_port()[1]]
        found = [entry for port in ports for entry in resolve("127.0.0.1", port)]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
        result = run(first, PATH, SMALL, FixedRate(100), seconds=0.1, warm_up=0, connections=3)
    assert (seen, result.errors) == ({1, 2}, {})


def test_it_reconnects_to_a_server_that_comes_back():
    address, first_call, second_life = f"127.0.0.1:{free_port()}", threading.Event(), threading.Event()

    def restart():
        first_call.wait()
        servers.close()
        time.sleep(0.2)
        servers.enter_context(grpc_server(lambda *_: second_life.set() or b"", address=address))

    with ExitStack() as servers:
        target = servers.enter_context(grpc_server(lambda *_: first_call.set() or b"", address=address))
        (thread := threading.Thread(target=restart)).start()
        result = run(target, PATH, SMALL, ClosedLoop(1), seconds=60, warm_up=0, stop=second_life.is_set)
        thread.join()
    assert result.stopped
    assert "UNAVAILABLE" in result.errors


def awkward_server(settings, refuses=lambda: False):
    """An echo by h2, which rejects any breach of the protocol, and here uses the parts of it that grpcio does not."""

    def handle(client):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server, bodies, rng = h2.connection.H2Connection(h2.config.H2Configuration(False)), {}, random.Random(0)
        server.local_settings = Settings(client=False, initial_values=settings)
        server.initiate_connection()
        server.ping(b"8 bytes.")
        while True:
            outgoing = server.data_to_send()
            while outgoing:
                outgoing = outgoing[client.send(outgoing[: rng.choice([1, 4, 9, 5000])]) :]
            if not (data := client.recv(65536)):
                return
            for event in server.receive_data(data):
                if isinstance(event, h2.events.DataReceived):
                    bodies[event.stream_id] = bodies.get(event.stream_id, b"") + event.data
                    server.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded) and refuses():
                    server.reset_stream(event.stream_id, ErrorCodes.REFUSED_STREAM)
                elif isinstance(event, h2.events.StreamEnded):
                    stream, body = event.stream_id, bodies.pop(event.stream_id)
                    server.send_headers(stream, [(":status", "200"), ("turn", str(rng.randrange(3)))])
                    server.send_data(stream, body[:3], pad_length=7)
                    server.send_data(stream, body[3:])
                    # Once, more than one frame holds.
                    filler = [("filler", "Z" * 17_000)] if stream == 1 else []
                    server.send_headers(stream, [*filler, ("grpc-status", "0")], end_stream=True)

    return socket_server(handle)


@pytest.mark.parametrize(
    "settings",
    [
        {SettingCodes.INITIAL_WINDOW_SIZE: 40},
        {SettingCodes.MAX_CONCURRENT_STREAMS: 1},
        {SettingCodes.HEADER_TABLE_SIZE: 0},
    ],
)
def test_it_keeps_to_a_servers_settings_and_reads_frames_however_they_are_cut(settings):
    with awkward_server(settings) as address:
        assert not echoed(Target(address), SMALL, 20, connections=1).errors


def test_a_refused_stream_is_sent_once_more():
    with awkward_server({}, refuses=iter([True, False, True, True]).__next__) as address:
        assert call_once(Target(address), PATH, b"again") == ("OK", "", b"again")
        assert call_once(Target(address), PATH, b"again").status == "UNAVAILABLE"


HEADERS = st.dictionaries(st.sampled_from([b"a", b"b", b"grpc-status"]), st.sampled_from([b"0", b"8", b"x" * 30]))


@given(st.lists(HEADERS, max_size=30), st.sampled_from([0, 40, 80, 4096]))
def test_remembering_header_blocks_never_changes_their_meaning(replies, table_size):
    encoder, decoder, ours = hpack.Encoder(), hpack.Decoder(), ReplyHeaders()
    encoder.header_table_size = table_size
    assert [ours.read(encoder.encode(headers)) for headers in replies] == replies

    sent = [(name.decode(), value.decode()) for headers in replies[:2] for name, value in headers.items()]
    request = RequestHeaders(sent)
    for turn in range(8):
        if turn == 4:
            request.limit_table(table_size)
            decoder.max_allowed_table_size = table_size
        assert decoder.decode(request.block()) == sent


def test_http_posts_and_gets_with_the_token_whether_or_not_connections_are_kept():
    turns = itertools.count()

    def answer(path, headers, body):
        code = 200 if headers["authorization"] == "Bearer t" else 401
        return code, {"connection": "close"} if next(turns) % 3 == 0 else {}, body or path.removeprefix("/x/").encode()

    with http_server(answer) as address:
        for protocol in ("http", "http-get"):
            assert not echoed(Target(address, protocol, "t"), [b"1", b"22"], 20, path="/x/").errors


@pytest.mark.parametrize(
    ("code", "body", "status"),
    [
        (429, b'{"code":"RESOURCE_EXHAUSTED","message":"busy"}', "RESOURCE_EXHAUSTED"),
        (502, b"<html>\xff", "HTTP_502"),
        (500, b'{"code":"OK","message":""}', "HTTP_500"),
        (301, b"[]", "HTTP_301"),
    ],
)
def test_an_http_error_has_its_grpc_name_if_it_gives_one(code, body, status):
    with http_server(lambda *_: (code, {}, body)) as address:
        assert call_once(Target(address, "http"), "/", b"{}").status == status


def test_a_late_http_reply_is_not_taken_for_the_next_calls():
    def answer(_path, _headers, body):
        time.sleep(0.3 if body == b"late" else 0)
        return 200, {}, body

    with http_server(answer) as address:
        result = echoed(Target(address, "http"), [b"late", *[b"%d" % n for n in range(5000)]], 5, 1, timeout=0.2)
    assert set(result.errors) == {"DEADLINE_EXCEEDED"}


def test_mutual_tls_works_on_both_transports_and_the_server_is_verified(tmp_path):
    authority = trustme.CA()
    ours, theirs = authority.issue_cert("caller"), authority.issue_cert("endcap.test")
    authority.cert_pem.write_to_path(tmp_path / "ca")
    ours.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    ours.private_key_pem.write_to_path(tmp_path / "key")
    tls = Tls(tmp_path / "ca", tmp_path / "cert", tmp_path / "key", "endcap.test")

    pair = (theirs.private_key_pem.bytes(), theirs.cert_chain_pems[0].bytes())
    credentials = grpc.ssl_server_credentials([pair], authority.cert_pem.bytes(), require_client_auth=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    theirs.configure_cert(context)
    authority.configure_trust(context)
    with (
        grpc_server(echo, credentials=credentials) as by_grpc,
        http_server(lambda _path, _headers, body: (200, {}, body), context) as address,
    ):
        for target in (by_grpc, Target(address, "http")):
            assert not echoed(replace(target, tls=tls), [b"a", b"b" * 300_000], 10).errors
            for wrong in (replace(tls, ca=None), replace(tls, server_name="other.test")):
                with pytest.raises(PreconditionError, match="CERTIFICATE_VERIFY_FAILED"):
                    call_once(replace(target, tls=wrong), PATH, b"")
        with pytest.raises(PreconditionError, match="cannot connect"):
            call_once(replace(by_grpc, tls=replace(tls, cert=None, key=None)), PATH, b"")
        with pytest.raises(PreconditionError, match="PEM"):
            call_once(replace(by_grpc, tls=replace(tls, key=tmp_path / "ca")), PATH, b"")


def test_a_wrong_port_is_explained():
    with pytest.raises(PreconditionError, match="no server answers"):
        call_once(Target(f"127.0.0.1:{free_port()}"), PATH, b"")
    with (
        socket_server(
            lambda client: client.recv(999) and client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        ) as address,
        pytest.raises(PreconditionError, match="does not speak gRPC"),
    ):
        call_once(Target(address), PATH, b"")
    with grpc_server() as target:
        assert call_once(replace(target, protocol="http"), PATH, b"{}").status == "UNAVAILABLE"


@pytest.mark.parametrize("address", ["", "127.0.0.1", ":80", "127.0.0.1:x", "http://127.0.0.1:80", "127.0.0.1:80\r\nx"])
def test_a_target_is_a_host_and_a_port(address):
    with pytest.raises(InvalidArgumentError, match="HOST:PORT"):
        Target(address).host_and_port()
