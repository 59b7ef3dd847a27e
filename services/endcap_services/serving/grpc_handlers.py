"""gRPC handlers for the RPCs. They take and return bytes, so a cached reply is neither parsed nor serialized."""

from collections.abc import Callable, Iterator, Mapping
from time import perf_counter
from typing import Any, NoReturn

import grpc
from grpc_health.v1 import health

from endcap_services.api.codecs import PROTOBUF
from endcap_services.api.statuses import Status, status_of
from endcap_services.errors import DeadlineError, EndcapError, OverloadedError
from endcap_services.serving.browsers import refuse_other_sites
from endcap_services.serving.endpoints import LiveEndpoint, Rpc
from endcap_services.serving.lanes import OVERLOADED
from endcap_services.serving.recorder import REQUEST_ID, Recorder
from endcap_services.tokens import Access

Handler = grpc.RpcMethodHandler
_HEALTH = f"/{health.SERVICE_NAME}/"


def handler_for(rpc: Rpc, recorder: Recorder) -> "Handler[Any, Any]":
    endpoint, lane = rpc.endpoint, rpc.lane
    cached, compute, count, is_detailed = endpoint.cached, rpc.compute, recorder.count, recorder.is_detailed

    def unary(request: bytes, context: grpc.ServicerContext) -> bytes:
        start = perf_counter()
        try:
            reply = cached(PROTOBUF, request) or compute(context, PROTOBUF, request)
        except Exception as error:
            _abort(context, _finish(recorder, start, context, error))
        if is_detailed:
            _finish(recorder, start, context)
        else:
            count(start)
        return reply

    def in_lane(replies: Callable[[], Iterator[bytes]], context: grpc.ServicerContext) -> Iterator[bytes]:
        start, abandoned = perf_counter(), DeadlineError("the caller gave up before the stream ended")
        try:
            lane.enter(context)
            try:
                yield from replies()
            finally:
                lane.leave()
        except GeneratorExit:
            _finish(recorder, start, context, abandoned)
            raise
        except Exception as error:
            _abort(context, _finish(recorder, start, context, error if context.is_active() else abandoned))
        _finish(recorder, start, context)

    def stream(request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        return in_lane(lambda: endpoint.stream(PROTOBUF, request), context)

    def collect(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        assert isinstance(endpoint, LiveEndpoint)
        return b"".join(in_lane(lambda: iter([endpoint.collect(PROTOBUF, requests)]), context))

    if endpoint.method.takes_stream:
        return grpc.stream_unary_rpc_method_handler(collect)
    if endpoint.method.streams:
        return grpc.unary_stream_rpc_method_handler(stream)
    return grpc.unary_unary_rpc_method_handler(unary)


class Door(grpc.ServerInterceptor):
    """Refuses a call that lacks its token or its room. Whatever it does not know, reflection included, needs a token.

    `refusal` makes a handler of a function. On grpcio that handler takes a stream, so the request is never read.
    """

    def __init__(
        self,
        rpcs: Mapping[str, tuple[Rpc, Recorder]],
        access: Access,
        refusal: Callable[[Callable[..., bytes]], "Handler[Any, Any]"],
        *,
        has_tls: bool,
    ) -> None:
        self._access, self._refusal = access, refusal
        # Browsers speak HTTP/2 only over TLS, so without it an open method needs no look at its headers.
        self._known = {
            path: (rpc.role, has_tls or not access.is_open(rpc.role), rpc.lane.is_crowded, recorder)
            for path, (rpc, recorder) in rpcs.items()
        }

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        if not (known := self._known.get(details.method)) and details.method.startswith(_HEALTH):
            return continuation(details)
        role, is_checked, is_crowded, recorder = known or (None, True, bool, None)
        if is_checked:
            headers = dict(details.invocation_metadata)
            try:
                if self._access.is_open(role):
                    refuse_other_sites(headers)
                self._access.check(role, headers.get("authorization", ""))
            except EndcapError as error:
                return self._refuse(recorder, error)
        return self._refuse(recorder, OverloadedError(OVERLOADED)) if is_crowded() else continuation(details)

    def _refuse(self, recorder: Recorder | None, error: EndcapError) -> "Handler[Any, Any]":
        def refuse(_: object, context: grpc.ServicerContext) -> bytes:
            _abort(context, _finish(recorder, perf_counter(), context, error) if recorder else status_of(error))

        return self._refusal(refuse)


def _finish(recorder: Recorder, start: float, context: grpc.ServicerContext, error: Exception | None = None) -> Status:
    headers: Any = dict(context.invocation_metadata())
    status, request_id = recorder.finish(start, headers, error)
    context.set_trailing_metadata(((REQUEST_ID, request_id),))
    return status


def _abort(context: grpc.ServicerContext, status: Status) -> NoReturn:
    context.abort(grpc.StatusCode[status.code], status.message)
