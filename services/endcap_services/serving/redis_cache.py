"""The shared cache tier, which holds ranked candidates in Redis. No answer depends on it."""

import logging
import time
from collections.abc import Collection, Sequence
from hashlib import blake2b
from random import uniform

from redis import RedisError

from endcap_services.api.base import Wanted
from endcap_services.predictors.people import person_key
from endcap_services.predictors.ranking import Ranking
from endcap_services.serving.meter import Meter
from endcap_services.serving.redis_link import ERRORS, RedisLink

log = logging.getLogger(__name__)

#: How long nothing is written after Redis refuses a write, as when it is full. What it holds is still read.
FULL_SECONDS = 10.0
HITS, MISSES = ("cache_lookups_total", "redis", "hit"), ("cache_lookups_total", "redis", "miss")
_SEAL_BYTES = 8


class RedisCache:
    """Treats any trouble as a miss. Thread-safe."""

    def __init__(self, link: RedisLink, ttl_seconds: int, meter: Meter) -> None:
        self.link = link
        self._ttl_seconds = ttl_seconds
        self._meter = meter
        self._full_until = 0.0
        for series in (HITS, MISSES):
            meter.count(series, 0)

    def fetch(self, wanted: dict[bytes, Wanted]) -> dict[bytes, Ranking]:
        """One round trip reads them all, and one more writes those that had to be computed."""
        values = self.link.run([("GET", key) for key in wanted]) or [None] * len(wanted)
        found, computed = {}, {}
        for (key, one), value in zip(wanted.items(), values, strict=True):
            if type(value) is bytes and value[:_SEAL_BYTES] == _seal(key, body := value[_SEAL_BYTES:]):
                found[key] = Ranking.from_bytes(body)
            else:
                computed[key] = one.compute()
        if found:
            self._meter.count(HITS, len(found))
        if not computed:
            return found
        self._meter.count(MISSES, len(computed))
        if self.link.client and time.monotonic() >= self._full_until:
            self._store(computed)
        return found | computed

    def delete_people(self, people: Collection[str]) -> bool:
        """Delete the rankings of these `person_key`s, in every version, and say whether that was done."""
        if not people:
            return True
        if not (client := self.link.client):
            return False
        wanted = {person.encode() for person in people}
        try:
            for key in client.scan_iter("endcap-*:*:*:*", 1000):
                if key.split(b":")[2] in wanted:
                    client.unlink(key)
        except RedisError:
            return False
        return True

    def _store(self, rankings: dict[bytes, Ranking]) -> None:
        commands = []
        for key, ranking in rankings.items():
            body = ranking.to_bytes()
            # Jitter keeps the keys of one busy minute from all expiring in another.
            commands.append(("SET", key, _seal(key, body) + body, b"PX", int(self._ttl_seconds * uniform(800, 1000))))
        if refused := [reply for reply in self.link.run(commands) or () if isinstance(reply, Exception)]:
            self._full_until = time.monotonic() + FULL_SECONDS
            self._meter.count(ERRORS)
            log.warning(
                "Redis refused a write (%s), so none is tried for %g s", type(refused[0]).__name__, FULL_SECONDS
            )


class VersionRankings:
    """One model version's keys. Its tag is unique across registries, so deployments can share a Redis."""

    def __init__(self, cache: RedisCache, tag: str) -> None:
        self._cache = cache
        self._tag = tag

    def fetch(self, wanted: Sequence[Wanted]) -> list[Ranking]:
        if not wanted:
            return []
        keys = [self._key(one) for one in wanted]
        rankings = self._cache.fetch(dict(zip(keys, wanted, strict=True)))
        return [rankings[key] for key in keys]

    def _key(self, wanted: Wanted) -> bytes:
        digest = blake2b(repr(wanted.key).encode(), digest_size=16).hexdigest()
        return f"{self._tag}:{person_key(wanted.person) if wanted.person else 'anyone'}:{digest}".encode()


def _seal(key: bytes, body: bytes) -> bytes:
    """Ties a value to its key, so that garbage, or another key's value, reads as a miss."""
    return blake2b(key + body, digest_size=_SEAL_BYTES).digest()
