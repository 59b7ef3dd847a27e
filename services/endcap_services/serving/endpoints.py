"""Request bytes → reply bytes for each RPC. Both transports call these, each with its own codec."""

from collections.abc import Hashable, Iterator
from typing import Protocol

from endcap_services.api.codecs import Codec
from endcap_services.api.methods import Method
from endcap_services.serving.models import Loaded, LoadedModels
from endcap_services.serving.reply_cache import ReplyCache


class Endpoint(Protocol):
    method: Method

    def cached(self, codec: Codec, request: bytes) -> bytes | None:
        """The reply if it is at hand. This never blocks, so an event loop may call it."""

    def compute(self, codec: Codec, request: bytes) -> bytes: ...


class ModelEndpoint:
    """An RPC that a family's production version answers."""

    def __init__(self, method: Method, family: str, models: LoadedModels, replies: ReplyCache) -> None:
        self.method = method
        self._family = family
        self._models = models
        self._replies = replies

    def cached(self, codec: Codec, request: bytes) -> bytes | None:
        return self._replies.get(self._scope(self._models.get(self._family), codec), request)

    def compute(self, codec: Codec, request: bytes) -> bytes:
        loaded = self._models.get(self._family)
        scope = self._scope(loaded, codec)  # First, so that no reply is filed under a later revision than it used.
        reply = codec.encode(loaded.api.answer(self.method, codec.decode(request, self.method.request_type)))
        self._replies.put(scope, request, reply)
        return reply

    def stream(self, codec: Codec, request: bytes) -> Iterator[bytes]:
        _, api = self._models.get(self._family)
        return map(codec.encode, api.stream(self.method, codec.decode(request, self.method.request_type)))

    def _scope(self, loaded: Loaded, codec: Codec) -> Hashable:
        return loaded.tag, loaded.api.revision(), self.method.name, codec


class LiveEndpoint:
    """An RPC that reads or changes stored state, and so is never cached."""

    def __init__(self, method: Method, handlers: object) -> None:
        self.method = method
        self._handler = getattr(handlers, method.handler)

    def cached(self, codec: Codec, request: bytes) -> bytes | None:
        return None

    def compute(self, codec: Codec, request: bytes) -> bytes:
        return codec.encode(self._handler(codec.decode(request, self.method.request_type)))
