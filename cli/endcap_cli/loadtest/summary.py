"""One method's figures and verdict. The JSON is this as it stands, and the table and the page are made from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

from endcap_cli.loadtest.engine import Result, Search
from endcap_cli.loadtest.server import CacheUse
from endcap_cli.loadtest.settings import Settings
from endcap_cli.loadtest.workloads import Workload

#: Ten steps to each nine: 0, 20.6, … 90, … 99, … 99.99.
_CURVE = [round(100 - 100 * 10 ** (-step / 10), 4) for step in range(1, 41)]


class Moment(TypedDict):
    #: The end of an interval, from the end of the warm-up.
    second: float
    calls_per_second: float
    errors_per_second: float
    p50_ms: float | None
    p99_ms: float | None


class TrialFigures(TypedDict):
    rate: float
    passed: bool
    calls_per_second: float
    p99_ms: float | None
    error_rate: float


@dataclass(frozen=True)
class Summary:
    """docs/loadtest.md explains each field."""

    method: str
    service: str
    transport: str
    model_version: str
    mode: str
    rate: float | None
    concurrency: int | None
    keys: str
    seed: int
    different_requests: int
    batch_size: int | None
    seconds: float
    stopped: bool
    calls_sent: int
    calls: int
    calls_per_second: float
    answers_per_second: float | None
    mean_ms: float | None
    p50_ms: float | None
    p90_ms: float | None
    p99_ms: float | None
    p999_ms: float | None
    max_ms: float | None
    errors: dict[str, int]
    error_messages: dict[str, str]
    error_rate: float
    cache: CacheUse | None
    generator_cpu: float
    generator_lag_p99_ms: float | None
    generator_limited: bool
    missed: list[str]
    notes: list[str]
    percentiles: list[tuple[float, float]]
    timeline: list[Moment]
    trials: list[TrialFigures]


def summarize(
    workload: Workload,
    settings: Settings,
    result: Result,
    found: Search | None,
    *,
    calls_sent: int,
    different_requests: int,
    cache: CacheUse | None,
    stopped: bool,
    notes: list[str],
) -> Summary:
    latency, batch_size = result.latency.percentiles_ms([50, 90, 99, 99.9, 100, *_CURVE]), workload.batch_size()
    # A search's answer is set by the trial that failed.
    limit = (found.limit.result if found and found.limit else result).generator_limit
    if limit:
        notes = [*notes, f"The load tester may be the limit: {limit}. Give it --processes, or cores of its own."]
    return Summary(
        method=workload.method.name,
        service=workload.method.path.split("/")[1].rpartition(".")[2],
        transport=workload.protocol,
        model_version=workload.version,
        mode=settings.mode,
        rate=found.best.rate if found and found.best else settings.rate,
        concurrency=None if settings.rate or found else settings.concurrency,
        keys=settings.keys,
        seed=settings.seed,
        different_requests=different_requests,
        batch_size=batch_size,
        seconds=result.seconds,
        stopped=stopped,
        calls_sent=calls_sent,
        calls=result.calls,
        calls_per_second=result.calls_per_second,
        answers_per_second=result.calls_per_second * batch_size if batch_size else None,
        mean_ms=result.latency.mean_ms(),
        p50_ms=latency.get(50),
        p90_ms=latency.get(90),
        p99_ms=latency.get(99),
        p999_ms=latency.get(99.9),
        max_ms=latency.get(100),
        errors=dict(result.errors.most_common()),
        error_messages=result.error_messages,
        error_rate=result.error_rate,
        cache=cache,
        generator_cpu=result.generator_cpu,
        generator_lag_p99_ms=result.lag.percentile_ms(99),
        generator_limited=bool(limit),
        missed=[] if stopped else list(_missed(settings, result, found)),
        notes=notes,
        # Past the percentile of a single call, the curve would only repeat the slowest.
        percentiles=[(p, latency[p]) for p in _CURVE if len(result.latency) * (100 - p) >= 100],
        timeline=list(_timeline(result)),
        trials=list(_trials(found)) if found else [],
    )


def _missed(settings: Settings, result: Result, found: Search | None) -> Iterator[str]:
    if not result.calls:
        yield "no call started in the measured time, so --duration is too short"
        return
    p99 = result.latency.percentile_ms(99)
    if found and not found.best:
        yield f"no rate that was tried met a p99 of {settings.max_p99:g} ms with few enough errors"
    elif settings.max_p99 and p99 is None:
        yield "no call succeeded, so there is no p99"
    elif settings.max_p99 and p99 and p99 > settings.max_p99:
        yield f"p99 is {p99:,.2f} ms, above {settings.max_p99:g}"
    if result.error_rate > settings.max_error_rate:
        allowed = f", above {settings.max_error_rate * 100:g}%" if settings.max_error_rate else ""
        yield f"{result.errors.total():,} of {result.calls:,} calls failed{allowed}"
    if settings.min_rate and result.calls_per_second < settings.min_rate:
        yield f"{result.calls_per_second:,.1f} calls/s is below {settings.min_rate:,.10g}"


def _timeline(result: Result) -> Iterator[Moment]:
    width = result.interval_seconds
    # A run that was stopped has only part of its last interval.
    for number, interval in enumerate(result.timeline[: int(result.seconds / width + 1e-6)], 1):
        latency = interval.latency.percentiles_ms([50, 99])
        yield Moment(
            second=round(number * width, 3),
            calls_per_second=interval.replies / width,
            errors_per_second=interval.errors / width,
            p50_ms=latency.get(50),
            p99_ms=latency.get(99),
        )


def _trials(found: Search) -> Iterator[TrialFigures]:
    for rate, result, passed in found.trials:
        yield TrialFigures(
            rate=rate,
            passed=passed,
            calls_per_second=result.calls_per_second,
            p99_ms=result.latency.percentile_ms(99),
            error_rate=result.error_rate,
        )
