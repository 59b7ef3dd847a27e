"""Loads one family's versions for a worker, and remembers the ones that failed."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any

from endcap_services.api.base import ModelApi, Resources
from endcap_services.errors import EndcapError, PreconditionError
from endcap_services.registry.records import Version
from endcap_services.registry.registry import Registry

log = logging.getLogger(__name__)

#: How long to wait before loading again a version that failed to load.
RETRY_SECONDS = 5.0
#: How many versions stay loaded for the requests that pin them.
MAX_PINNED = 4


class Loader:
    """Thread-safe. A version's files stay mapped until the last call that uses it has ended."""

    def __init__(self, family: str, registry: Registry, resources_for: Callable[[Version], Resources]) -> None:
        self._family = family
        self._registry = registry
        self._resources_for = resources_for
        #: The version being loaded now, or an empty string.
        self.loading = ""
        #: When each version that it has loaded was registered.
        self.created_at: dict[str, datetime] = {}
        self._loaded: dict[int, ModelApi[Any]] = {}
        self._failures: dict[int, tuple[str, float]] = {}
        self._lock = threading.Lock()

    def get(self, number: int) -> ModelApi[Any]:
        """Verify, load and warm a version if that has not been done, or raise PreconditionError."""
        if api := self._loaded.get(number):
            return api
        with self._lock:
            if number not in self._loaded:
                message, retry_at = self._failures.get(number, ("", 0))
                if time.monotonic() < retry_at:
                    raise PreconditionError(message)
                api = self._load(number)
                self._loaded = dict(list(self._loaded.items())[1 - MAX_PINNED :]) | {number: api}
            return self._loaded[number]

    def release(self, numbers: Collection[int]) -> None:
        if not self._loaded.keys().isdisjoint(numbers):
            with self._lock:
                self._loaded = {number: api for number, api in self._loaded.items() if number not in numbers}

    def numbers(self) -> set[int]:
        return set(self._loaded)

    def _load(self, number: int) -> ModelApi[Any]:
        self.loading = str(number)
        try:
            version = self._registry.get(self._family, str(number))
            self.created_at[str(number)] = version.created_at
            return self._registry.load(version, self._resources_for(version))
        except Exception as error:
            explained = isinstance(error, EndcapError)
            message = f"{self._family} version {number} did not load: {error if explained else 'see the log'}"
            log.error("%s", message, exc_info=not explained)
            self._failures[number] = message, time.monotonic() + RETRY_SECONDS
            raise PreconditionError(message) from None
        finally:
            self.loading = ""
