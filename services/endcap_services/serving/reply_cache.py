"""The in-process cache tier, which holds finished reply bytes."""

import threading
from collections.abc import Callable, Collection, Hashable
from typing import NamedTuple

from cachetools import LRUCache

from endcap_services.serving.meter import Readings, Series

#: Larger requests and replies, such as batches, would push out many hot entries and are seldom repeated.
MAX_REQUEST_BYTES = 1024
MAX_REPLY_BYTES = 32 * 1024
#: Python's own cost of an entry, beyond its request and reply.
_OVERHEAD_BYTES = 800
HITS, MISSES = ("cache_lookups_total", "local", "hit"), ("cache_lookups_total", "local", "miss")

#: The epoch of the routes that gave a reply, then all else that it depends on besides the request.
Scope = tuple[Hashable, ...]
_Key = tuple[Scope, bytes]


class Reply(NamedTuple):
    body: bytes
    #: For the `recommendation_id`, which is new on each call. Empty where the reply has none.
    id_template: bytes = b""
    #: The metric that counts answers from its source, if it has one.
    source: Series = ()
    is_cacheable: bool = True


class ReplyCache:
    """Drops the least recently used replies to stay within `megabytes`. Thread-safe.

    Entries of a past scope are never read again, and age out.
    """

    def __init__(self, megabytes: int) -> None:
        self._entries: LRUCache[_Key, tuple[Reply, int]] = LRUCache(megabytes * 2**20, lambda entry: entry[1])
        self._computing: dict[_Key, threading.Lock] = {}
        self._lock = threading.Lock()
        #: Put this in every scope, so that a reply which was being computed during a `clear` is never read.
        self.generation = 0
        self._hits = self._misses = 0

    def get(self, scope: Scope, request: bytes) -> Reply | None:
        if len(request) > MAX_REQUEST_BYTES:
            return None
        with self._lock:
            entry = self._entries.get((scope, request))
            if entry is None:
                self._misses += 1
                return None
            self._hits += 1
            return entry[0]

    def fill(self, scope: Scope, request: bytes, compute: Callable[[], Reply]) -> Reply:
        """After a miss. Of the calls that miss together, one computes, and the others take its reply."""
        if len(request) > MAX_REQUEST_BYTES or not self._entries.maxsize:
            return compute()
        key, mine = (scope, request), threading.Lock()
        with mine:
            with self._lock:
                if entry := self._entries.get(key):
                    return entry[0]
                first = self._computing.setdefault(key, mine)
            if first is mine:
                return self._compute(key, compute)
        with first, self._lock:
            entry = self._entries.get(key)
        return entry[0] if entry else compute()

    def keep_epochs(self, epochs: Collection[int]) -> None:
        """Free the replies of routes that have been replaced."""
        with self._lock:
            for key in [key for key in self._entries if key[0][0] not in epochs]:
                del self._entries[key]

    def clear(self) -> None:
        with self._lock:
            self.generation += 1
            self._entries = LRUCache(self._entries.maxsize, self._entries.getsizeof)

    def readings(self) -> Readings:
        return {HITS: self._hits, MISSES: self._misses}

    def _compute(self, key: _Key, compute: Callable[[], Reply]) -> Reply:
        reply = None
        try:
            return (reply := compute())
        finally:
            with self._lock:
                del self._computing[key]
                if reply and reply.is_cacheable and len(reply.body) <= MAX_REPLY_BYTES:
                    self._entries[key] = reply, len(key[1]) + len(reply.body) + _OVERHEAD_BYTES
