"""Limits the work in progress, so that an overloaded server stays useful."""

import threading
from collections import deque
from typing import Protocol

from endcap_services.errors import DeadlineError, OverloadedError
from endcap_services.serving.intake import Intake

#: For a caller with no deadline, or a distant one.
LONGEST_WAIT_SECONDS = 30.0
OVERLOADED = "the server is overloaded; try again after a pause"


class Caller(Protocol):
    """gRPC's context is one."""

    def time_remaining(self) -> float: ...

    def is_active(self) -> bool: ...


class Lane:
    """Lets `slots` calls work at once and `queue` more wait, in order. The rest are refused. Thread-safe."""

    def __init__(self, slots: int, queue: int, intake: Intake | None = None) -> None:
        #: The most threads that it can hold.
        self.size = slots + queue
        self._queue = queue
        self._intake = intake
        self._free = slots
        self._waiting: deque[threading.Lock] = deque()
        self._lock = threading.Lock()

    def is_crowded(self) -> bool:
        """Whether to refuse a call before reading it, at half the cost. The rest of the queue is for calls let in."""
        return 4 * len(self._waiting) > 3 * self._queue

    def enter(self, caller: Caller) -> None:
        """Wait for a slot. Unless this raises, `leave` must follow."""
        turn = None
        with self._lock:
            if self._free:
                self._free -= 1
            elif len(self._waiting) >= self._queue:
                raise OverloadedError(OVERLOADED)
            else:
                self._waiting.append(turn := threading.Lock())
                turn.acquire()
        # A call that waited out its whole deadline would start just in time to be late, and so would all behind it.
        if turn and not turn.acquire(timeout=min(caller.time_remaining() / 2, LONGEST_WAIT_SECONDS)):
            with self._lock:
                if turn in self._waiting:
                    self._waiting.remove(turn)
                    raise OverloadedError(OVERLOADED)
        if self._intake:
            self._intake.give_way()
        if not (caller.time_remaining() and caller.is_active()):
            self.leave()
            raise DeadlineError("the caller gave up before the work began")

    def leave(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._free += 1
