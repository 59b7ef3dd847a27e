"""A typed client whose calls always have a deadline."""

from collections.abc import Callable
from typing import Any, Self

import grpc

from endcap.v1.bundles_pb2_grpc import BundleServiceStub
from endcap.v1.catalog_pb2_grpc import CatalogServiceStub
from endcap.v1.feedback_pb2_grpc import FeedbackServiceStub
from endcap.v1.forecast_pb2_grpc import ForecastServiceStub
from endcap.v1.prices_pb2_grpc import PriceServiceStub
from endcap.v1.registry_pb2_grpc import RegistryServiceStub
from endcap.v1.visits_pb2_grpc import VisitServiceStub


class Client:
    """One connection to an Endcap server, with a stub for each service. Share it between threads.

    >>> with Client("127.0.0.1:50051") as endcap:
    ...     endcap.bundles.GetBundle(GetBundleRequest(item_id="22423"))

    A call that passes no `timeout` of its own gets `timeout` seconds, or `stream_timeout` if it is a stream.
    `token` is the admin token, which only changes to the registry need.
    """

    def __init__(
        self, target: str = "127.0.0.1:50051", *, token: str = "", timeout: float = 5.0, stream_timeout: float = 300.0
    ) -> None:
        connection = grpc.insecure_channel(target, options=[("grpc.max_receive_message_length", -1)])
        self.channel = grpc.intercept_channel(connection, _Defaults(timeout, stream_timeout, token))
        self.bundles = BundleServiceStub(self.channel)
        self.catalog = CatalogServiceStub(self.channel)
        self.feedback = FeedbackServiceStub(self.channel)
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


class _Defaults(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor, grpc.StreamUnaryClientInterceptor):
    def __init__(self, unary: float, stream: float, token: str) -> None:
        self._unary = unary
        self._stream = stream
        self._metadata = [("authorization", f"Bearer {token}")] if token else []

    def intercept_unary_unary(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        return continuation(self._completed(details, self._unary), request)

    def intercept_unary_stream(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        return continuation(self._completed(details, self._stream), request)

    def intercept_stream_unary(self, continuation: Callable[..., Any], details: Any, requests: Any) -> Any:
        return continuation(self._completed(details, self._stream), requests)

    def _completed(self, details: Any, timeout: float) -> Any:
        timeout = timeout if details.timeout is None else details.timeout
        return details._replace(timeout=timeout, metadata=[*(details.metadata or ()), *self._metadata])
