"""Keeps each family's production version loaded."""

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from endcap_services.api.base import ModelApi, Resources
from endcap_services.errors import EndcapError, PreconditionError
from endcap_services.registry.records import Version
from endcap_services.registry.registry import Registry, no_model

log = logging.getLogger(__name__)

#: How long to wait before loading again a version that failed to load.
RETRY_SECONDS = 5.0


class Loaded(NamedTuple):
    tag: str
    api: ModelApi[Any]


class _Failure(NamedTuple):
    tag: str
    message: str
    retry_at: float


class LoadedModels:
    """One thread calls `refresh`, and any thread reads. A call that holds a `Loaded` finishes on that version."""

    def __init__(self, registry: Registry, resources_for: Callable[[Version], Resources]) -> None:
        self._registry = registry
        self._resources_for = resources_for
        self._loaded: dict[str, Loaded] = {}
        self._failures: dict[str, _Failure] = {}

    def get(self, family: str) -> Loaded:
        loaded = self._loaded.get(family)
        if loaded is None:
            raise PreconditionError(self.problem(family))
        return loaded

    def version(self, family: str) -> str:
        """The version being served, or an empty string."""
        loaded = self._loaded.get(family)
        return loaded.api.version if loaded else ""

    def problem(self, family: str) -> str:
        """Why production is not what is being served, or an empty string."""
        if failure := self._failures.get(family):
            return failure.message
        return "" if family in self._loaded else str(no_model(family))

    def refresh(self) -> None:
        """Switch to any new production version once it is verified and warm. One that fails changes nothing."""
        for family, tag in self._registry.production_tags().items():
            loaded, failure = self._loaded.get(family), self._failures.get(family)
            if loaded and loaded.tag == tag:
                self._failures.pop(family, None)
            elif not failure or failure.tag != tag or time.monotonic() >= failure.retry_at:
                self._load(family, tag)

    def _load(self, family: str, tag: str) -> None:
        try:
            version = self._registry.get(family)
            self._loaded[family] = Loaded(version.tag, self._registry.load(version, self._resources_for(version)))
        except Exception as error:
            explained = isinstance(error, EndcapError)
            message = f"{tag} did not load: {error if explained else 'see the log of the server'}"
            log.error("%s", message, exc_info=not explained)
            self._failures[family] = _Failure(tag, message, time.monotonic() + RETRY_SECONDS)
        else:
            self._failures.pop(family, None)
            log.info("Serving %s version %s", family, version.number)
