"""Follows the registry for one family: its production version, its aliases and its experiment."""

import itertools
import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from endcap.v1.registry_pb2 import ModelStatus
from endcap_services.api.base import ModelApi
from endcap_services.errors import PreconditionError, UnavailableError
from endcap_services.registry.lineups import Lineup
from endcap_services.registry.records import PRODUCTION
from endcap_services.registry.registry import no_model, no_version
from endcap_services.serving.loader import Loader
from endcap_services.serving.trials import Trial
from endcap_services.serving.warming import HotRequests

log = logging.getLogger(__name__)
_epochs = itertools.count()


class Routes(NamedTuple):
    """Where a family's calls go. A call reads this once, and so never mixes two states."""

    #: Differs from that of all other Routes, so that replies cached under those are never served.
    epoch: int
    production: ModelApi[Any]
    #: Version by number or alias.
    names: Mapping[str, int]
    trial: Trial | None = None
    treatment: ModelApi[Any] | None = None


class ServedModel:
    """One thread calls `follow`, and any thread reads."""

    def __init__(self, family: str, loader: Loader) -> None:
        self.family = family
        #: None until a production version has loaded.
        self.routes: Routes | None = None
        self.hot = HotRequests()
        #: Whether a version that should be served does not load.
        self.is_failing = False
        #: Why the database is out of reach, if it is.
        self.outage = ""
        self._loader = loader
        self._problem = str(no_model(family))

    def require_routes(self) -> Routes:
        if self.routes is None:
            raise UnavailableError(self.outage) if self.outage else PreconditionError(self._problem)
        return self.routes

    def pinned(self, routes: Routes, version: str) -> ModelApi[Any]:
        """The version that a request names. The first request for one waits while it loads."""
        if version not in routes.names:
            raise no_version("model_version", self.family, version)
        if version == PRODUCTION:
            return routes.production
        return self._in_use(routes.names[version], routes)

    def created_at(self, api: ModelApi[Any]) -> datetime:
        return self._loader.versions[api].created_at

    def state(self) -> object:
        """Changes when `status` does, and costs less."""
        return self.routes and self.routes.epoch, self._problem, self._loader.loading

    def status(self) -> ModelStatus:
        status = ModelStatus(
            name=self.family, problem=self.outage or self._problem, loading_version=self._loader.loading
        )
        if routes := self.routes:
            status.version, status.experiment_id = routes.production.version, routes.trial.id if routes.trial else 0
        return status

    def follow(self, lineup: Lineup) -> bool:
        """Switch once what is new is verified and warm, and say whether anything changed.

        If production fails to load, the old one stays or, with none, the last good one is found. If the version on
        trial fails to, production answers everyone.
        """
        old, problem, names, experiment = self.routes, "", lineup.names, lineup.experiment
        self._loader.tags = lineup.tags
        production, trial, treatment = old and old.production, None, None
        try:
            production = self._in_use(names[PRODUCTION], old)
            if experiment:
                treatment = self._in_use(int(experiment.treatment_version), old)
                trial = old.trial if old and old.trial and old.trial.id == experiment.id else Trial(experiment)
        except (PreconditionError, UnavailableError) as error:
            problem = str(error)
            production = production or self._last_good(lineup)
        self._problem, self.is_failing = problem, bool(problem)
        if production is None or (old and old[1:] == (production, names, trial, treatment)):
            return False
        new = Routes(next(_epochs), production, names, trial, treatment)
        # A split's limits judge the answers that it computes for callers, so those start from an empty cache.
        if not trial or trial.is_shadow:
            self.hot.warm(new)
        self.routes = new
        if not old or old.production is not production:
            log.info("Serving %s version %s", self.family, production.version)
        # The routes hold these two from here on, and so let them go when they change.
        routed = {int(api.version) for api in (production, treatment) if api}
        self._loader.release(routed | (self._loader.numbers() - set(names.values())))
        return True

    def _last_good(self, lineup: Lineup) -> ModelApi[Any] | None:
        for number in lineup.fallbacks:
            with suppress(PreconditionError, UnavailableError):
                return self._loader.get(number)
        return None

    def _in_use(self, number: int, routes: Routes | None) -> ModelApi[Any]:
        for api in (routes.production, routes.treatment) if routes else ():
            if api and self._loader.holds(api, number):
                return api
        return self._loader.get(number)
