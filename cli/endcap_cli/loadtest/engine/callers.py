"""Chooses the caller for a target, and makes single calls with it."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from endcap_cli.loadtest.engine.calls import Call, Caller, Finish
from endcap_cli.loadtest.engine.grpc_caller import GrpcCaller
from endcap_cli.loadtest.engine.http_caller import HttpCaller
from endcap_cli.loadtest.engine.plan import ClosedLoop, Plan, Target
from endcap_cli.loadtest.engine.result import TIMED_OUT


class Outcome(NamedTuple):
    status: str
    message: str
    reply: bytes


def caller_for(plan: Plan, finish: Finish) -> Caller:
    return (GrpcCaller if plan.target.protocol == "grpc" else HttpCaller)(plan, finish)


def call_once(target: Target, path: str, request: bytes, timeout: float = 10.0) -> Outcome:
    """One call, which takes the same way to the server as a load does."""
    plan = Plan(target, path, [request], ClosedLoop(1), timeout, 0, timeout, connections=1, check=lambda *_: True)

    async def call() -> Outcome:
        outcomes: asyncio.Queue[Outcome] = asyncio.Queue()

        def finish(_call: Call, status: str, message: str, replies: Sequence[bytes]) -> None:
            outcomes.put_nowait(Outcome(status, message, b"".join(replies)))

        caller = caller_for(plan, finish)
        try:
            await caller.open()
            caller.send(Call(0, 0, now := time.perf_counter(), now))
            return await asyncio.wait_for(outcomes.get(), timeout)
        except TimeoutError:
            return Outcome(TIMED_OUT, f"no reply in {timeout:g} s", b"")
        finally:
            caller.close()

    return asyncio.run(call())
