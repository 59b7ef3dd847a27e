"""The in-process cache tier, which holds finished reply bytes."""

import threading
from collections.abc import Hashable
from typing import NamedTuple

from cachetools import LRUCache

#: Larger requests and replies, such as batches, would push out many hot entries and are seldom repeated.
MAX_REQUEST_BYTES = 1024
MAX_REPLY_BYTES = 32 * 1024
#: Python's own cost of an entry, beyond its request and reply.
_OVERHEAD_BYTES = 600


class Reply(NamedTuple):
    body: bytes
    #: For the `recommendation_id`, which is new on each call. Empty where the reply has none.
    id_template: bytes = b""


class ReplyCache:
    """Drops the least recently used replies to stay within `megabytes`. Thread-safe.

    `scope` names all that a reply depends on besides the request. Entries of a past scope are never read again, and
    age out.
    """

    def __init__(self, megabytes: int) -> None:
        self._entries: LRUCache[Hashable, tuple[Reply, int]] = LRUCache(megabytes * 2**20, lambda entry: entry[1])
        self._lock = threading.Lock()
        #: Put this in every scope, so that a reply which was being computed during a `clear` is never read.
        self.generation = 0
        self.hits = 0
        self.misses = 0

    def get(self, scope: Hashable, request: bytes) -> Reply | None:
        if len(request) > MAX_REQUEST_BYTES:
            return None
        with self._lock:
            try:
                reply, _ = self._entries[scope, request]
            except KeyError:
                self.misses += 1
                return None
            self.hits += 1
            return reply

    def put(self, scope: Hashable, request: bytes, reply: Reply) -> None:
        if len(request) <= MAX_REQUEST_BYTES and len(reply.body) <= MAX_REPLY_BYTES and self._entries.maxsize:
            with self._lock:
                self._entries[scope, request] = reply, len(request) + len(reply.body) + _OVERHEAD_BYTES

    def clear(self) -> None:
        with self._lock:
            self.generation += 1
            self._entries = LRUCache(self._entries.maxsize, self._entries.getsizeof)
