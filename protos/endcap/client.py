"""A typed client whose calls always have a deadline."""

from collections.abc import Callable
from typing import Any, Self

import grpc

from endcap.v1.bundles_pb2_grpc import BundleServiceStub
from endcap.v1.catalog_pb2_grpc import CatalogServiceStub
from endcap.v1.forecast_pb2_grpc import ForecastServiceStub
from endcap.v1.prices_pb2_grpc import PriceServiceStub
from endcap.v1.registry_pb2_grpc import RegistryServiceStub
from endcap.v1.visits_pb2_grpc import VisitServiceStub


class Client:
    """One connection to an Endcap server, with a stub for each service. Share it between threads.

    >>> with Client("127.0.0.1:50051") as endcap:
    ...     endcap.bundles.GetBundle(GetBundleRequest(item_id="22423"))

    A call that passes no `timeout` of its own gets `timeout` seconds, or `stream_timeout` if it is a stream.
    """

    def __init__(self, target: str = "127.0.0.1:50051", *, timeout: float = 5.0, stream_timeout: float = 300.0) -> None:
        connection = grpc.insecure_channel(target, options=[("grpc.max_receive_message_length", -1)])
        self.channel = grpc.intercept_channel(connection, _DefaultDeadlines(timeout, stream_timeout))
        self.bundles = BundleServiceStub(self.channel)
        self.catalog = CatalogServiceStub(self.channel)
        self.forecast = ForecastServiceStub(self.channel)
        self.prices = PriceServiceStub(self.channel)
        self.visits = VisitServiceStub(self.channel)
        self.registry = RegistryServiceStub(self.channel)

    def close(self) -> None:
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _DefaultDeadlines(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):
    def __init__(self, unary: float, stream: float) -> None:
        self._unary = unary
        self._stream = stream

    def intercept_unary_unary(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        return continuation(_with_default(details, self._unary), request)

    def intercept_unary_stream(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        return continuation(_with_default(details, self._stream), request)


def _with_default(details: Any, timeout: float) -> Any:
    return details._replace(timeout=timeout) if details.timeout is None else details
