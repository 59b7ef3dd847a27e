"""One unary RPC as JSON over HTTP."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from math import inf
from time import perf_counter
from urllib.parse import parse_qsl

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from endcap_services.api.codecs import JSON, MAX_MESSAGE_BYTES, query_as_json
from endcap_services.api.statuses import Status
from endcap_services.errors import DeadlineError, InvalidArgumentError, OverloadedError
from endcap_services.serving.browsers import refuse_other_hosts, refuse_other_sites
from endcap_services.serving.endpoints import Rpc
from endcap_services.serving.lanes import OVERLOADED
from endcap_services.serving.recorder import REQUEST_ID, Recorder, Telemetry
from endcap_services.serving.threads import CallThreads
from endcap_services.tokens import Access, Role

BASIC_CHALLENGE = "www-authenticate", 'Basic realm="Endcap"'
_JSON = "application/json"
#: By status. A browser prompts for the token only if the challenge for a password has a line of its own.
_ADVICE = {401: [("www-authenticate", "Bearer"), BASIC_CHALLENGE], 429: [("retry-after", "1")]}


class HttpCall:
    """An ASGI application. A POST has the request as its body, and a GET in its path and query."""

    def __init__(self, rpc: Rpc, access: Access, telemetry: Telemetry, threads: CallThreads) -> None:
        self._rpc, self._access, self._threads = rpc, access, threads
        self._recorder = Recorder(rpc.endpoint.method, "http", telemetry)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = perf_counter()
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        try:
            admit(self._access, self._rpc.role, headers, scope["method"])
            request = await _body(scope, receive, headers) if scope["method"] == "POST" else self._query(scope)
            reply = self._rpc.endpoint.cached(JSON, request) or await self._compute(request)
        except Exception as error:
            response = refusal(*self._recorder.finish(start, headers, error))
        else:
            response = Response(reply, media_type=_JSON)
            if self._recorder.is_detailed:
                response.headers[REQUEST_ID] = self._recorder.finish(start, headers)[1]
            else:
                self._recorder.count(start)
        await response(scope, receive, send)

    def _query(self, scope: Scope) -> bytes:
        query = scope["query_string"]
        pairs = parse_qsl(query.decode("latin-1"), keep_blank_values=True) if query else []
        return query_as_json([*pairs, *scope["path_params"].items()], self._rpc.endpoint.method.request_type)

    async def _compute(self, request: bytes) -> bytes:
        if self._rpc.lane.is_crowded():
            raise OverloadedError(OVERLOADED)
        loop = asyncio.get_running_loop()
        done: asyncio.Future[bytes | Exception] = loop.create_future()

        def work() -> None:
            outcome: bytes | Exception
            try:
                outcome = self._rpc.compute(_PATIENT, JSON, request)
            except Exception as error:
                outcome = error
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(done.set_result, outcome)

        self._threads.submit(work)
        if isinstance(outcome := await done, Exception):
            raise outcome
        return outcome


class _Patient:
    """HTTP has no deadlines."""

    def time_remaining(self) -> float:
        return inf

    def is_active(self) -> bool:
        return True


_PATIENT = _Patient()


def admit(access: Access, role: Role | None, headers: Mapping[str, str], method: str) -> None:
    refuse_other_sites(headers, is_get=method == "GET")
    if access.is_open(role):
        refuse_other_hosts(headers.get("host", "localhost"))
    else:
        access.check(role, headers.get("authorization", ""))


def refusal(status: Status, request_id: str = "") -> Response:
    response = Response(status.to_json(), status.http_code, {REQUEST_ID: request_id} if request_id else None, _JSON)
    for header in _ADVICE.get(status.http_code, ()):
        response.headers.append(*header)
    return response


async def _body(scope: Scope, receive: Receive, headers: Mapping[str, str]) -> bytes:
    # Browsers let any page post a form or plain text here, but not JSON.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
        raise InvalidArgumentError("Content-Type", f"must be {_JSON}")
    body = bytearray()
    try:
        async for chunk in Request(scope, receive).stream():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                raise InvalidArgumentError("request", f"is larger than {MAX_MESSAGE_BYTES:,} bytes")
    except ClientDisconnect:
        raise DeadlineError("the caller gave up before the request was whole") from None
    return bytes(body)
