"""Serves the RPCs over gRPC on either engine, with standard health checking and reflection."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from endcap_services.api.codecs import MAX_MESSAGE_BYTES
from endcap_services.errors import PreconditionError
from endcap_services.serving.defaults import NATIVE_ENGINE
from endcap_services.serving.endpoints import Rpc
from endcap_services.serving.grpc_door import Door
from endcap_services.serving.grpc_handlers import handler_for
from endcap_services.serving.recorder import Recorder, Telemetry
from endcap_services.serving.settings import Settings
from endcap_services.serving.threads import CallThreads
from endcap_services.serving.tls import Tls
from endcap_services.tokens import Access

MIN_PENDING = 1000


class GrpcTransport:
    def __init__(
        self, rpcs: Sequence[Rpc], settings: Settings, access: Access, telemetry: Telemetry, threads: CallThreads
    ) -> None:
        recorded = {rpc.endpoint.method.path: (rpc, Recorder(rpc.endpoint.method, "grpc", telemetry)) for rpc in rpcs}
        options = [
            ("grpc.so_reuseport", int(settings.workers > 1)),
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ]
        self._threads = threads
        self._server: grpc.Server
        if settings.engine == NATIVE_ENGINE:
            import pygrpc_native

            door = Door(recorded, access, grpc.unary_unary_rpc_method_handler, has_tls=False)
            self._server = pygrpc_native.Server(threads, interceptors=[door], options=options, io_threads=1)
        else:
            if settings.connection_age:
                options.append(("grpc.max_connection_age_ms", settings.connection_age * 1000))
            # gRPC cancels calls past these, unseen. That happens only where even refusing them is too slow.
            pending = max(MIN_PENDING, settings.max_queue)
            options.append(("grpc.server.max_pending_requests", pending))
            options.append(("grpc.server.max_pending_requests_hard_limit", pending * 5 // 4))
            door = Door(recorded, access, grpc.stream_unary_rpc_method_handler, has_tls=bool(settings.tls))
            limit: Any = door.limit
            self._server = grpc.server(threads, interceptors=[door], options=options, maximum_concurrent_rpcs=limit)

        services: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for path, (rpc, recorder) in recorded.items():
            services[path.split("/")[1]][rpc.endpoint.method.name] = handler_for(rpc, recorder)
        self._health = health.HealthServicer()
        self._serving: dict[str, bool] = {}
        for service, handlers in services.items():
            self._server.add_registered_method_handlers(service, handlers)
            self.set_health(service, True)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server)
        try:
            if settings.tls:
                self._server.add_secure_port(str(settings.grpc), _credentials(settings.tls))
            else:
                self._server.add_insecure_port(str(settings.grpc))
        except RuntimeError:
            raise PreconditionError(f"cannot listen on {settings.grpc}") from None

    def set_health(self, service: str, serving: bool) -> None:
        """The empty name is the server as a whole."""
        if self._serving.get(service) != serving:
            self._serving[service] = serving
            states = health_pb2.HealthCheckResponse
            self._health.set(service, states.SERVING if serving else states.NOT_SERVING)

    def start(self) -> None:
        self._server.start()

    def announce_stop(self) -> None:
        """Health checks fail from here on, and calls are still served."""
        self._health.enter_graceful_shutdown()

    def stop(self, grace_seconds: float) -> threading.Event:
        # grpcio cancels the calls that have arrived and that it has not yet taken in. Holding all work lets it take
        # them in, and keeps callers from sending more in answer to replies until they have heard of the stop.
        with self._threads.held():
            return self._server.stop(grace_seconds)


def _credentials(tls: Tls) -> grpc.ServerCredentials:
    authority = tls.client_ca.read_bytes() if tls.client_ca else None
    pair = tls.key.read_bytes(), tls.certificate.read_bytes()
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=authority is not None)
