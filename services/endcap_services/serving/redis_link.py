"""Connections to Redis, behind a circuit breaker."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from redis import Redis, RedisCluster, ResponseError

from endcap_services.serving.meter import Meter, Readings

log = logging.getLogger(__name__)

#: How long Redis is left alone after a failure.
REST_SECONDS = 1.0
#: Computing an answer is quicker than this, so a Redis that is slower so many times in a row counts as failed.
SLOW_SECONDS, SLOW_IN_A_ROW = 0.015, 10
#: Idle connections are used this often, so that nothing on the way closes them, and a failure shows without calls.
PING_SECONDS = 10.0
ERRORS = ("redis_errors_total",)
_BUSY = 0.5
_TOO_SLOW = "it is slower than computing the answers"

Command = tuple[object, ...]
#: Commands → their replies, where Redis's refusal of a command is a ResponseError in its place.
Channel = Callable[[Sequence[Command]], list[Any]]


class RedisLink:
    """Calls only ever use connections that `maintain` has opened and tried, so none waits for a name or a handshake.

    Any failure drops them all. Thread-safe.
    """

    def __init__(self, connect: Callable[[], Redis | RedisCluster], channels: int, meter: Meter) -> None:
        #: For work that may wait. None while the breaker is open.
        self.client: Redis | RedisCluster | None = None
        self._connect, self._size, self._meter = connect, channels, meter
        self._idle: list[Channel] = []
        self._due = 0.0
        self._slow, self._slow_since = 0, (0.0, 0.0)
        self._is_announced = False
        self._lock = threading.Lock()
        self._stale: Redis | RedisCluster | None = None
        meter.count(ERRORS, 0)
        meter.sources.append(self._readings)

    def run(self, commands: Sequence[Command]) -> list[Any] | None:
        """The replies, from one round trip, or None if Redis cannot be used now."""
        idle = self._idle
        try:
            channel = idle.pop()
        except IndexError:
            return None
        start = time.perf_counter()
        try:
            replies = channel(commands)
        except Exception as error:
            self._trip(idle, error)
            return None
        idle.append(channel)
        if time.perf_counter() - start <= SLOW_SECONDS:
            self._slow = 0
        elif len(commands) == 1:
            self._note_slow(idle)
        return replies

    def maintain(self) -> None:
        """Call it again and again, from one thread."""
        if time.monotonic() < self._due:
            return
        idle = self._idle
        try:
            if self.client:
                self._due = time.monotonic() + PING_SECONDS
                self._ping(idle)
            else:
                self._open()
        except Exception as error:
            self._trip(idle, error)

    def close(self) -> None:
        for client in filter(None, (self._stale, self.client)):
            with suppress(Exception):
                client.close()
        self._stale = None

    def _note_slow(self, idle: list[Channel]) -> None:
        now = time.perf_counter(), time.process_time()
        if not self._slow:
            self._slow_since = now
        self._slow += 1
        if self._slow >= SLOW_IN_A_ROW:
            self._slow = 0
            # In a busy worker, the time went on waiting for the interpreter and not for Redis.
            if now[1] - self._slow_since[1] < _BUSY * (now[0] - self._slow_since[0]):
                self._trip(idle, TimeoutError(_TOO_SLOW))

    def _open(self) -> None:
        self.close()
        self._stale = client = self._connect()
        channels = [_channel(client) for _ in range(self._size)]
        if min(map(_round_trip, channels)) > SLOW_SECONDS:
            raise TimeoutError(_TOO_SLOW)
        with self._lock:
            self.client, self._stale, self._idle, self._slow = client, None, channels, 0
            self._due = time.monotonic() + PING_SECONDS
        if self._is_announced:
            self._is_announced = False
            log.info("Redis is in use again")

    def _ping(self, idle: list[Channel]) -> None:
        for _ in range(self._size):
            with suppress(IndexError):
                _round_trip(channel := idle.pop(0))
                idle.append(channel)

    def _trip(self, failed: list[Channel], error: Exception) -> None:
        with self._lock:
            if failed is not self._idle:
                return
            self._stale, self.client, self._idle = self.client or self._stale, None, []
            self._due = time.monotonic() + REST_SECONDS
        self._meter.count(ERRORS)
        if not self._is_announced:
            self._is_announced = True
            log.warning("Redis failed, so calls go without it until it is back: %s", error)

    def _readings(self) -> Readings:
        return {("redis_up",): int(self.client is not None)}


def _round_trip(channel: Channel) -> float:
    start = time.perf_counter()
    if isinstance(reply := channel([("GET", "endcap-ping")])[0], Exception):
        raise reply
    return time.perf_counter() - start


def _channel(client: Redis | RedisCluster) -> Channel:
    if isinstance(client, RedisCluster):

        def to_cluster(commands: Sequence[Command]) -> list[Any]:
            pipeline = client.pipeline()
            for command in commands:
                pipeline.execute_command(*command)
            replies: list[Any] = pipeline.execute(raise_on_error=False)
            for reply in replies:
                if isinstance(reply, Exception) and not isinstance(reply, ResponseError):
                    raise reply
            return replies

        return to_cluster

    # The client's own path costs three times as much as its connection's.
    connection = client.connection_pool.get_connection()

    def read() -> Any:
        try:
            return connection.read_response()
        except ResponseError as error:
            return error

    def to_server(commands: Sequence[Command]) -> list[Any]:
        connection.send_packed_command(connection.pack_commands(commands), check_health=False)
        return [read() for _ in commands]

    return to_server
