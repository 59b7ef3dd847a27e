"""Runs a load in this process, or shares it between several."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any

from endcap_cli.loadtest.engine.generator import TICK_SECONDS, generate
from endcap_cli.loadtest.engine.plan import Check, ClosedLoop, Mode, Plan, Target
from endcap_cli.loadtest.engine.result import Result
from endcap_services.errors import InvalidArgumentError, PreconditionError


def run(
    target: Target,
    path: str,
    requests: Sequence[bytes],
    mode: Mode,
    *,
    seconds: float = 3.0,
    warm_up: float = 1.0,
    timeout: float = 10.0,
    connections: int = 16,
    processes: int = 1,
    check: Check | None = None,
    started: Callable[[], object] = lambda: None,
    stop: Callable[[], bool] = lambda: False,
) -> Result:
    """Send `requests` to `path` in order, and round again, for `warm_up` and then `seconds`.

    `connections` and the mode's figures are totals over all `processes`. With several, `check` must be picklable.
    `started` is called as the warm-up begins. Once `stop` returns true, the run ends and gives what it has.
    """
    if not requests:
        raise InvalidArgumentError("requests", "there are none to send")
    in_flight = mode.concurrency if isinstance(mode, ClosedLoop) else mode.max_in_flight
    connections, processes = min(connections, in_flight), min(processes, in_flight)
    plans = [
        Plan(target, path, requests, mode, seconds, warm_up, timeout, connections, check, process, processes)
        for process in range(processes)
    ]

    def ready() -> float:
        started()
        return time.perf_counter()

    return generate(plans[0], ready, stop) if processes == 1 else _run_shared(plans, ready, stop)


def _run_shared(plans: Sequence[Plan], ready: Callable[[], float], stop: Callable[[], bool]) -> Result:
    """Each process says when it is connected, gets the time to start, and sends its result. One word more stops it."""
    context, pipes = multiprocessing.get_context("spawn"), []
    with ExitStack() as stack:
        for plan in plans:
            ours, theirs = context.Pipe()
            process = context.Process(target=_generate_part, args=(plan, theirs), daemon=True)
            with theirs:
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(stack.enter_context(ours))
        for pipe in pipes:
            _receive(pipe)
        _tell(pipes, ready())
        while not all(pipe.poll() for pipe in pipes):
            time.sleep(TICK_SECONDS)
            if stop():
                _tell(pipes, "stop")
                break
        result: Result = _receive(pipes[0])
        for pipe in pipes[1:]:
            result.add(_receive(pipe))
    return result


def _generate_part(plan: Plan, pipe: Connection) -> None:
    def ready() -> float:
        pipe.send("connected")
        return float(pipe.recv())

    # Ctrl-C reaches the whole process group, and is the parent's to act on. Its death also makes `poll` true.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        _tell([pipe], generate(plan, ready, pipe.poll))
    except Exception as error:
        _tell([pipe], error)


def _tell(pipes: Sequence[Connection], message: object) -> None:
    for pipe in pipes:
        with suppress(ConnectionError):
            pipe.send(message)


def _receive(pipe: Connection) -> Any:
    try:
        message = pipe.recv()
    except (EOFError, ConnectionError):
        raise PreconditionError("a generator process ended before it gave its result") from None
    if isinstance(message, Exception):
        raise message
    return message
