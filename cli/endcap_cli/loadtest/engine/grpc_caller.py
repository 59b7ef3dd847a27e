"""gRPC calls with one request each, written as HTTP/2 frames (RFC 9113).

Python's gRPC and HTTP/2 clients spend about as much CPU on a call as a server does, so they would measure themselves.
"""

import asyncio
import math
import struct
from collections.abc import Iterator
from typing import cast
from urllib.parse import unquote

import grpc
import hpack

from endcap_cli.loadtest.engine.calls import OK, UNAVAILABLE, Call, Caller, Connection, Finish
from endcap_cli.loadtest.engine.header_blocks import ReplyHeaders, RequestHeaders
from endcap_cli.loadtest.engine.plan import Plan

# Frame types, flags, settings and error codes.
DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 6, 7, 8, 9
END_STREAM, ACK, END_HEADERS, PADDED, PRIORITY = 1, 1, 4, 8, 32
HEADER_TABLE_SIZE, ENABLE_PUSH, MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE = 1, 2, 3, 4
REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 7, 8, 11

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
FIRST_WINDOW, LARGEST_FRAME, LARGEST_NUMBER = 65_535, 16_384, 2**31 - 1

#: Length and type in one word, then flags and stream.
_FRAME_HEAD = struct.Struct(">IBI")
_MESSAGE_HEAD = struct.Struct(">BI")
_SETTING = struct.Struct(">HI")

_STATUS_NAMES = {b"%d" % code.value[0]: code.name for code in grpc.StatusCode}
_RESET_STATUSES = {CANCEL: "CANCELLED", ENHANCE_YOUR_CALM: "RESOURCE_EXHAUSTED"}


class GrpcCaller(Caller):
    application_protocol = "h2"

    def __init__(self, plan: Plan, finish: Finish) -> None:
        super().__init__(plan, finish)
        self.headers = [
            (":method", "POST"),
            (":scheme", "https" if plan.target.tls else "http"),
            (":path", plan.path),
            (":authority", self.authority),
            ("content-type", "application/grpc"),
            ("te", "trailers"),
            ("grpc-accept-encoding", "identity"),
            ("grpc-timeout", f"{math.ceil(plan.timeout * 1000)}m"),
            *self.identity,
        ]
        self._lanes = [GrpcConnection(self) for _ in range(plan.share(plan.connections))]

    async def connect_first(self) -> None:
        for connection in self._lanes:
            await self.connect(connection)
        for connection in self._lanes:
            await connection.greeted.wait()
            if connection.failure:
                raise ConnectionError(connection.failure)

    def send(self, call: Call) -> None:
        lane = call.lane % len(self._lanes)
        if self._lanes[lane].retired:
            self._lanes[lane] = GrpcConnection(self)
            self.connect_soon(self._lanes[lane])
        self._lanes[lane].carry(call)


class _Stream:
    __slots__ = ("call", "received", "unsent", "window")

    def __init__(self, call: Call, unsent: memoryview, window: int) -> None:
        self.call = call
        self.unsent = unsent
        self.window = window
        self.received: list[bytes] = []


class GrpcConnection(Connection):
    def __init__(self, caller: GrpcCaller) -> None:
        super().__init__(caller)
        #: Set once the server has sent its settings, or the connection has failed.
        self.greeted = asyncio.Event()
        #: Whether it takes no more calls.
        self.retired = False
        self.failure = ""
        self._caller = caller
        self._loop = asyncio.get_running_loop()
        self._keeps_replies = caller.plan.check is not None
        self._request_headers, self._reply_headers = RequestHeaders(caller.headers), ReplyHeaders()
        #: Calls with no stream yet, in order.
        self._waiting: dict[Call, None] = {}
        self._streams: dict[int, _Stream] = {}
        #: Streams whose request has run out of flow-control window.
        self._held: dict[int, _Stream] = {}
        self._next_stream_id = 1
        self._most_streams = 0
        self._window = self._stream_window = FIRST_WINDOW
        self._unacknowledged_bytes = 0
        self._partial_frame = self._partial_block = b""
        self._block_ends_stream = self._paused = self._flush_due = False
        self._outgoing: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._outgoing.append(PREFACE)
        self._frame(SETTINGS, 0, 0, _SETTING.pack(ENABLE_PUSH, 0) + _SETTING.pack(INITIAL_WINDOW_SIZE, LARGEST_NUMBER))
        self._frame(WINDOW_UPDATE, 0, 0, (LARGEST_NUMBER - FIRST_WINDOW).to_bytes(4))
        self._flush()

    def carry(self, call: Call) -> None:
        call.abandon = self._abandon
        self._waiting[call] = None
        self._flush_soon()

    def fail(self, reason: str) -> None:
        if self.failure:
            return
        self.failure, self.retired = reason, True
        self.greeted.set()
        self._caller.connections.discard(self)
        if self.transport:
            self.transport.abort()
        calls = [*(stream.call for stream in self._streams.values()), *self._waiting]
        self._streams, self._held, self._waiting = {}, {}, {}
        for call in calls:
            self._caller.finish(call, UNAVAILABLE, reason, ())

    def pause_writing(self) -> None:
        self._paused = True

    def resume_writing(self) -> None:
        self._paused = False
        self._flush_soon()

    # Writing

    def _frame(self, kind: int, flags: int, stream_id: int, payload: bytes | memoryview) -> None:
        self._outgoing.append(_FRAME_HEAD.pack(len(payload) << 8 | kind, flags, stream_id) + payload)

    def _flush_soon(self) -> None:
        """So that calls which start together share one write."""
        if not self._flush_due:
            self._flush_due = True
            self._loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_due = False
        if self.failure or not self.transport:
            return
        while self._waiting and len(self._streams) < self._most_streams and not self._paused:
            self._start(next(iter(self._waiting)))
        if self._outgoing:
            self.transport.write(b"".join(self._outgoing))
            self._outgoing.clear()
        if self.retired and not self._streams:
            self.fail("retired")

    def _start(self, call: Call) -> None:
        del self._waiting[call]
        request = self._caller.plan.requests[call.index]
        stream_id, call.stream_id, call.sent = self._next_stream_id, self._next_stream_id, True
        stream = _Stream(call, memoryview(_MESSAGE_HEAD.pack(0, len(request)) + request), self._stream_window)
        self._streams[stream_id] = stream
        self._frame(HEADERS, END_HEADERS, stream_id, self._request_headers.block())
        self._send_request(stream_id, stream)
        self._next_stream_id += 2
        if self._next_stream_id > LARGEST_NUMBER:
            self._retire(stream_id)

    def _send_request(self, stream_id: int, stream: _Stream) -> None:
        while (size := min(len(stream.unsent), LARGEST_FRAME, stream.window, self._window)) > 0:
            piece, stream.unsent = stream.unsent[:size], stream.unsent[size:]
            stream.window -= size
            self._window -= size
            self._frame(DATA, 0 if stream.unsent else END_STREAM, stream_id, piece)
            if not stream.unsent:
                return
        self._held[stream_id] = stream

    def _resume_held(self) -> None:
        held, self._held = self._held, {}
        for stream_id, stream in held.items():
            self._send_request(stream_id, stream)

    def _abandon(self, call: Call) -> None:
        if call in self._waiting:
            del self._waiting[call]
        else:
            self._forget(call.stream_id)
            self._frame(RST_STREAM, 0, call.stream_id, CANCEL.to_bytes(4))
            self._flush_soon()

    def _forget(self, stream_id: int) -> _Stream | None:
        self._held.pop(stream_id, None)
        return self._streams.pop(stream_id, None)

    # Reading

    def receive(self, data: bytes) -> None:
        data, start = self._partial_frame + data, 0
        if not self.greeted.is_set() and len(data) > 3 and data[3] != SETTINGS:
            return self.fail("the server does not speak gRPC there")
        # What the replies lead to goes out in one write, below.
        self._flush_due = True
        try:
            while len(data) - start >= _FRAME_HEAD.size and not self.failure:
                length_and_kind, flags, stream_id = _FRAME_HEAD.unpack_from(data, start)
                end = start + _FRAME_HEAD.size + (length_and_kind >> 8)
                if end > len(data):
                    break
                self._read_frame(length_and_kind & 0xFF, flags, stream_id, data[start + _FRAME_HEAD.size : end])
                start = end
        except (hpack.HPACKError, struct.error) as error:
            self.fail(f"the server sent a damaged frame: {error}")
        self._partial_frame = data[start:]
        return self._flush()

    def _read_frame(self, kind: int, flags: int, stream_id: int, payload: bytes) -> None:
        if kind == HEADERS:
            self._block_ends_stream = bool(flags & END_STREAM)
            self._read_block(flags, stream_id, _unpadded(flags, payload)[5 if flags & PRIORITY else 0 :])
        elif kind == DATA:
            self._read_data(flags, stream_id, payload)
        elif kind == CONTINUATION:
            self._read_block(flags, stream_id, self._partial_block + payload)
        elif kind == WINDOW_UPDATE:
            if not stream_id:
                self._window += int.from_bytes(payload)
            elif stream := self._streams.get(stream_id):
                stream.window += int.from_bytes(payload)
            self._resume_held()
        elif kind == PING and not flags & ACK:
            self._frame(PING, ACK, 0, payload)
        elif kind == SETTINGS and not flags & ACK:
            self._read_settings(payload)
        elif kind == RST_STREAM:
            self._read_reset(stream_id, int.from_bytes(payload))
        elif kind == GOAWAY:
            self._retire(int.from_bytes(payload[:4]))

    def _read_block(self, flags: int, stream_id: int, block: bytes) -> None:
        if not flags & END_HEADERS:
            self._partial_block = block
            return
        # Even an abandoned stream's headers change the compression table.
        headers = self._reply_headers.read(block)
        if (http_status := headers.get(b":status", b"200")) != b"200" and b"grpc-status" not in headers:
            self._end(stream_id, f"HTTP_{http_status.decode(errors='replace')[:3]}", "", self._block_ends_stream)
        elif self._block_ends_stream:
            status = _STATUS_NAMES.get(headers.get(b"grpc-status", b""), "UNKNOWN")
            self._end(stream_id, status, "" if status == OK else unquote(headers.get(b"grpc-message", b"")))

    def _read_data(self, flags: int, stream_id: int, payload: bytes) -> None:
        self._unacknowledged_bytes += len(payload)
        if self._unacknowledged_bytes > 2**24:
            self._frame(WINDOW_UPDATE, 0, 0, self._unacknowledged_bytes.to_bytes(4))
            self._unacknowledged_bytes = 0
        if flags & END_STREAM:
            self._end(stream_id, "INTERNAL", "the reply ended with no status")
        elif self._keeps_replies and (stream := self._streams.get(stream_id)):
            stream.received.append(_unpadded(flags, payload))

    def _read_settings(self, payload: bytes) -> None:
        if not self.greeted.is_set():
            self._most_streams = LARGEST_NUMBER
            self.greeted.set()
        for setting, value in _SETTING.iter_unpack(payload):
            if setting == HEADER_TABLE_SIZE:
                self._request_headers.limit_table(value)
            elif setting == MAX_CONCURRENT_STREAMS:
                self._most_streams = value
            elif setting == INITIAL_WINDOW_SIZE:
                for stream in self._streams.values():
                    stream.window += value - self._stream_window
                self._stream_window = value
        self._frame(SETTINGS, ACK, 0, b"")
        self._resume_held()

    def _read_reset(self, stream_id: int, code: int) -> None:
        if stream := self._forget(stream_id):
            if code == REFUSED_STREAM:
                self._send_again(stream.call)
            else:
                message = f"the server reset the stream with HTTP/2 error {code}"
                self._caller.finish(stream.call, _RESET_STATUSES.get(code, "INTERNAL"), message, ())

    def _end(self, stream_id: int, status: str, message: str, server_has_ended: bool = True) -> None:
        if stream := self._forget(stream_id):
            if stream.unsent or not server_has_ended:
                self._frame(RST_STREAM, 0, stream_id, CANCEL.to_bytes(4))
            replies = list(_messages(b"".join(stream.received))) if stream.received and status == OK else ()
            self._caller.finish(stream.call, status, message, replies)

    def _retire(self, last_stream_id: int) -> None:
        """Streams up to the last one will finish here. The server has not read the others."""
        self.retired = True
        for stream_id in [stream_id for stream_id in self._streams if stream_id > last_stream_id]:
            self._read_reset(stream_id, REFUSED_STREAM)
        waiting, self._waiting = self._waiting, {}
        for call in waiting:
            self._caller.send(call)

    def _send_again(self, call: Call) -> None:
        """Once, as gRPC's own clients do."""
        call.sent = False
        if call.refused:
            self._caller.finish(call, UNAVAILABLE, "the server refused the stream", ())
        else:
            call.refused = True
            self._caller.send(call)


def _unpadded(flags: int, payload: bytes) -> bytes:
    return payload[1 : len(payload) - int.from_bytes(payload[:1])] if flags & PADDED else payload


def _messages(data: bytes) -> Iterator[bytes]:
    """Each has a byte that says whether it is compressed, which none is, and four of length."""
    end = 0
    while end < len(data):
        start = end + _MESSAGE_HEAD.size
        end = start + int.from_bytes(data[start - 4 : start])
        yield data[start:end]
