"""The threads that calls run on."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

log = logging.getLogger(__name__)

_SETTLE_SECONDS, _SETTLE_TRIES = 0.03, 8
_DONE: Future[Any] = Future()
_DONE.set_result(None)


class CallThreads(ThreadPoolExecutor):
    """Gives each job a thread at once, up to `most`, and keeps no result.

    gRPC's servers need none, and a standard pool spends a tenth of a cached call on its futures and locks.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._started = 0
        self._jobs: SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]] | None] = SimpleQueue()
        #: One entry for each job that has not ended. A list is a counter that needs no lock.
        self._unfinished: list[None] = []
        self._lock = threading.Lock()
        self._hold = threading.Lock()

    def submit(self, job: Callable[..., Any], /, *arguments: Any) -> Future[Any]:  # type: ignore[override]
        self._unfinished.append(None)
        self._jobs.put((job, arguments))
        if len(self._unfinished) > self._started < self._most:
            with self._lock:
                self._started += 1
            threading.Thread(target=self._work, name="call", daemon=True).start()
        return _DONE

    @contextmanager
    def held(self) -> Iterator[None]:
        """Starts no job, from a little before the block to a little after. It begins once no job comes or ends."""
        with self._hold:
            for _ in range(_SETTLE_TRIES):
                before = self._jobs.qsize(), len(self._unfinished)
                time.sleep(_SETTLE_SECONDS)
                if before == (self._jobs.qsize(), len(self._unfinished)):
                    break
            yield
            time.sleep(_SETTLE_SECONDS)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in range(self._started):
            self._jobs.put(None)

    def _work(self) -> None:
        # Waking such a thread does not interrupt the one that takes in calls, which saves a sixth of a cached call.
        with suppress(AttributeError, OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        while job := self._jobs.get():
            if self._hold.locked():
                with self._hold:
                    pass
            try:
                job[0](*job[1])
            except Exception:
                log.exception("A call's thread failed")
            self._unfinished.pop()
            del job  # Or an idle thread would keep its last request alive.
