"""The shared cache tier, which holds ranked candidates in Redis. No answer depends on it."""

import hashlib
import json
import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from endcap_services.api.base import Wanted
from endcap_services.errors import InvalidArgumentError
from endcap_services.predictors.people import person_key
from endcap_services.predictors.ranking import Ranking

log = logging.getLogger(__name__)

#: redis-py's own timeouts and retries would hold a call for seconds.
TIMEOUT_SECONDS = 0.1
#: How long Redis is left alone after a failure.
REST_SECONDS = 2.0
_SEAL_BYTES = 8


class RedisCache:
    """A connection pool that treats any trouble as a miss. Thread-safe."""

    def __init__(self, url: str, ttl_seconds: int) -> None:
        try:
            self._client = redis.Redis.from_url(
                url, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS, retry=Retry(NoBackoff(), 0)
            )
        except ValueError:
            raise InvalidArgumentError("--redis", "must be a URL such as redis://127.0.0.1:6379/0") from None
        self._ttl_seconds = ttl_seconds
        self._resting_until = 0.0
        self._lock = threading.Lock()
        #: "hits", "misses" and "errors".
        self.counts: Counter[str] = Counter()

    def fetch(self, key: str, compute: Callable[[], Ranking]) -> Ranking:
        stored = self._command("GET", key) or b""
        body = stored[_SEAL_BYTES:]
        if stored[:_SEAL_BYTES] == _seal(key, body):
            self._count("hits")
            return Ranking.from_bytes(body)
        self._count("misses")
        ranking = compute()
        body = ranking.to_bytes()
        # Jitter keeps the keys of one busy minute from all expiring in another.
        lifetime_ms = int(self._ttl_seconds * random.uniform(800, 1000))
        self._command("SET", key, _seal(key, body) + body, "PX", lifetime_ms)
        return ranking

    def delete_people(self, people: Collection[str]) -> bool:
        """Delete the rankings of these `person_key`s, in every version, and say whether that was done."""
        cursor, wanted = 0, {person.encode() for person in people}
        while wanted:
            if (page := self._command("SCAN", cursor, "MATCH", "endcap-*:*:*:*", "COUNT", 1000)) is None:
                return False
            cursor, keys = page
            theirs = [key for key in keys if key.split(b":")[2] in wanted]
            if theirs and self._command("UNLINK", *theirs) is None:
                return False
            if not cursor:
                break
        return True

    def close(self) -> None:
        self._client.close()

    def _command(self, *words: object) -> Any:
        if time.monotonic() < self._resting_until:
            return None
        try:
            return self._client.execute_command(*words)  # type: ignore[no-untyped-call]
        except redis.RedisError as error:
            self._resting_until = time.monotonic() + REST_SECONDS
            self._count("errors")
            log.warning("Redis failed, so calls go without it for %g s: %s", REST_SECONDS, error)
            return None

    def _count(self, outcome: str) -> None:
        with self._lock:
            self.counts[outcome] += 1


class VersionRankings:
    """One model version's keys. Its tag is unique across registries, so deployments can share a Redis."""

    def __init__(self, cache: RedisCache, tag: str) -> None:
        self._cache = cache
        self._tag = tag

    def fetch(self, wanted: Sequence[Wanted]) -> list[Ranking]:
        return [self._fetch_one(*one) for one in wanted]

    def _fetch_one(self, key: tuple[object, ...], compute: Callable[[], Ranking], person: str) -> Ranking:
        digest = hashlib.blake2b(json.dumps(key).encode(), digest_size=16).hexdigest()
        return self._cache.fetch(f"{self._tag}:{person_key(person) if person else 'anyone'}:{digest}", compute)


def _seal(key: str, body: bytes) -> bytes:
    """Ties a value to its key, so that garbage, or another key's value, reads as a miss."""
    return hashlib.blake2b(key.encode() + body, digest_size=_SEAL_BYTES).digest()
