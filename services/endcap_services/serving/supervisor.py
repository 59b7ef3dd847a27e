"""Runs the server until it is told to stop: one worker in this process, or several in processes of their own."""

import logging
import multiprocessing
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from endcap_services.errors import PreconditionError
from endcap_services.serving import ports
from endcap_services.serving.settings import Settings
from endcap_services.serving.tokens import AdminToken
from endcap_services.startup import import_lightgbm_alone

log = logging.getLogger(__name__)

#: A worker that fails this soon after its start would fail again, so the server stops and says so.
STARTUP_SECONDS = 10.0


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT, then let the calls in flight finish."""
    if settings.workers == 1:
        _work(settings)
    else:
        AdminToken(settings.admin_token)  # A bad one is one message here, and a traceback from each worker.
        grpc, http = ports.claim(settings.grpc, settings.http)
        _supervise(replace(settings, grpc=grpc, http=http))


def _work(settings: Settings) -> None:
    import_lightgbm_alone()
    from endcap_services.serving.worker import Worker  # A supervisor does without its libraries.

    _log_to_stderr()
    parent = multiprocessing.parent_process()
    with _stop_signal() as stop, Worker(settings) as worker:
        log.info("Listening: gRPC on %s, HTTP on http://%s", worker.grpc_address, worker.http_address)
        wait([stop, parent.sentinel] if parent else [stop])


def _supervise(settings: Settings) -> None:
    _log_to_stderr()
    started: dict[BaseProcess, float] = {}
    with _stop_signal() as stop:
        try:
            while True:
                while len(started) < settings.workers:
                    # Spawned, because neither gRPC nor OpenMP survives a fork.
                    process = multiprocessing.get_context("spawn").Process(target=_work, args=(settings,))
                    process.start()
                    started[process] = time.monotonic()
                if stop in wait([stop, *(worker.sentinel for worker in started)]):
                    return
                for ended in [worker for worker in started if not worker.is_alive()]:
                    if time.monotonic() - started.pop(ended) < STARTUP_SECONDS and ended.exitcode == 1:
                        raise PreconditionError("a worker failed to start; its error is above")
                    log.warning("Worker %s ended with status %s; starting another", ended.pid, ended.exitcode)
        finally:
            for worker in started:
                worker.terminate()
            for worker in started:
                worker.join()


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


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s [%(process)d] %(message)s")
    logging.getLogger("endcap_services").setLevel(logging.INFO)
