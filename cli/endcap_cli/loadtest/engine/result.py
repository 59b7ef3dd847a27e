"""What a run measured."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from hdrh.histogram import HdrHistogram

#: Statuses that the generator gives, beside the server's.
TIMED_OUT, NOT_SENT, WRONG_REPLY = "DEADLINE_EXCEEDED", "NOT_SENT", "WRONG_REPLY"

#: The share of a core past which the generator, not the server, may be what sets the rate.
BUSY = 0.9
#: A generator that starts its calls no later than this is keeping up.
TOLERABLE_LAG_MS = 1.0

_LONGEST_MICROSECONDS = 3600 * 10**6


class Durations:
    """An HDR histogram, from a microsecond to an hour. Its size does not depend on how many it holds."""

    def __init__(self, digits: int = 3) -> None:
        self._histogram = HdrHistogram(1, _LONGEST_MICROSECONDS, digits)

    def record(self, seconds: float, count: int = 1) -> None:
        self._histogram.record_value(min(int(seconds * 1e6), _LONGEST_MICROSECONDS), count)

    def add(self, other: "Durations") -> None:
        self._histogram.add(other._histogram)

    def __len__(self) -> int:
        return int(self._histogram.get_total_count())

    def percentiles_ms(self, percentiles: Iterable[float]) -> dict[float, float]:
        """Empty if nothing was recorded."""
        found = self._histogram.get_percentile_to_value_dict(percentiles) if self else {}
        return {percentile: microseconds / 1000 for percentile, microseconds in found.items()}

    def percentile_ms(self, percentile: float) -> float | None:
        return self.percentiles_ms([percentile]).get(percentile)

    def mean_ms(self) -> float | None:
        return float(self._histogram.get_mean_value()) / 1000 if self else None

    def __getstate__(self) -> bytes:
        return bytes(self._histogram.encode())

    def __setstate__(self, encoded: bytes) -> None:
        self._histogram = HdrHistogram.decode(encoded)


@dataclass
class Interval:
    """A slice of the measured time."""

    #: Good replies that arrived in it.
    replies: int = 0
    #: Of the calls that were due in it.
    errors: int = 0
    latency: Durations = field(default_factory=lambda: Durations(digits=2))


@dataclass(eq=False)
class Result:
    """All but `sent` and `requests_used` leave out the calls that were due in the warm-up."""

    interval_seconds: float
    timeline: list[Interval]
    #: The measured time, which is less than was asked for if the run was stopped.
    seconds: float = 0.0
    stopped: bool = False
    #: Calls that went to the server.
    sent: int = 0
    #: How far it went through the list of requests, counting each time round.
    requests_used: int = 0
    ok: int = 0
    #: Failed calls by status, and the first message that came with each.
    errors: Counter[str] = field(default_factory=Counter)
    error_messages: dict[str, str] = field(default_factory=dict)
    #: Of the calls that succeeded or ran out of time. Quick refusals would flatter the server.
    latency: Durations = field(default_factory=Durations)
    #: How late the generator itself started each call at a fixed rate.
    lag: Durations = field(default_factory=Durations)
    #: The share of a core that the busiest generator process used.
    generator_cpu: float = 0.0
    #: The share of the time in which it had work to do. That is more if it had to wait for a core.
    generator_busy: float = 0.0

    @property
    def calls(self) -> int:
        return self.ok + self.errors.total()

    @property
    def calls_per_second(self) -> float:
        """Good replies that arrived in the measured time."""
        return sum(interval.replies for interval in self.timeline) / self.seconds if self.seconds else 0.0

    @property
    def error_rate(self) -> float:
        return self.errors.total() / self.calls if self.calls else 0.0

    @property
    def generator_limit(self) -> str:
        """Why these figures may show the generator's limit and not the server's. Empty if they do not."""
        if self.generator_cpu > BUSY:
            return f"it used {self.generator_cpu:.0%} of a core"
        if self.generator_busy > BUSY:
            return f"it was busy or waiting for a core {self.generator_busy:.0%} of the time"
        lag = self.lag.percentile_ms(99) or 0
        if lag > max(TOLERABLE_LAG_MS, (self.latency.percentile_ms(99) or 0) / 2):
            return f"it started one call in a hundred {lag:.1f} ms late or more"
        return ""

    def add(self, other: "Result") -> None:
        """Take in another process's part of the same run."""
        self.seconds = max(self.seconds, other.seconds)
        self.stopped |= other.stopped
        self.sent += other.sent
        self.requests_used = max(self.requests_used, other.requests_used)
        self.ok += other.ok
        self.errors += other.errors
        self.error_messages = other.error_messages | self.error_messages
        self.latency.add(other.latency)
        self.lag.add(other.lag)
        self.generator_cpu = max(self.generator_cpu, other.generator_cpu)
        self.generator_busy = max(self.generator_busy, other.generator_busy)
        for ours, theirs in zip(self.timeline, other.timeline, strict=True):
            ours.replies += theirs.replies
            ours.errors += theirs.errors
            ours.latency.add(theirs.latency)
