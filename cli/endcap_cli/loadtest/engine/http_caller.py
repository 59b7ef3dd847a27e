"""Calls over HTTP/1.1, one at a time on each connection. It opens as many as there are calls in flight."""

import asyncio
import json
import time
from collections import deque
from typing import cast

import httptools

from endcap_cli.loadtest.engine.calls import OK, UNAVAILABLE, Call, Caller, Connection, Finish
from endcap_cli.loadtest.engine.plan import ClosedLoop, Plan

#: Servers close idle connections, and a call sent at that moment would fail.
IDLE_SECONDS = 2.0


class HttpCaller(Caller):
    application_protocol = "http/1.1"

    def __init__(self, plan: Plan, finish: Finish) -> None:
        super().__init__(plan, finish)
        #: Taken in turn, so that the calls spread over a server's workers.
        self.idle: deque[HttpConnection] = deque()
        self._path = plan.path.encode()
        headers = [("host", self.authority), *self.identity]
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in headers).encode()

    async def connect_first(self) -> None:
        mode = self.plan.mode
        for _ in range(self.plan.share(mode.concurrency if isinstance(mode, ClosedLoop) else self.plan.connections)):
            self.idle.append(connection := HttpConnection(self))
            await self.connect(connection)

    def send(self, call: Call) -> None:
        while self.idle:
            connection = self.idle.popleft()
            if connection in self.connections and call.started - connection.last_used < IDLE_SECONDS:
                break
            connection.fail("idle")
        else:
            self.connect_soon(connection := HttpConnection(self))
        connection.carry(call)

    def request_for(self, call: Call) -> bytes:
        request = self.plan.requests[call.index]
        if self.plan.target.protocol == "http-get":
            return b"GET %b%b HTTP/1.1\r\n%b\r\n" % (self._path, request, self._headers)
        form = b"POST %b HTTP/1.1\r\n%bcontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
        return form % (self._path, self._headers, len(request), request)


class HttpConnection(Connection):
    def __init__(self, caller: HttpCaller) -> None:
        super().__init__(caller)
        self.last_used = time.perf_counter()
        self._caller = caller
        self._parser = httptools.HttpResponseParser(self)
        self._call: Call | None = None
        self._body: list[bytes] = []
        self._complete = self._reusable = self._closed = False

    def carry(self, call: Call) -> None:
        self._call, call.abandon = call, self._abandon
        if self.transport:
            call.sent = True
            self.transport.write(self._caller.request_for(call))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if self._closed:
            self.transport.abort()
        elif self._call:
            self.carry(self._call)

    def receive(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.fail("the server does not speak HTTP/1.1 there")
        if self._complete and self._call:
            self._deliver(self._call)

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        self._complete, self._reusable = self._parser.get_status_code() >= 200, self._parser.should_keep_alive()

    def fail(self, reason: str) -> None:
        call, self._call, self._closed = self._call, None, True
        self._caller.connections.discard(self)
        if self.transport:
            self.transport.abort()
        if call:
            self._caller.finish(call, UNAVAILABLE, reason, ())

    def _deliver(self, call: Call) -> None:
        code, body = self._parser.get_status_code(), b"".join(self._body)
        self._call, self._body, self._complete = None, [], False
        if self._reusable:
            self.last_used = time.perf_counter()
            self._caller.idle.append(self)
        else:
            self.fail("the server asked to close")
        if code < 300:
            self._caller.finish(call, OK, "", (body,))
        else:
            self._caller.finish(call, *_refusal(code, body), ())

    def _abandon(self, _call: Call) -> None:
        self._call = None
        self.fail("abandoned")


def _refusal(code: int, body: bytes) -> tuple[str, str]:
    """Endcap's errors name their gRPC status, so that both transports report alike. A proxy's do not."""
    try:
        match json.loads(body):
            case {"code": str(status), "message": str(message)} if status != OK:
                return status[:40], message
    except ValueError:
        pass
    return f"HTTP_{code}", body[:200].decode(errors="replace")
