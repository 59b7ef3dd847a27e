"""Serves the unary endpoints as JSON over HTTP, with `GET /bundles/{item_id}` and a health check."""

import ipaddress
import socket
import threading
from collections.abc import Callable, Iterable

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from endcap_services.api.codecs import JSON, MAX_MESSAGE_BYTES, query_as_json
from endcap_services.api.statuses import Status, status_of
from endcap_services.errors import EndcapError, InvalidArgumentError
from endcap_services.serving.endpoints import Endpoint

GET_BUNDLE = "/endcap.v1.BundleService/GetBundle"


class HttpTransport:
    """Runs uvicorn on a thread of its own, on a socket that is already listening."""

    def __init__(self, endpoints: Iterable[Endpoint], listener: socket.socket, ready: Callable[[], bool]) -> None:
        app: ASGIApp = _application({e.method.path: e for e in endpoints if e.method.is_unary}, ready)
        if ipaddress.ip_address(host := listener.getsockname()[0]).is_loopback:
            # Any web page can point a name of its own at this machine, and would then count as the same origin.
            app = TrustedHostMiddleware(app, ["localhost", "*.localhost", "127.0.0.1", "[::1]", host])
        config = uvicorn.Config(
            app, log_config=None, log_level="warning", access_log=False, lifespan="off", ws="none", proxy_headers=False
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="http", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, grace_seconds: float) -> None:
        self._server.should_exit = True
        self._thread.join(grace_seconds)


def _application(endpoints: dict[str, Endpoint], ready: Callable[[], bool]) -> Starlette:
    async def get_bundle(request: Request) -> Response:
        endpoint = endpoints[GET_BUNDLE]
        pairs = [*request.query_params.multi_items(), *request.path_params.items()]
        return await _respond(endpoint, query_as_json(pairs, endpoint.method.request_type))

    async def post(request: Request) -> Response:
        endpoint = endpoints.get(request.scope["path"])
        if endpoint is None:
            raise HTTPException(404)
        if endpoint.guard:
            endpoint.guard(request.headers.get("authorization", ""))
        return await _respond(endpoint, await _json_body(request))

    async def health(request: Request) -> Response:
        serving = ready()
        return JSONResponse({"status": "SERVING" if serving else "NOT_SERVING"}, 200 if serving else 503)

    routes = [
        Route("/bundles/{item_id:path}", get_bundle),
        Route("/healthz", health),
        Route("/{service}/{method}", post, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _no_route, EndcapError: _bad_request})


async def _respond(endpoint: Endpoint, request: bytes) -> Response:
    try:
        reply = endpoint.cached(JSON, request) or await run_in_threadpool(endpoint.compute, JSON, request)
    except Exception as error:
        return _refusal(status_of(error))
    return Response(reply, media_type="application/json")


async def _json_body(request: Request) -> bytes:
    # Browsers let any page post a form or plain text here, but not JSON.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise InvalidArgumentError("Content-Type", "must be application/json")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise InvalidArgumentError("request", f"is larger than {MAX_MESSAGE_BYTES:,} bytes")
    return bytes(body)


def _refusal(status: Status) -> Response:
    return Response(status.to_json(), status.http_code, media_type="application/json")


async def _bad_request(request: Request, error: Exception) -> Response:
    return _refusal(status_of(error))


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    hint = "no such route; GET /bundles/{item_id}, or POST JSON to a path such as " + GET_BUNDLE
    return _refusal(Status("UNIMPLEMENTED", error.status_code, hint))
