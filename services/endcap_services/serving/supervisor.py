"""Runs the workers, each in a process of its own, until the server is told to stop."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait
from pathlib import Path

from endcap_services.errors import EndcapError, PreconditionError
from endcap_services.serving import meter, ports
from endcap_services.serving.logs import start_logging
from endcap_services.serving.settings import Settings
from endcap_services.startup import import_lightgbm_alone

log = logging.getLogger(__name__)

#: Between tries to replace a worker, when the replacement fails to start.
RETRY_SECONDS = 1.0
#: What a stopping worker gets beyond its drain and grace times, before it is killed.
_EXIT_SECONDS = 5.0


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT, then let the calls in flight finish."""
    start_logging(settings.log_format)
    # Calls run side by side, so a thread pool inside each would only fight the others. Libraries read this on import.
    os.environ.update({f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")})
    # Threads take turns anyway, and with a heap each they would keep 50 MB that no other can use.
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    with ports.claimed(settings) as settings, meter.shared_folder() as folder, _stop_signal() as stop:
        workers: list[_Process] = []
        try:
            for _ in range(settings.workers):
                workers.append(_Process(settings, folder, is_first=True))
            while stop not in wait([stop, *(worker.process.sentinel for worker in workers)]):
                for place, worker in enumerate(workers):
                    if not worker.process.is_alive():
                        workers[place] = _replacement(worker, settings, folder)
        finally:
            _stop(workers, settings.drain_seconds + settings.grace_seconds + _EXIT_SECONDS)


class _Process:
    def __init__(self, settings: Settings, folder: Path, *, is_first: bool) -> None:
        self.is_first = is_first
        self.meter_file = meter.new_file(folder)
        # Spawned, because neither gRPC nor OpenMP survives a fork.
        context = multiprocessing.get_context("spawn")
        self._news, theirs = context.Pipe(duplex=False)
        self.process = context.Process(target=_work, args=(settings, self.meter_file, theirs))
        with theirs:
            self.process.start()

    def why_it_never_started(self) -> str:
        """For a process that has ended. Empty if it did start."""
        with self._news:
            try:
                return str(self._news.recv())
            except EOFError:
                return f"a worker ended with status {self.process.exitcode} as it started"


def _replacement(ended: _Process, settings: Settings, folder: Path) -> _Process:
    if problem := ended.why_it_never_started():
        if ended.is_first:
            raise PreconditionError(problem)
        log.error("A worker could not be replaced yet: %s", problem)
        time.sleep(RETRY_SECONDS)
    else:
        log.warning("Worker %s ended with status %s; starting another", ended.process.pid, ended.process.exitcode)
        meter.retire(ended.meter_file)
    return _Process(settings, folder, is_first=False)


def _stop(workers: list[_Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for worker in workers:
        worker.process.terminate()
    for worker in workers:
        worker.process.join(max(deadline - time.monotonic(), 0))
        worker.process.kill()


def _work(settings: Settings, meter_file: Path, news: Connection) -> None:
    """`news` gets one message: why the worker cannot start, or an empty string."""
    start_logging(settings.log_format)
    supervisor = multiprocessing.parent_process()
    assert supervisor
    gc.disable()
    import_lightgbm_alone()
    from endcap_services.serving.worker import Worker  # A supervisor does without its libraries.

    # The libraries' objects never die, and each full collection would spend tens of milliseconds on them.
    gc.freeze()
    gc.enable()
    try:
        with _stop_signal() as stop, Worker(settings, meter_file) as worker:
            news.send("")
            scheme = "https" if settings.tls else "http"
            log.info("Listening: gRPC on %s, HTTP on %s://%s", worker.grpc_address, scheme, worker.http_address)
            wait([stop, supervisor.sentinel])
    except (EndcapError, OSError) as error:
        news.send(str(error))
        sys.exit(1)


@contextmanager
def _stop_signal() -> Iterator[socket.socket]:
    """A socket that becomes readable on SIGTERM or SIGINT, whichever thread the system hands the signal to."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: None)
        try:
            yield reader
        finally:
            signal.set_wakeup_fd(-1)
