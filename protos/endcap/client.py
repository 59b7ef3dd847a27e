"""Typed clients, for threads and for asyncio, whose calls have a deadline and are retried where that is safe."""

import json
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self

import grpc

from endcap.channels import Options, Tls, bearer, open_async_channel, open_channel
from endcap.service_config import STREAM_TIMEOUT, TIMEOUT, service_config, takes_long
from endcap.services import services

if TYPE_CHECKING:
    from endcap.v1.bundles_pb2_grpc import BundleServiceAsyncStub, BundleServiceStub
    from endcap.v1.catalog_pb2_grpc import CatalogServiceAsyncStub, CatalogServiceStub
    from endcap.v1.feedback_pb2_grpc import FeedbackServiceAsyncStub, FeedbackServiceStub
    from endcap.v1.forecast_pb2_grpc import ForecastServiceAsyncStub, ForecastServiceStub
    from endcap.v1.prices_pb2_grpc import PriceServiceAsyncStub, PriceServiceStub
    from endcap.v1.registry_pb2_grpc import RegistryServiceAsyncStub, RegistryServiceStub
    from endcap.v1.visits_pb2_grpc import VisitServiceAsyncStub, VisitServiceStub

__all__ = ["AsyncClient", "Client", "Tls"]

_Metadata = tuple[tuple[str, str], ...]


class _Stubs:
    """Gives each service's stub the name of its proto file. Subclasses list them for type checkers alone."""

    _open: ClassVar[Callable[[str, Tls | None, Options], object]]
    channel: Any

    def __init__(
        self,
        target: str = "127.0.0.1:50051",
        *,
        token: str | Callable[[], str] = "",
        tls: Tls | None = None,
        timeout: float = TIMEOUT,
        stream_timeout: float = STREAM_TIMEOUT,
        options: Options | None = None,
    ) -> None:
        """`target` is HOST:PORT, and calls take turns among all the addresses that the host has.

        `token` may be a function, which each call asks. A call that passes no `timeout` of its own gets `timeout`
        seconds, or `stream_timeout` if it is a stream or changes the registry. `options` are gRPC's channel arguments.
        """
        fixed = () if callable(token) else bearer(token)
        authorization = (lambda: bearer(token())) if callable(token) else (lambda: fixed)
        timeouts = {
            f"/{service.full_name}/{method.name}": stream_timeout if takes_long(method) else timeout
            for service in services().values()
            for method in service.methods
        }
        # A deadline in the service config would be a ceiling, which no call could raise.
        config = {"grpc.service_config": json.dumps(service_config(standalone=False)), **(options or {})}
        channel = type(self)._open(target, tls, config)
        self.channel = _Channel(channel, authorization, timeouts, timeout, stream_timeout)
        for name, service in services().items():
            stub = getattr(import_module(f"endcap.v1.{name}_pb2_grpc"), f"{service.name}Stub")
            setattr(self, name, stub(self.channel))


class Client(_Stubs):
    """A connection to Endcap, with a stub for each service. Share it between threads.

    >>> with Client("127.0.0.1:50051") as endcap:
    ...     endcap.bundles.GetBundle(GetBundleRequest(item_id="22423"))
    """

    _open = open_channel
    #: Any stub that is made on it gets the token and the deadlines too.
    channel: grpc.Channel
    bundles: "BundleServiceStub"
    catalog: "CatalogServiceStub"
    feedback: "FeedbackServiceStub"
    forecast: "ForecastServiceStub"
    prices: "PriceServiceStub"
    registry: "RegistryServiceStub"
    visits: "VisitServiceStub"

    def close(self) -> None:
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Stubs):
    """`Client` for asyncio. Make it in the event loop that will use it.

    >>> async with AsyncClient("127.0.0.1:50051") as endcap:
    ...     await endcap.bundles.GetBundle(GetBundleRequest(item_id="22423"))
    """

    _open = open_async_channel
    channel: grpc.aio.Channel
    bundles: "BundleServiceAsyncStub"
    catalog: "CatalogServiceAsyncStub"
    feedback: "FeedbackServiceAsyncStub"
    forecast: "ForecastServiceAsyncStub"
    prices: "PriceServiceAsyncStub"
    registry: "RegistryServiceAsyncStub"
    visits: "VisitServiceAsyncStub"

    async def close(self) -> None:
        await self.channel.close(None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class _Channel:
    """A channel of either kind that gives its calls defaults. Interceptors would do the same at a far higher cost."""

    def __init__(
        self,
        channel: object,
        authorization: Callable[[], _Metadata],
        timeouts: dict[str, float],
        unary_timeout: float,
        stream_timeout: float,
    ) -> None:
        self._channel = channel

        def with_defaults(kind: str, timeout: float) -> Callable[..., _Call]:
            make = getattr(channel, kind)
            return lambda method, *arguments, **named: _Call(
                make(method, *arguments, **named), timeouts.get(method, timeout), authorization
            )

        self.unary_unary = with_defaults("unary_unary", unary_timeout)
        self.unary_stream = with_defaults("unary_stream", stream_timeout)
        self.stream_unary = with_defaults("stream_unary", stream_timeout)
        self.stream_stream = with_defaults("stream_stream", stream_timeout)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._channel, name)


class _Call:
    """One method of a stub."""

    def __init__(self, call: Any, timeout: float, authorization: Callable[[], _Metadata]) -> None:
        self._call = call
        self._timeout = timeout
        self._authorization = authorization

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._start(self._call, *arguments, **named)

    def with_call(self, *arguments: Any, **named: Any) -> Any:
        return self._start(self._call.with_call, *arguments, **named)

    def future(self, *arguments: Any, **named: Any) -> Any:
        return self._start(self._call.future, *arguments, **named)

    def _start(
        self,
        call: Callable[..., Any],
        request: object = None,
        timeout: float | None = None,
        metadata: Iterable[tuple[str, str]] | None = None,
        **others: Any,
    ) -> Any:
        request = others.pop("request_iterator", request)
        if metadata is None:
            metadata = self._authorization()
        elif "authorization" not in dict(metadata := tuple(metadata)):
            metadata += self._authorization()
        return call(request, timeout=self._timeout if timeout is None else timeout, metadata=metadata, **others)
