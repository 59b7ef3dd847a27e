"""Keeps a worker's models, catalogue and erasures in step with the registry."""

import gc
import os
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from endcap.v1.registry_pb2 import GetServerStatusResponse
from endcap_services.api.base import Resources
from endcap_services.families import FAMILIES
from endcap_services.registry import experiments, fleet
from endcap_services.registry.records import Change, Version
from endcap_services.registry.registry import Registry
from endcap_services.serving.loader import Loader
from endcap_services.serving.models import ServedModel
from endcap_services.serving.redis_cache import RedisCache, VersionRankings
from endcap_services.serving.reply_cache import ReplyCache
from endcap_services.serving.trials import Trial


class Follower:
    """Each of `chores` is called again and again by a thread of its own, so that a slow one holds up no other."""

    def __init__(self, home: Path, grpc_address: str, replies: ReplyCache, redis: RedisCache | None) -> None:
        self.registry = Registry(home)
        #: Where it looks for models, in words that anyone may see.
        self.store = str(self.registry.home)
        self.replies, self.redis = replies, redis
        self._resources = self.registry.live_resources()
        self.models = {name: ServedModel(name, Loader(name, self.registry, self._resources_for)) for name in FAMILIES}
        self._name, self._address = f"{socket.gethostname()}:{os.getpid()}", grpc_address
        #: The forgotten customers whose replies have left the in-process cache, and those who have left Redis.
        self._cleared = self.registry.erasures.keys
        self._purged: frozenset[str] = frozenset()
        self._reported: tuple[object, float] = None, 0.0
        self._trials: dict[int, Trial] = {}
        self.chores: list[Callable[[], None]] = [
            self.follow_models,
            self.registry.catalog.refresh,
            self._follow_erasures,
            self._purge_redis,
            self.report,
        ]

    def follow_models(self) -> None:
        self._end_breached_trials()
        names = self.registry.names()
        with self.registry.database.reading() as connection:
            running = experiments.running(connection)
        for name in names.keys() & self.models.keys():
            if self.models[name].follow(names[name], running.get(name)):
                gc.collect()  # A model's cycles would otherwise keep the old version's files mapped.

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
        """Write this worker's state and its experiments' counts into the registry, if it is time to."""
        status, (last, due) = self.status(), self._reported
        running = {trial.id: trial for trial in self._running_trials().values()}
        self._trials |= running
        if (state := (list(status.models), status.erasures)) == last and time.monotonic() < due and not leaving:
            return
        with self.registry.database.writing() as connection:
            fleet.report(connection, f"{self._name} {self._address}", None if leaving else status)
            for trial in self._trials.values():
                trial.counter.save(connection)
        self._trials, self._reported = running, (state, time.monotonic() + fleet.HEARTBEAT_SECONDS)

    def close(self) -> None:
        self.registry.database.close()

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
        self.registry.erasures.refresh()
        if (forgotten := self.registry.erasures.keys) is not self._cleared:
            self.replies.clear()
            for model in self.models.values():
                model.hot.clear()
            self._cleared = forgotten

    def _purge_redis(self) -> None:
        forgotten = self._cleared
        if self.redis and forgotten is not self._purged and self.redis.delete_people(forgotten - self._purged):
            self._purged = forgotten
