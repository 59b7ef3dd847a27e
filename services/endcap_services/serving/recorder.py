"""Records how each call ended: in the metrics always, and in the log and a trace where those are on."""

import logging
import re
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import getrandbits
from time import perf_counter
from typing import TYPE_CHECKING

from endcap_services.api.methods import Method
from endcap_services.api.statuses import OK, Status, status_of
from endcap_services.serving.meter import Meter

if TYPE_CHECKING:
    from endcap_services.serving.traces import Traces

log = logging.getLogger(__name__)

REQUEST_ID = "x-request-id"
_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
BUCKETS = (*map(str, _BOUNDS), "+Inf")
_plain_id = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)

Headers = Mapping[str, str]


@dataclass(frozen=True)
class Telemetry:
    meter: Meter
    access_log: bool = False
    traces: "Traces | None" = None


class Recorder:
    """For one method on one transport. `start` is a `perf_counter` reading. Nothing of a request is ever recorded."""

    def __init__(self, method: Method, transport: str, telemetry: Telemetry) -> None:
        #: Whether a call that succeeds must go through `finish`, which is slower than `count`.
        self.is_detailed = telemetry.access_log or telemetry.traces is not None
        self._path, self._transport, self._telemetry = method.path, transport, telemetry
        names = method.path.split("/")[1].rpartition(".")[2], method.name
        self._calls = "calls_total", *names, transport
        self._succeeded = *self._calls, OK.code
        self._shed = *self._calls, "RESOURCE_EXHAUSTED"
        self._buckets = [("call_seconds_bucket", *names, bound) for bound in BUCKETS]
        self._sum = "call_seconds_sum", *names
        self._count_call: Callable[..., None] = telemetry.meter.count_call

    def count(self, start: float) -> None:
        """A call succeeded."""
        seconds = perf_counter() - start
        self._count_call(self._succeeded, self._buckets[bisect_left(_BOUNDS, seconds)], self._sum, seconds)

    def count_shed(self) -> None:
        """A call was refused unread. Logging it would only add to the overload."""
        self._telemetry.meter.count(self._shed)

    def finish(self, start: float, headers: Headers, error: Exception | None = None) -> tuple[Status, str]:
        """A call ended. Returns what to tell the caller, and the request's id."""
        seconds, identifier = perf_counter() - start, request_id(headers)
        status = status_of(error, identifier) if error else OK
        self._count_call((*self._calls, status.code), self._buckets[bisect_left(_BOUNDS, seconds)], self._sum, seconds)
        if self._telemetry.access_log:
            facts = {"method": self._path, "transport": self._transport, "status": status.code}
            facts |= {"milliseconds": round(seconds * 1000, 3), "request_id": identifier}  # type: ignore[dict-item]
            log.info("%(method)s %(status)s %(milliseconds)s ms %(request_id)s", facts, extra=facts)
        if self._telemetry.traces:
            self._telemetry.traces.add(self._path, self._transport, seconds, status, identifier, headers)
        return status, identifier


def request_id(headers: Headers) -> str:
    """The caller's own, if it is plain text, or a new one."""
    given = headers.get(REQUEST_ID, "")
    return given if _plain_id.fullmatch(given) else f"{getrandbits(64):016x}"
