"""Request bytes → reply bytes for each RPC. Both transports call these, each with its own codec."""

from collections.abc import Callable, Iterator
from typing import Protocol

from endcap_services.api.codecs import Codec
from endcap_services.api.methods import Method


class Endpoint(Protocol):
    method: Method
    #: Takes the request's `authorization` header, and raises unless it may make this call. None lets anyone.
    guard: Callable[[str], None] | None

    def cached(self, codec: Codec, request: bytes) -> bytes | None:
        """The reply if it is at hand. This never blocks, so an event loop may call it."""

    def compute(self, codec: Codec, request: bytes) -> bytes: ...

    def stream(self, codec: Codec, request: bytes) -> Iterator[bytes]: ...


class LiveEndpoint:
    """An RPC that reads or changes stored state, and so is never cached."""

    def __init__(self, method: Method, handlers: object, guard: Callable[[str], None] | None = None) -> None:
        self.method = method
        self.guard = guard
        self._handler = getattr(handlers, method.handler)

    def cached(self, codec: Codec, request: bytes) -> bytes | None:
        return None

    def compute(self, codec: Codec, request: bytes) -> bytes:
        return codec.encode(self._handler(codec.decode(request, self.method.request_type)))

    def stream(self, codec: Codec, request: bytes) -> Iterator[bytes]:
        return map(codec.encode, self._handler(codec.decode(request, self.method.request_type)))

    def collect(self, codec: Codec, requests: Iterator[bytes]) -> bytes:
        """For an RPC whose caller sends a stream."""
        return codec.encode(self._handler(codec.decode(request, self.method.request_type) for request in requests))
