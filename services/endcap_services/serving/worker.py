"""One serving process: its caches, its models and its two transports."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from starlette.applications import Starlette

from endcap.v1.registry_pb2 import GetServerStatusResponse
from endcap_services.api.base import api_type
from endcap_services.console import mounting as console
from endcap_services.serving import http_routes, meter, ports, readings
from endcap_services.serving.following import Follower
from endcap_services.serving.grpc_transport import GrpcTransport
from endcap_services.serving.http_transport import HttpTransport
from endcap_services.serving.jobs import Job
from endcap_services.serving.recorder import Telemetry
from endcap_services.serving.redis_cache import RedisCache
from endcap_services.serving.redis_link import RedisLink
from endcap_services.serving.redis_urls import connector
from endcap_services.serving.reply_cache import ReplyCache
from endcap_services.serving.rpcs import BATCH_SLOTS, MODEL_SLOTS, all_rpcs
from endcap_services.serving.settings import Settings
from endcap_services.serving.shadow import Shadow
from endcap_services.serving.threads import CallThreads
from endcap_services.tokens import Access

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
#: Threads beyond all that the lanes can hold, for health checks, cached replies and refusals.
SPARE_THREADS = 64
#: One for each call that can be at work, and one to warm a new version with.
REDIS_CONNECTIONS = MODEL_SLOTS + BATCH_SLOTS + 1


class Worker:
    """A context manager. Entering loads the production models and then opens the ports; leaving drains calls.

    A supervisor has claimed the ports, and gives the `meter_file`. With none, the worker is a whole server.
    """

    def __init__(self, settings: Settings, meter_file: Path | None = None) -> None:
        self._settings, self._meter_file = settings, meter_file
        self._draining, self._stopping = threading.Event(), threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if not self._meter_file:
                self._settings = stack.enter_context(ports.claimed(self._settings))
                self._meter_file = meter.new_file(stack.enter_context(meter.shared_folder()))
            self.grpc_address, self.http_address = self._settings.grpc, self._settings.http
            self.health_address = self._settings.health
            self._meter = meter.Meter(self._meter_file)
            chores = self._load(stack)
            self._listen(stack)
            jobs = [partial(self._repeat, Job(chore)) for chore in (*chores, self._report)]
            jobs.append(partial(self._shadow.run, self._stopping))
            self._chores = [threading.Thread(target=job, name="chore", daemon=True) for job in jobs]
            for thread in self._chores:
                thread.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self._draining.set()
            self._grpc.announce_stop()
            time.sleep(self._settings.drain_seconds)
            deadline = time.monotonic() + self._settings.grace_seconds
            http_threads = [transport.stop() for transport in self._http]
            self._grpc.stop(self._settings.grace_seconds).wait()
            for thread in http_threads:
                thread.join(max(deadline - time.monotonic(), 0))
            self._stopping.set()
            for thread in self._chores:
                thread.join()
            Job(partial(self._follower.report, leaving=True)).run()

    def _load(self, stack: ExitStack) -> list[Callable[[], None]]:
        """Returns the chores that keep it all current."""
        settings, redis, chores = self._settings, None, []
        if settings.redis_url:
            link = RedisLink(
                connector(settings.redis_url, settings.redis_password_file), REDIS_CONNECTIONS, self._meter
            )
            stack.callback(link.close)
            link.maintain()
            chores.append(link.maintain)
            redis = RedisCache(link, settings.redis_ttl_seconds, self._meter)
        replies = ReplyCache(settings.cache_megabytes)
        self._follower = Follower(settings.home, str(settings.grpc), replies, redis)
        stack.callback(self._follower.close)
        self._follower.start()
        self._meter.sources += [replies.readings, readings.of_process, partial(readings.of_models, self._follower)]
        if problem := self._why_not_ready():
            log.warning("Not ready: %s. A model that you train there is picked up.", problem)
        return [*chores, self._follower.tick]

    def _listen(self, stack: ExitStack) -> None:
        settings, traces = self._settings, None
        if settings.otlp_endpoint:
            from endcap_services.serving.traces import Traces

            traces = Traces(settings.otlp_endpoint)
            stack.callback(traces.close)
        telemetry, access = Telemetry(self._meter, settings.access_log, traces), Access(settings.tokens)
        self._shadow = Shadow()
        rpcs = all_rpcs(self._follower, self._shadow, self._meter, self._status, settings.max_queue)
        threads = CallThreads(sum(lane.size for lane in {rpc.lane for rpc in rpcs}) + SPARE_THREADS)
        stack.callback(threads.shutdown)

        self._grpc = GrpcTransport(rpcs, settings, access, telemetry, threads)
        probes = http_routes.probes(self._why_not_ready)
        pages = console.routes(console.Server(settings, access, self._follower, rpcs, self._meter))
        app = http_routes.application(rpcs, access, telemetry, threads, probes, pages)
        self._http = [HttpTransport(app, settings.http, settings.tls, settings)]
        if settings.health:
            self._http.append(HttpTransport(Starlette(routes=probes), settings.health, None, settings))
        self._report()
        self._grpc.start()
        for transport in self._http:
            transport.start()

    def _status(self) -> GetServerStatusResponse:
        status = self._follower.status()
        status.cache.CopyFrom(readings.cache_status(self._meter.totals()))
        return status

    def _why_not_ready(self) -> str:
        if self._draining.is_set():
            return "the server is stopping"
        if any(model.routes for model in self._follower.models.values()):
            return ""
        return f"no model is loaded from {self._follower.store}"

    def _report(self) -> None:
        self._grpc.set_health("", not self._why_not_ready())
        for family, model in self._follower.models.items():
            self._grpc.set_health(api_type(family).service.full_name, model.routes is not None)
        self._meter.publish()

    def _repeat(self, job: Job) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            job.run()
