"""Loopback servers that behave as a test tells them to."""

import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc

from endcap_cli.loadtest.engine import ClosedLoop, Target, run

PATH, STREAM = "/planted.Service/Call", "/planted.Service/Stream"


def echo(request, _context):
    return request


@contextmanager
def grpc_server(handler=echo, *, threads=4, options=(), credentials=None, address="127.0.0.1:0"):
    """Its target. The handler answers PATH, and yields the replies to STREAM."""
    server = grpc.server(ThreadPoolExecutor(threads), options=options)
    methods = {
        "Call": grpc.unary_unary_rpc_method_handler(handler),
        "Stream": grpc.unary_stream_rpc_method_handler(handler),
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("planted.Service", methods)])
    port = server.add_secure_port(address, credentials) if credentials else server.add_insecure_port(address)
    server.start()
    try:
        yield Target(f"127.0.0.1:{port}")
    finally:
        server.stop(0).wait()


@contextmanager
def _serving(server):
    server.daemon_threads = True
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def socket_server(handle):
    """Its address. `handle` gets each connection's socket."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                handle(self.request)

    return _serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler))


def http_server(answer, tls=None):
    """Its address. `answer(path, headers, body)` gives a status, headers and a body."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            code, headers, body = answer(
                self.path, self.headers, self.rfile.read(int(self.headers["content-length"] or 0))
            )
            with suppress(ConnectionError):
                self.send_response_only(code)
                for name, value in (headers | {"content-length": len(body)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET  # noqa: N815

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    return _serving(server)


def echoed(target, requests, count, concurrency=4, path=PATH, **options):
    """Run until `count` replies have come, however long that takes. Each must be its own request."""
    seen = []

    def check(index, reply):
        seen.append(index)
        return reply == requests[index]

    options = {"seconds": 60, "warm_up": 0, "timeout": 30, "connections": 2} | options
    result = run(
        target, path, requests, ClosedLoop(concurrency), check=check, stop=lambda: len(seen) >= count, **options
    )
    assert len(seen) >= count, result.error_messages
    return result
