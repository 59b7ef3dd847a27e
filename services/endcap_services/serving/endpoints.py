"""Request bytes → reply bytes for each RPC. Both transports call these, each with its own codec."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from endcap_services.api.codecs import Codec
from endcap_services.api.methods import Method
from endcap_services.serving.lanes import Caller, Lane
from endcap_services.tokens import Role


class Endpoint(Protocol):
    method: Method

    def cached(self, codec: Codec, request: bytes) -> bytes | None:
        """The reply if it is at hand. This never blocks, so an event loop may call it."""

    def compute(self, codec: Codec, request: bytes) -> bytes: ...

    def stream(self, codec: Codec, request: bytes) -> Iterator[bytes]: ...


class Rpc(NamedTuple):
    """An endpoint, who may call it, and where its calls wait."""

    endpoint: Endpoint
    role: Role
    lane: Lane

    def compute(self, caller: Caller, codec: Codec, request: bytes) -> bytes:
        self.lane.enter(caller)
        try:
            return self.endpoint.compute(codec, request)
        finally:
            self.lane.leave()


class LiveEndpoint:
    """An RPC that reads or changes stored state, and so is never cached."""

    def __init__(self, method: Method, handlers: object) -> None:
        self.method = method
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
