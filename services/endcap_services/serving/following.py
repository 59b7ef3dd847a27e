"""Keeps a worker's models, catalogue and erasures in step with the registry."""

import gc
import logging
import math
import os
import socket
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from endcap.v1.registry_pb2 import GetServerStatusResponse
from endcap_services.api.base import Resources
from endcap_services.errors import UnavailableError
from endcap_services.families import FAMILIES
from endcap_services.registry import experiments, fleet
from endcap_services.registry.database import Lock
from endcap_services.registry.records import Change, Version
from endcap_services.registry.registry import Registry
from endcap_services.registry.view import View
from endcap_services.serving.jobs import Job
from endcap_services.serving.loader import Loader
from endcap_services.serving.models import ServedModel
from endcap_services.serving.redis_cache import RedisCache, VersionRankings
from endcap_services.serving.reply_cache import ReplyCache
from endcap_services.serving.trials import Trial

log = logging.getLogger(__name__)

#: How often to look again at a version that did not load, or at copies that could not be deleted.
RECHECK_SECONDS = 1.0


class Follower:
    """Each `tick` polls, and gives slow work a thread of its own, so that none of it holds up an erasure."""

    def __init__(self, home: Path, grpc_address: str, replies: ReplyCache, redis: RedisCache | None) -> None:
        self.registry = Registry(home)
        #: Where it looks for models, in words that anyone may see.
        self.store = self.registry.name
        self.replies, self.redis = replies, redis
        self._view = View(self.registry)
        self._resources = Resources(catalog=self.registry.catalog.current, is_forgotten=self.registry.erasures.covers)
        self.models = {name: ServedModel(name, Loader(name, self._view, self._resources_for)) for name in FAMILIES}
        self._name, self._address = f"{socket.gethostname()}:{os.getpid()}", grpc_address
        #: The forgotten customers whose replies have left the in-process cache, and those who have left Redis.
        self._cleared = self.registry.erasures.keys
        self._purged: frozenset[str] = frozenset()
        self._reported: tuple[object, float] = None, 0.0
        self._recheck_at = math.inf
        self._trials: dict[int, Trial] = {}
        self._polling, self._erasing = Job(self._poll), Job(self._follow_erasures)
        self._stocking, self._loading = Job(self._view.read_catalog), Job(self._follow_models)
        self._purging, self._reporting = Job(self._purge_redis), Job(self.report)

    def start(self) -> None:
        """Load what is to be served: by the database or, if that is out of reach, by what this host remembers."""
        try:
            self._poll()
        except UnavailableError as error:
            log.error("%s", error)
        else:
            for job in (self._erasing, Job(partial(self._view.read_catalog, remember=False)), self._loading):
                job.run()
        Job(self._recall).run()
        if self._view.marks:
            self._reporting.run()
        if self._view.is_due("catalog"):
            self._stocking.start()

    def status(self) -> GetServerStatusResponse:
        status = GetServerStatusResponse(
            models=[model.status() for model in self.models.values()],
            worker=self._name,
            grpc_address=self._address,
            erasures=len(self._cleared),
        )
        status.time.GetCurrentTime()
        return status

    def report(self, *, leaving: bool = False) -> None:
        """Write this worker's state and its experiments' counts into the registry."""
        if leaving:
            self._reporting.join()
        state, status = self._state(), self.status()
        running = {trial.id: trial for trial in self._running_trials().values()}
        self._trials |= running
        with self.registry.database.writing(Lock.NONE) as connection:
            fleet.report(connection, f"{self._name} {self._address}", None if leaving else status)
            for trial in self._trials.values():
                trial.counter.save(connection)
        self._trials, self._reported = running, (state, time.monotonic() + fleet.HEARTBEAT_SECONDS)

    def close(self) -> None:
        for job in (self._stocking, self._loading, self._purging, self._reporting):
            job.join()
        self._view.close()

    def _recall(self) -> None:
        if self._view.recall():
            log.warning("Starting on what this host last knew of %s", self.store)
            self._switch_models()

    def tick(self) -> None:
        """Call it again and again, from one thread."""
        view = self._view
        self._polling.run()
        if view.is_due("erasures") or self.registry.erasures.keys is not self._cleared:
            self._erasing.run()
        if view.is_due("catalog"):
            self._stocking.start()
        trials = self._running_trials()
        if view.is_due("models") or time.monotonic() > self._recheck_at or any(t.breach for t in trials.values()):
            self._loading.start()
        if self.redis and self._cleared is not self._purged:
            self._purging.start()
        reported, due = self._reported
        if view.marks and (time.monotonic() > due or self._state() != reported):
            self._reporting.start()

    def _poll(self) -> None:
        problem = ""
        try:
            self._view.poll()
        except UnavailableError as error:
            problem = str(error)
            raise
        finally:
            for model in self.models.values():
                model.outage = problem

    def _state(self) -> object:
        return [model.state() for model in self.models.values()], len(self._cleared)

    def _follow_models(self) -> None:
        try:
            if self._view.marks:
                self._end_breached_trials()
            if self._view.is_due("models"):
                self._view.read_models()
        finally:
            self._switch_models()

    def _switch_models(self) -> None:
        self._recheck_at = time.monotonic() + RECHECK_SECONDS
        for name, lineup in self._view.lineups.items():
            if name in self.models and self.models[name].follow(lineup):
                self.replies.keep_epochs({model.routes.epoch for model in self.models.values() if model.routes})
                gc.collect()  # A model's cycles would otherwise keep the old version's files mapped.
        if self._view.marks and self.registry.trim() and not any(model.is_failing for model in self.models.values()):
            self._recheck_at = math.inf

    def _resources_for(self, version: Version) -> Resources:
        return (
            replace(self._resources, rankings=VersionRankings(self.redis, version.tag))
            if self.redis
            else self._resources
        )

    def _running_trials(self) -> dict[str, Trial]:
        return {name: routes.trial for name, model in self.models.items() if (routes := model.routes) and routes.trial}

    def _end_breached_trials(self) -> None:
        for name, trial in self._running_trials().items():
            if trial.breach:
                with self.registry.database.writing() as connection:
                    trial.counter.save(connection)
                    change = Change(f"server {self._name}", f"rolled back automatically: {trial.breach}")
                    experiments.stop(connection, name, change, only_id=trial.id)

    def _follow_erasures(self) -> None:
        try:
            self._view.read_erasures()
        finally:
            if (forgotten := self.registry.erasures.keys) is not self._cleared:
                self.replies.clear()
                for model in self.models.values():
                    model.hot.clear()
                self._cleared = forgotten

    def _purge_redis(self) -> None:
        forgotten = self._cleared
        if self.redis and self.redis.delete_people(forgotten - self._purged):
            self._purged = forgotten
