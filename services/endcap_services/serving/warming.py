"""Remembers which requests are hot, and answers them with a new version before it takes any call."""

import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from endcap_services.api.codecs import Codec

#: The hottest are chosen from this many of the latest cache hits.
SAMPLE = 8192
MAX_REQUESTS = 1000
#: Warming delays a swap, and a rollback too.
MAX_SECONDS = 0.5

#: (routes, codec, request) → fills the cache.
Warm = Callable[[Any, Codec, bytes], object]


class HotRequests:
    """For one family. Thread-safe."""

    def __init__(self) -> None:
        self._latest: deque[tuple[Warm, Codec, bytes]] = deque(maxlen=SAMPLE)
        self.note = self._latest.append
        self.clear = self._latest.clear

    def warm(self, routes: object) -> None:
        deadline = time.monotonic() + MAX_SECONDS
        for (warm, codec, request), _ in Counter(self._latest.copy()).most_common(MAX_REQUESTS):
            if time.monotonic() > deadline:
                return
            with suppress(Exception):  # Whoever sends it again gets the error, and the log does then.
                warm(routes, codec, request)
