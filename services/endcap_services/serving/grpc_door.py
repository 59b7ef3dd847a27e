"""Looks at each gRPC call before its request is read."""

from collections.abc import Callable, Mapping
from time import perf_counter
from typing import Any, Self

import grpc
from grpc_health.v1 import health

from endcap_services.api.statuses import Status, status_of
from endcap_services.errors import EndcapError, OverloadedError
from endcap_services.serving.browsers import refuse_other_sites
from endcap_services.serving.endpoints import Rpc
from endcap_services.serving.grpc_handlers import abort
from endcap_services.serving.lanes import OVERLOADED
from endcap_services.serving.recorder import Recorder
from endcap_services.tokens import Access

_HEALTH = f"/{health.SERVICE_NAME}/"
_OVERLOADED = status_of(OverloadedError(OVERLOADED))


class Door(grpc.ServerInterceptor):
    """Refuses a call that lacks its token or its room. Whatever it does not know, reflection included, needs a token.

    `as_handler` makes a handler of a function. On grpcio that handler takes a stream, so the request is never read.
    """

    def __init__(
        self,
        rpcs: Mapping[str, tuple[Rpc, Recorder]],
        access: Access,
        as_handler: Callable[[Callable[..., bytes]], Any],
        *,
        has_tls: bool,
    ) -> None:
        self.limit = _Limit()
        self._access, self._as_handler = access, as_handler
        self._overloaded = self._refusal(_OVERLOADED)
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
                status = recorder.finish(perf_counter(), headers, error)[0] if recorder else status_of(error)
                return self._refusal(status)
        if is_crowded():
            assert recorder
            recorder.count_shed()
            self.limit.is_reached = True
            return self._overloaded
        return continuation(details)

    def _refusal(self, status: Status) -> Any:
        return self._as_handler(lambda _, context: abort(context, status))


class _Limit:
    """Stands in for grpcio's `maximum_concurrent_rpcs`, so that the door decides which calls are past it.

    grpcio refuses those without a thread, at half the cost of a handler, but a plain number would refuse health checks
    too. It compares its count with the limit before the interceptors run, and tests the outcome after, on one thread.
    Should that order change, the outcome is always false, and the door's handler refuses the call.
    """

    is_reached = False

    def __le__(self, calls: int) -> Self:
        self.is_reached = False
        return self

    def __bool__(self) -> bool:
        return self.is_reached
