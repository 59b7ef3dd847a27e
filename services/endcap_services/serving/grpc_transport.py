"""Serves the endpoints over gRPC, with standard health checking and reflection."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from endcap_services.api.codecs import MAX_MESSAGE_BYTES, PROTOBUF
from endcap_services.api.statuses import status_of
from endcap_services.errors import PreconditionError
from endcap_services.serving.endpoints import Endpoint, LiveEndpoint
from endcap_services.serving.settings import Address

#: A stream holds a thread for as long as it runs. The pool starts threads only as they are needed.
THREADS = 32


class GrpcTransport:
    """Handlers take and return bytes, so a cached reply is neither parsed nor serialized."""

    def __init__(self, services: Mapping[str, Sequence[Endpoint]], address: Address, *, share_port: bool) -> None:
        options = [("grpc.so_reuseport", int(share_port)), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
        self._server = grpc.server(ThreadPoolExecutor(THREADS, "grpc"), options=options)
        for service, endpoints in services.items():
            handlers = {endpoint.method.name: _handler(endpoint) for endpoint in endpoints}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server)
        self._serving: dict[str, bool] = {}
        try:
            self._server.add_insecure_port(str(address))
        except RuntimeError:
            raise PreconditionError(f"cannot listen on {address}") from None

    def set_health(self, service: str, serving: bool) -> None:
        """The empty name is the server as a whole."""
        if self._serving.get(service) != serving:
            self._serving[service] = serving
            states = health_pb2.HealthCheckResponse
            self._health.set(service, states.SERVING if serving else states.NOT_SERVING)

    def start(self) -> None:
        self._server.start()

    def stop(self, grace_seconds: float) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(grace_seconds).wait()


def _handler(endpoint: Endpoint) -> "grpc.RpcMethodHandler[Any, Any]":
    def unary(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            _admit(endpoint, context)
            return endpoint.cached(PROTOBUF, request) or endpoint.compute(PROTOBUF, request)
        except Exception as error:
            _abort(context, error)

    def stream(request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            _admit(endpoint, context)
            yield from endpoint.stream(PROTOBUF, request)
        except Exception as error:
            _abort(context, error)

    def collect(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        assert isinstance(endpoint, LiveEndpoint)
        try:
            _admit(endpoint, context)
            return endpoint.collect(PROTOBUF, requests)
        except Exception as error:
            _abort(context, error)

    if endpoint.method.takes_stream:
        return grpc.stream_unary_rpc_method_handler(collect)
    if endpoint.method.streams:
        return grpc.unary_stream_rpc_method_handler(stream)
    return grpc.unary_unary_rpc_method_handler(unary)


def _admit(endpoint: Endpoint, context: grpc.ServicerContext) -> None:
    if endpoint.guard:
        endpoint.guard(next((str(value) for key, value in context.invocation_metadata() if key == "authorization"), ""))


def _abort(context: grpc.ServicerContext, error: Exception) -> NoReturn:
    status = status_of(error)
    context.abort(grpc.StatusCode[status.code], status.message)
