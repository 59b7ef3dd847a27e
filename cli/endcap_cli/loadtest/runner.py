"""Keeps a fixed number of calls in flight, and times each."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import grpc
import numpy as np
import uvloop

from endcap_services.api.methods import Method
from endcap_services.errors import PreconditionError

DEADLINE_SECONDS = 10.0


@dataclass
class Result:
    method: str
    seconds: float = 0.0
    #: The load tester's own processor time.
    cpu_seconds: float = 0.0
    #: Of the calls that succeeded, in seconds.
    latencies: list[float] = field(default_factory=list)
    #: Failed calls, by status.
    errors: Counter[str] = field(default_factory=Counter)

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "calls": len(self.latencies) + self.errors.total(),
            "calls_per_second": len(self.latencies) / self.seconds,
            **{
                f"p{p}_ms": float(np.percentile(self.latencies, p)) * 1000 if self.latencies else None
                for p in (50, 90, 99)
            },
            "errors": dict(self.errors),
            "generator_cpu": self.cpu_seconds / self.seconds,
        }


def run(target: str, method: Method, requests: Sequence[bytes], concurrency: int, seconds: float) -> Result:
    return uvloop.run(_run(target, method, requests, concurrency, seconds))


async def _run(target: str, method: Method, requests: Sequence[bytes], concurrency: int, seconds: float) -> Result:
    result, queue = Result(method.name), itertools.cycle(requests)

    async def keep_calling(channel: grpc.aio.Channel) -> None:
        call: Any = channel.unary_stream(method.path) if method.streams else channel.unary_unary(method.path)
        while (sent := time.perf_counter()) < start + seconds:
            try:
                replies = call(next(queue), timeout=DEADLINE_SECONDS)
                _ = [reply async for reply in replies] if method.streams else await replies
                result.latencies.append(time.perf_counter() - sent)
            except grpc.aio.AioRpcError as error:
                result.errors[error.code().name] += 1

    # A server spreads connections over its workers, not calls, so one connection would load one worker.
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
    channels = [grpc.aio.insecure_channel(target, options) for _ in range(min(concurrency, 16))]
    try:
        await asyncio.wait_for(asyncio.gather(*(channel.channel_ready() for channel in channels)), 3)
        start, cpu_start = time.perf_counter(), time.process_time()
        await asyncio.gather(*(keep_calling(channels[n % len(channels)]) for n in range(concurrency)))
        result.seconds, result.cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    except TimeoutError:
        raise PreconditionError(f"no server answers at {target}; start one with `endcap serve`") from None
    finally:
        await asyncio.gather(*(channel.close() for channel in channels))
    return result
