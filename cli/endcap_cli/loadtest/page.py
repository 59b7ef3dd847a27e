"""The report as one HTML page that needs nothing else."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

from jinja2 import PackageLoader
from markupsafe import Markup

from endcap_cli.loadtest import table
from endcap_cli.loadtest.settings import Settings
from endcap_cli.loadtest.summary import Summary
from endcap_services import pages
from endcap_services.pages.charts import BLUE, ORANGE, RED, Series, chart


def render(address: str, settings: Settings, summaries: Sequence[Summary]) -> str:
    environment = pages.environment(PackageLoader(__package__, "."))
    environment.filters.update(milliseconds=table.milliseconds, rate=table.rate, share=table.share)
    headers, rows = table.table(summaries)
    return environment.get_template("page.html").render(
        address=address,
        time=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        settings=settings,
        summaries=summaries,
        headers=headers,
        rows=rows,
        remarks=table.remarks,
        charts=lambda summary: _charts(summary, settings),
    )


def _charts(summary: Summary, settings: Settings) -> dict[str, Markup]:
    timeline = summary.timeline
    throughput = [Series("Good replies", BLUE, [(m["second"], m["calls_per_second"]) for m in timeline])]
    if summary.errors:
        throughput.append(Series("Errors", RED, [(m["second"], m["errors_per_second"]) for m in timeline]))
    latency = [
        Series("p50", BLUE, [(m["second"], m["p50_ms"]) for m in timeline]),
        Series("p99", ORANGE, [(m["second"], m["p99_ms"]) for m in timeline]),
    ]
    charts = {
        "Rates that the search tried": _search_chart(summary, settings),
        "Latency by percentile": _percentile_chart(summary),
        "Latency over time": chart("Seconds", "ms", latency),
        "Throughput over time": chart("Seconds", "Calls/s", throughput),
    }
    return {title: svg for title, svg in charts.items() if svg}


def _percentile_chart(summary: Summary) -> Markup:
    """Each further nine takes the same width, so that the tail can be seen."""

    def nines(percentile: float) -> float:
        return -math.log10(1 - percentile / 100)

    points = [(nines(percentile), value) for percentile, value in summary.percentiles]
    last = summary.percentiles[-1][0] if points else 0
    labels = {nines(p): f"p{p}" for p in (50, 90, 99, 99.9, 99.99) if p <= last}
    return chart("Percentile", "ms", [Series("Latency", BLUE, points)], x_labels=labels)


def _search_chart(summary: Summary, settings: Settings) -> Markup:
    trials = summary.trials
    series = [
        Series("Passed", BLUE, [(t["rate"], t["p99_ms"]) for t in trials if t["passed"]], joined=False),
        Series("Failed", RED, [(t["rate"], t["p99_ms"]) for t in trials if not t["passed"]], joined=False),
        Series("Limit", ORANGE, [(t["rate"], settings.max_p99) for t in trials]),
    ]
    return chart("Calls/s offered", "p99, ms", series, width=1240)
