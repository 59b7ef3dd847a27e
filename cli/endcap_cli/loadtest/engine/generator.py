"""One process's load: when each call starts, and what is recorded when it ends."""

import asyncio
import gc
import math
import select
import selectors
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from time import perf_counter, thread_time
from typing import Any

from endcap_cli.loadtest.engine.callers import caller_for
from endcap_cli.loadtest.engine.calls import OK, Call
from endcap_cli.loadtest.engine.plan import ClosedLoop, FixedRate, Plan
from endcap_cli.loadtest.engine.result import NOT_SENT, TIMED_OUT, WRONG_REPLY, Interval, Result

#: How often deadlines, and a request to stop, are looked at.
TICK_SECONDS = 0.02
#: What the calls in flight get once a run is stopped.
GRACE_SECONDS = 1.0
SHORTEST_INTERVAL_SECONDS, MOST_INTERVALS = 0.25, 60
#: `select` takes no descriptor from this number on.
_SELECT_LIMIT = 1024


def generate(plan: Plan, ready: Callable[[], float], stop: Callable[[], bool]) -> Result:
    """Calls `ready` once connected, which gives the `perf_counter` time at which to start."""

    selector = _PreciseSelector()

    async def load() -> Result:
        generator = _Closed(plan, plan.mode) if isinstance(plan.mode, ClosedLoop) else _Scheduled(plan, plan.mode)
        return await generator.run(ready, stop, lambda: selector.idle_seconds)

    # A collection that went through all that the process has loaded would show as latency.
    gc.freeze()
    try:
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner:
            return runner.run(load())
    finally:
        gc.unfreeze()


class _PreciseSelector(selectors.DefaultSelector):
    """epoll and uvloop sleep in whole milliseconds, which would add one to latencies that are a fraction of that."""

    idle_seconds = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        began = perf_counter()
        if timeout and self.fileno() < _SELECT_LIMIT:
            select.select([self], [], [], timeout)
            timeout = 0
        events = super().select(timeout)
        self.idle_seconds += perf_counter() - began
        return events


class _Generator(ABC):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        intervals = max(1, min(MOST_INTERVALS, int(plan.seconds / SHORTEST_INTERVAL_SECONDS)))
        self.result = Result(plan.seconds / intervals, [Interval() for _ in range(intervals)])
        self.caller = caller_for(plan, self.finish)
        #: Oldest first.
        self.in_flight: dict[Call, None] = {}
        #: Calls started or dropped so far.
        self.made = 0
        self.timeout = plan.timeout
        self.start = self.measured_from = self.end = math.inf
        self._fault: BaseException | None = None

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def after(self, call: Call, now: float) -> None:
        """Start whatever was waiting for this call to end."""

    def has_calls_to_make(self) -> bool:
        return False

    async def run(self, ready: Callable[[], float], stop: Callable[[], bool], idle: Callable[[], float]) -> Result:
        asyncio.get_running_loop().set_exception_handler(self._keep_fault)
        try:
            await self.caller.open()
            self.start = ready()
            self.measured_from = self.start + self.plan.warm_up
            self.end = self.measured_from + self.plan.seconds
            self.begin()
            await self._watch(stop, lambda: perf_counter() < min(self.measured_from, self.end))
            began, cpu_before, idle_before = perf_counter(), thread_time(), idle()
            await self._watch(stop, lambda: perf_counter() < self.end)
            self.result.seconds = min(self.plan.seconds, max(0, self.end - self.measured_from))
            if (elapsed := perf_counter() - began) > TICK_SECONDS:
                self.result.generator_cpu = (thread_time() - cpu_before) / elapsed
                self.result.generator_busy = 1 - (idle() - idle_before) / elapsed
            await self._watch(stop, lambda: bool(self.in_flight) or self.has_calls_to_make())
        finally:
            self.end = -math.inf
            self.in_flight.clear()
            self.caller.close()
        return self.result

    def next_number(self) -> int:
        """The next call's place among those of all the processes."""
        return self.made * self.plan.processes + self.plan.process

    def send(self, lane: int, due: float, now: float) -> None:
        number = self.next_number()
        self.made += 1
        self.result.requests_used = number + 1
        call = Call(number % len(self.plan.requests), lane, due, now)
        self.in_flight[call] = None
        self.caller.send(call)

    def finish(self, call: Call, status: str, message: str, replies: Sequence[bytes]) -> None:
        if call not in self.in_flight:
            return
        now, check = perf_counter(), self.plan.check
        del self.in_flight[call]
        self.result.sent += call.sent
        if status == OK and check and not all(check(call.index, reply) for reply in replies):
            status, message = WRONG_REPLY, f"to request {call.index}"
        elif status != OK and now - call.started >= self.timeout:
            # A server may cancel a call at its deadline, in any of several ways, before the next tick here.
            status, message = TIMED_OUT, f"no reply in {self.timeout:g} s"
        if status == OK and self.measured_from <= now < self.end:
            self._interval_at(now).replies += 1
        self.record(call.due, now, status, message)
        self.after(call, now)

    def record(self, due: float, now: float, status: str, message: str, count: int = 1) -> None:
        if due < self.measured_from:
            return
        result, interval = self.result, self._interval_at(due)
        if status == OK:
            result.ok += count
        else:
            result.errors[status] += count
            result.error_messages.setdefault(status, message[:300])
            interval.errors += count
        if status in (OK, TIMED_OUT, NOT_SENT):
            result.latency.record(now - due, count)
            interval.latency.record(now - due, count)

    def _interval_at(self, moment: float) -> Interval:
        timeline = self.result.timeline
        return timeline[min(int((moment - self.measured_from) / self.result.interval_seconds), len(timeline) - 1)]

    async def _watch(self, stop: Callable[[], bool], going_on: Callable[[], bool]) -> None:
        while going_on():
            await asyncio.sleep(TICK_SECONDS)
            if self._fault:
                raise self._fault
            now = perf_counter()
            if not self.result.stopped and stop():
                self.result.stopped, self.end = True, min(self.end, now)
                self.timeout = min(self.timeout, GRACE_SECONDS)
            while self.in_flight and now - (oldest := next(iter(self.in_flight))).started >= self.timeout:
                assert oldest.abandon
                oldest.abandon(oldest)
                self.finish(oldest, TIMED_OUT, "", ())

    def _keep_fault(self, _loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """asyncio would only log an error in a callback, such as a reply's check, and go on."""
        self._fault = self._fault or context.get("exception")


class _Closed(_Generator):
    def __init__(self, plan: Plan, mode: ClosedLoop) -> None:
        super().__init__(plan)
        self._callers = plan.share(mode.concurrency)

    def begin(self) -> None:
        now = perf_counter()
        for lane in range(self._callers):
            self.send(lane, now, now)

    def after(self, call: Call, now: float) -> None:
        if now < self.end:
            self.send(call.lane, now, now)


class _Scheduled(_Generator):
    """The calls that are waiting their turn are only the gap between the clock and `made`."""

    def __init__(self, plan: Plan, mode: FixedRate) -> None:
        super().__init__(plan)
        self._rate = mode.rate
        self._most_in_flight = plan.share(mode.max_in_flight)
        self._loop = asyncio.get_running_loop()
        self._alarm_set = False
        #: Until then the server held calls back, so only lateness since then is the generator's.
        self._held_until = -math.inf

    def begin(self) -> None:
        self._send_due()

    def after(self, call: Call, now: float) -> None:
        if len(self.in_flight) + 1 == self._most_in_flight:
            self._held_until = now
            self._send_due()

    def has_calls_to_make(self) -> bool:
        return self._next_due() < self.end

    def _next_due(self) -> float:
        return self.start + self.next_number() / self._rate

    def _send_due(self) -> None:
        now = perf_counter()
        while (due := self._next_due()) < self.end and len(self.in_flight) < self._most_in_flight:
            if due > now:
                if not self._alarm_set:
                    self._alarm_set = True
                    self._loop.call_later(due - perf_counter(), self._wake)
                return
            # Calls that have waited too long are dropped a millisecond's worth at a time, whatever the rate.
            expired = now - due >= self.timeout
            count = max(1, int(min(0.001, self.end - due) * self._rate / self.plan.processes)) if expired else 1
            if due >= self.measured_from:
                self.result.lag.record(now - max(due, self._held_until), count)
            if expired:
                self.made += count
                self.record(due, now, NOT_SENT, f"still waiting its turn after {self.timeout:g} s", count)
            else:
                self.send(self.made, due, now)

    def _wake(self) -> None:
        self._alarm_set = False
        self._send_due()
