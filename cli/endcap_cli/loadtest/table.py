"""The figures as text, for the terminal and the page alike."""

from collections.abc import Callable, Iterator, Sequence

from endcap_cli.loadtest.summary import Summary


def milliseconds(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}" if value < 100 else f"{value:,.0f}"


def rate(value: float | None) -> str:
    return "" if value is None else f"{value:,.1f}" if value < 100 else f"{value:,.0f}"


def share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


_COLUMNS: dict[str, Callable[[Summary], str]] = {
    "Method": lambda summary: summary.method,
    "Calls": lambda summary: f"{summary.calls:,}",
    "Calls/s": lambda summary: rate(summary.calls_per_second),
    "Answers/s": lambda summary: rate(summary.answers_per_second),
    "p50 ms": lambda summary: milliseconds(summary.p50_ms),
    "p90 ms": lambda summary: milliseconds(summary.p90_ms),
    "p99 ms": lambda summary: milliseconds(summary.p99_ms),
    "Max ms": lambda summary: milliseconds(summary.max_ms),
    "Local hits": lambda summary: share(summary.cache.local_hit_rate if summary.cache else None),
    "Redis hits": lambda summary: share(summary.cache.redis_hit_rate if summary.cache else None),
    "Errors": lambda summary: ", ".join(f"{count:,} {status}" for status, count in summary.errors.items()) or "0",
}


def table(summaries: Sequence[Summary]) -> tuple[list[str], list[list[str]]]:
    """Headers and rows, without the columns that would be empty."""
    headers = [header for header, cell in _COLUMNS.items() if any(map(cell, summaries))]
    return headers, [[_COLUMNS[header](summary) for header in headers] for summary in summaries]


def remarks(summary: Summary) -> Iterator[str]:
    """What a reader of the table should also know."""
    if summary.mode == "search" and summary.rate:
        end = "at least " if summary.stopped or all(trial["passed"] for trial in summary.trials) else ""
        yield f"The highest rate that meets the p99 is {end}{rate(summary.rate)} calls/s."
    if summary.stopped:
        yield "It was stopped early."
    for status, message in summary.error_messages.items():
        yield f"The first {status}: {message or 'no message'}"
    yield from summary.notes
