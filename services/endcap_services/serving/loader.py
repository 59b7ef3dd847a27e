"""Loads one family's versions for a worker, and remembers the ones that failed."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from endcap_services.api.base import ModelApi, Resources
from endcap_services.errors import EndcapError, PreconditionError, UnavailableError
from endcap_services.registry.records import Version
from endcap_services.registry.view import View

log = logging.getLogger(__name__)

#: How long to wait before loading again a version that failed to load.
RETRY_SECONDS = 5.0
#: The wait is at least this many times what the attempt took, so that a damaged download is not repeated all day.
RETRY_FACTOR = 20
#: The wait when the database or the object store was out of reach.
OUTAGE_RETRY_SECONDS = 2.0
#: How many versions stay loaded for the requests that pin them.
MAX_PINNED = 4


class _Failure(NamedTuple):
    kind: type[EndcapError]
    message: str
    retry_at: float


class Loader:
    """Thread-safe. A version's files stay mapped until the last call that uses it has ended."""

    def __init__(self, family: str, view: View, resources_for: Callable[[Version], Resources]) -> None:
        self._family = family
        self._view = view
        self._resources_for = resources_for
        #: The version being loaded now, or an empty string.
        self.loading = ""
        #: Each stored version's tag, by number.
        self.tags: Mapping[int, str] = {}
        #: What each loaded model was loaded from.
        self.versions: WeakKeyDictionary[ModelApi[Any], Version] = WeakKeyDictionary()
        self._loaded: dict[int, ModelApi[Any]] = {}
        self._failures: dict[str, _Failure] = {}
        self._lock = threading.Lock()

    def holds(self, api: ModelApi[Any], number: int) -> bool:
        """Whether `api` is what goes by that number now. A restored database may give a number out again."""
        return self.versions[api].tag == self.tags.get(number)

    def get(self, number: int) -> ModelApi[Any]:
        """Verify, load and warm a version if that has not been done. Raises PreconditionError or UnavailableError."""
        if (api := self._loaded.get(number)) and self.holds(api, number):
            return api
        with self._lock:
            if not ((api := self._loaded.get(number)) and self.holds(api, number)):
                api = self._load(number)
                self._loaded = dict(list(self._loaded.items())[1 - MAX_PINNED :]) | {number: api}
            return api

    def release(self, numbers: Collection[int]) -> None:
        if not self._loaded.keys().isdisjoint(numbers):
            with self._lock:
                self._loaded = {number: api for number, api in self._loaded.items() if number not in numbers}

    def numbers(self) -> set[int]:
        return set(self._loaded)

    def _load(self, number: int) -> ModelApi[Any]:
        tag, began = self.tags.get(number, ""), time.monotonic()
        last = self._failures.get(tag)
        if last and began < last.retry_at:
            raise last.kind(last.message)
        self.loading = str(number)
        try:
            version = self._view.version(self._family, number, tag)
            api = self._view.registry.load(version, self._resources_for(version))
        except Exception as error:
            failure = self._failures[tag] = self._failure(number, error, began)
            if not last or last.message != failure.message:
                log.error("%s", failure.message, exc_info=not isinstance(error, EndcapError))
            raise failure.kind(failure.message) from None
        finally:
            self.loading = ""
        self._failures.pop(tag, None)
        self.versions[api] = version
        return api

    def _failure(self, number: int, error: Exception, began: float) -> _Failure:
        cause, ended = error if isinstance(error, EndcapError) else "see the log", time.monotonic()
        message = f"{self._family} version {number} did not load: {cause}"
        if isinstance(error, UnavailableError):
            return _Failure(UnavailableError, message, ended + OUTAGE_RETRY_SECONDS)
        return _Failure(PreconditionError, message, ended + max(RETRY_SECONDS, RETRY_FACTOR * (ended - began)))
