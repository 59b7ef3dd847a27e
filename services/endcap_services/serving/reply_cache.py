"""The in-process cache tier, which holds finished reply bytes."""

import threading
from collections.abc import Hashable

from cachetools import LRUCache

#: Larger requests and replies, such as batches, would push out many hot entries and are seldom repeated.
MAX_REQUEST_BYTES = 1024
MAX_REPLY_BYTES = 32 * 1024
#: Python's own cost of an entry, beyond its request and reply.
_OVERHEAD_BYTES = 500


class ReplyCache:
    """Drops the least recently used replies to stay within `megabytes`. Thread-safe.

    `scope` names all that a reply depends on besides the request. Entries of a past scope are never read again, and
    age out.
    """

    def __init__(self, megabytes: int) -> None:
        self._entries: LRUCache[Hashable, tuple[bytes, int]] = LRUCache(megabytes * 2**20, lambda entry: entry[1])
        self._lock = threading.Lock()
        self.hits = 0
        self.misses = 0

    def get(self, scope: Hashable, request: bytes) -> bytes | None:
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

    def put(self, scope: Hashable, request: bytes, reply: bytes) -> None:
        if len(request) <= MAX_REQUEST_BYTES and len(reply) <= MAX_REPLY_BYTES and self._entries.maxsize:
            with self._lock:
                self._entries[scope, request] = reply, len(request) + len(reply) + _OVERHEAD_BYTES
