"""Keeps an overload from piling up where the server cannot see it."""

import threading
import time

#: Computations between pauses.
EVERY = 64
_STEP_SECONDS, _LONGEST_SECONDS = 0.0003, 0.08
_BUSY = 0.7
#: After a pause that did not catch up, the next is this many times as far off.
_BACK_OFF = 8


class Intake:
    """Now and then holds back computations until the worker has nothing else to do. Thread-safe.

    grpcio takes in calls on one thread, which shares the interpreter with those that compute. Left alone, it takes
    in about one call for each that is computed, and the rest grow old in gRPC's own queue while ours stays empty.
    A pause lets it catch up, so that calls wait in a lane, which can refuse them. With no backlog it lasts one step.
    """

    def __init__(self) -> None:
        self._until_pause = EVERY
        self._lock = threading.Lock()

    def give_way(self) -> None:
        with self._lock:
            self._until_pause -= 1
            if not self._until_pause:
                self._until_pause = EVERY if _wait_until_idle() else EVERY * _BACK_OFF


def _wait_until_idle() -> bool:
    end = time.perf_counter() + _LONGEST_SECONDS
    while (start := time.perf_counter()) < end:
        used = time.process_time()
        time.sleep(_STEP_SECONDS)
        if time.process_time() - used < _BUSY * (time.perf_counter() - start):
            return True
    return False
