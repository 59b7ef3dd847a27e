"""Finds the highest fixed rate at which a server still meets a p99."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from endcap_cli.loadtest.engine.plan import ClosedLoop, FixedRate, Mode
from endcap_cli.loadtest.engine.result import Result

#: The search ends when a rate that failed is within this share of one that passed.
PRECISION = 0.05
MOST_TRIALS = 12
#: A server that answers less than this share of the rate is building a queue, whatever its latency so far.
KEEPING_UP = 0.97


class Trial(NamedTuple):
    rate: float
    result: Result
    passed: bool


@dataclass
class Search:
    #: The closed loop that gave the first rate to try.
    estimate: Result
    trials: list[Trial] = field(default_factory=list)

    @property
    def best(self) -> Trial | None:
        return max((trial for trial in self.trials if trial.passed), key=lambda trial: trial.rate, default=None)

    @property
    def limit(self) -> Trial | None:
        """The lowest rate that failed."""
        return min((trial for trial in self.trials if not trial.passed), key=lambda trial: trial.rate, default=None)


def search(
    measure: Callable[[Mode], Result],
    p99_ms: float,
    *,
    max_error_rate: float = 0.0,
    concurrency: int = ClosedLoop.concurrency,
    max_in_flight: int = FixedRate.max_in_flight,
) -> Search:
    """`measure` runs one load, as `functools.partial(run, target, path, requests)` does.

    The rate starts at what a closed loop reaches, and rises or falls until one passes and one fails. Then it bisects.
    """
    found = Search(latest := measure(ClosedLoop(concurrency)))
    rate = latest.calls_per_second
    while not latest.stopped and rate * latest.seconds >= 1 and len(found.trials) < MOST_TRIALS:
        latest = measure(FixedRate(rate, max_in_flight))
        if latest.stopped:
            break
        found.trials.append(Trial(rate, latest, _passes(latest, rate, p99_ms, max_error_rate)))
        best, limit = found.best, found.limit
        if not limit:
            rate *= 1.5
        elif not best:
            rate /= 2
        elif limit.rate > best.rate * (1 + PRECISION):
            rate = (best.rate + limit.rate) / 2
        else:
            break
    return found


def _passes(result: Result, rate: float, p99_ms: float, max_error_rate: float) -> bool:
    p99 = result.latency.percentile_ms(99)
    if p99 is None or p99 > p99_ms or result.error_rate > max_error_rate:
        return False
    # One reply may fall either side of the end.
    return result.calls_per_second + 1 / result.seconds >= KEEPING_UP * rate * (1 - result.error_rate)
