"""Loads one method of an Endcap server, and reads the server's own counts around the load."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from endcap.v1.registry_pb2 import GetServerStatusResponse
from endcap_cli.loadtest.engine import ClosedLoop, FixedRate, Mode, Result, Target, run, search
from endcap_cli.loadtest.engine.search import MOST_TRIALS
from endcap_cli.loadtest.keys import draw
from endcap_cli.loadtest.server import CacheUse, Server
from endcap_cli.loadtest.settings import Settings
from endcap_cli.loadtest.summary import Summary, summarize
from endcap_cli.loadtest.workloads import Workload
from endcap_services.errors import PreconditionError

#: A server's counts are at most this old.
STALE_SECONDS = 0.3
USUAL_REQUESTS, MOST_REQUESTS = 1000, 1_000_000
#: Where no rate is given, enough distinct requests are drawn for this one from each generator process.
AMPLE_RATE = 10_000


class MethodTest:
    def __init__(
        self, target: Target, workload: Workload, settings: Settings, step: Callable[[str], None], stop: threading.Event
    ) -> None:
        self._target = target
        self._server = Server(target)
        self._workload = workload
        self._settings = settings
        self._step = step
        self._stop = stop
        if (count := _requests_to_draw(settings)) > USUAL_REQUESTS:
            step(f"Drawing up to {count:,} requests for {workload.method.name}")
        self._drawn = draw(workload.request, settings.keys, count, settings.seed, stop.is_set)
        self._requests_used = 0
        self._caches: dict[Result, CacheUse | None] = {}
        self._notes: dict[str, None] = {}

    def run(self) -> Summary:
        settings, found = self._settings, None
        if settings.search:
            assert settings.max_p99
            found = search(
                self._measure,
                settings.max_p99,
                max_error_rate=settings.max_error_rate,
                concurrency=settings.concurrency,
                max_in_flight=settings.max_in_flight,
            )
            result = trial.result if (trial := found.best or found.limit) else found.estimate
        elif settings.rate:
            result = self._measure(FixedRate(settings.rate, settings.max_in_flight))
        else:
            result = self._measure(ClosedLoop(settings.concurrency))
        return summarize(
            self._workload,
            settings,
            result,
            found,
            calls_sent=sum(each.sent for each in self._caches),
            different_requests=self._drawn.different,
            cache=self._caches[result],
            stopped=self._stop.is_set(),
            notes=[*self._notes, *self._notes_on_keys()],
        )

    def _measure(self, mode: Mode) -> Result:
        settings, sequence = self._settings, self._drawn.sequence
        statuses = [self._server.status()]
        check_experiment(statuses[0], self._workload, settings)
        pace = f"{mode.rate:,.0f} calls/s" if isinstance(mode, FixedRate) else f"{mode.concurrency} in flight"
        self._step(f"Calling {self._workload.method.name}, {pace}")

        def read_status() -> None:
            # A server that is overloaded or gone is itself a result.
            with suppress(PreconditionError):
                statuses.append(self._server.status())

        # A little early, so that reading it holds up no measured call.
        once_warm = threading.Timer(settings.warm_up * 0.9, read_status)
        # Each trial of a search goes on from the last, or it would find its requests in the cache.
        first = self._requests_used % len(sequence)
        try:
            result = run(
                self._target,
                self._workload.path,
                sequence[first:] + sequence[:first],
                mode,
                seconds=settings.duration,
                warm_up=settings.warm_up,
                timeout=settings.timeout,
                connections=settings.connections,
                processes=settings.processes,
                started=once_warm.start if settings.warm_up else lambda: None,
                stop=self._stop.is_set,
            )
        finally:
            once_warm.cancel()
        self._requests_used += result.requests_used
        self._caches[result] = self._cache_since(statuses[-1], result)
        return result

    def _cache_since(self, before: GetServerStatusResponse, result: Result) -> CacheUse | None:
        if result.stopped and not result.ok:
            return None
        time.sleep(STALE_SECONDS)
        try:
            after = self._server.status()
        except PreconditionError as error:
            self._notes[f"The cache's counts could not be read: {error}."] = None
            return None
        for model in after.models:
            if model.name == self._workload.model and model.version != self._workload.version:
                self._notes[f"The server moved to version {model.version} after the ids were chosen."] = None
        if _host(before) != _host(after):
            self._notes["Several servers answer at this address, so the cache's counts cannot be compared."] = None
            return None
        return CacheUse.between(before.cache, after.cache)

    def _notes_on_keys(self) -> list[str]:
        drawn = self._drawn
        if self._settings.keys == "distinct" and self._requests_used > drawn.different:
            cause = (
                "the model has ids for only about" if drawn.exhausted else "the load outran the draw (--requests) of"
            )
            return [f"Keys were repeated: {cause} {drawn.different:,} different requests."]
        if self._settings.requests and drawn.different < self._settings.requests:
            cause = "the model has no more ids" if drawn.exhausted else "more would take too much memory"
            return [f"It drew {drawn.different:,} different requests, as {cause}."]
        return []


def check_experiment(status: GetServerStatusResponse, workload: Workload, settings: Settings) -> None:
    """An experiment stores figures on the calls that it sees, and ends itself if they are slow."""
    for model in status.models:
        if model.name == workload.model and model.experiment_id and not settings.during_experiment:
            raise PreconditionError(
                f"{model.name} is running experiment {model.experiment_id}, which would count these calls and may be "
                "stopped by them; wait for it to end, or pass --during-experiment"
            )


def _host(status: GetServerStatusResponse) -> str:
    return status.worker.rpartition(":")[0]


def _requests_to_draw(settings: Settings) -> int:
    if settings.requests or settings.keys != "distinct":
        return settings.requests or USUAL_REQUESTS
    seconds = (settings.warm_up + settings.duration) * (MOST_TRIALS / 2 if settings.search else 1)
    return min(math.ceil((settings.rate or AMPLE_RATE * settings.processes) * seconds) + 1, MOST_REQUESTS)
