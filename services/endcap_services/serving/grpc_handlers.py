"""gRPC handlers for the RPCs. They take and return bytes, so a cached reply is neither parsed nor serialized."""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NoReturn

import grpc

from endcap_services.api.codecs import PROTOBUF
from endcap_services.api.statuses import Status
from endcap_services.errors import DeadlineError
from endcap_services.serving.endpoints import LiveEndpoint, Rpc
from endcap_services.serving.recorder import REQUEST_ID, Recorder


def handler_for(rpc: Rpc, recorder: Recorder) -> "grpc.RpcMethodHandler[Any, Any]":
    endpoint, lane = rpc.endpoint, rpc.lane
    cached, compute, count, is_detailed = endpoint.cached, rpc.compute, recorder.count, recorder.is_detailed

    def unary(request: bytes, context: grpc.ServicerContext) -> bytes:
        start = perf_counter()
        try:
            reply = cached(PROTOBUF, request) or compute(context, PROTOBUF, request)
        except Exception as error:
            abort(context, _finish(recorder, start, context, error))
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
            abort(context, _finish(recorder, start, context, error if context.is_active() else abandoned))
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


def _finish(recorder: Recorder, start: float, context: grpc.ServicerContext, error: Exception | None = None) -> Status:
    headers: Any = dict(context.invocation_metadata())
    status, request_id = recorder.finish(start, headers, error)
    context.set_trailing_metadata(((REQUEST_ID, request_id),))
    return status


def abort(context: grpc.ServicerContext, status: Status) -> NoReturn:
    context.abort(grpc.StatusCode[status.code], status.message)
