"""The live page: this server's traffic, and what every server has loaded."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from markupsafe import Markup
from starlette.responses import Response

from endcap_services.console.rendering import page
from endcap_services.console.visit import Sample, Server, Visit
from endcap_services.errors import UnavailableError
from endcap_services.pages import charts
from endcap_services.registry.fleet import running_workers
from endcap_services.serving.meter import Series
from endcap_services.serving.recorder import BUCKETS

REFRESH_SECONDS = 5
#: The figures are of about this long, and the plots of at most that long.
WINDOW_SECONDS, PLOT_SECONDS = 30, 300
#: Other workers' counts are up to a quarter of a second old, so closer samples would give a rough rate.
MIN_GAP_SECONDS = 1.0

_sampling = threading.Lock()


class Traffic(NamedTuple):
    """What was counted over some seconds."""

    counts: Counter[Series]
    seconds: float

    @classmethod
    def between(cls, earlier: Sample, later: Sample) -> "Traffic":
        return cls(later.totals - earlier.totals, later.time - earlier.time)

    def of(self, service: str, method: str) -> "Traffic":
        own = {series: count for series, count in self.counts.items() if series[1:3] == (service, method)}
        return self._replace(counts=Counter(own))

    @property
    def calls(self) -> int:
        return sum(self._by_last_label("calls_total").values())

    @property
    def rate(self) -> float:
        return self.calls / self.seconds

    @property
    def failures(self) -> dict[str, int]:
        return {status: count for status, count in self._by_last_label("calls_total").most_common() if status != "OK"}

    def milliseconds(self, share: float) -> float | None:
        """The bound of the first bucket that holds this share of the calls: it may be infinite. None with no calls."""
        counts = self._by_last_label("call_seconds_bucket")
        within = zip(BUCKETS, accumulate(counts[bound] for bound in BUCKETS), strict=True)
        return next((1000 * float(bound) for bound, n in within if n and n >= share * counts.total()), None)

    def hit_rate(self, tier: str) -> float | None:
        hits, misses = (self.counts["cache_lookups_total", tier, result] for result in ("hit", "miss"))
        return hits / (hits + misses) if hits + misses else None

    def _by_last_label(self, metric: str) -> Counter[str]:
        sums: Counter[str] = Counter()
        for series, count in self.counts.items():
            if series[0] == metric:
                sums[series[-1]] += count
        return sums


def live(visit: Visit) -> Response:
    server, outage = visit.server, ""
    samples = _samples(server)
    latest, earlier = samples[-1], samples[:-1]
    start = next((sample for sample in earlier if latest.time - sample.time <= WINDOW_SECONDS), None)
    try:
        workers = running_workers(visit.registry.database)
    except UnavailableError as error:
        workers, outage = [server.follower.status()], str(error)
    return page(
        "live.html",
        refresh=None if "paused" in visit.given else REFRESH_SECONDS if start else 2,
        recent=start and Traffic.between(start, latest),
        ever=Traffic(latest.totals, 0),
        methods=sorted({series[1:3] for series in latest.totals if series[0] == "calls_total"}),
        plots=_plots(samples),
        has_redis=bool(server.settings.redis_url),
        redis_is_down=latest.totals["redis_up",] < latest.totals["workers",],
        workers=workers,
        outage=outage,
    )


def _samples(server: Server) -> list[Sample]:
    """Those of the last few minutes, with a new one unless the latest was just taken."""
    with _sampling:
        now = time.monotonic()
        if not server.samples or now - server.samples[-1].time >= MIN_GAP_SECONDS:
            server.samples.append(Sample(now, server.meter.totals()))
        return [sample for sample in server.samples if now - sample.time <= PLOT_SECONDS]


def _plots(samples: Sequence[Sample]) -> dict[str, Markup]:
    steps = {later.time - samples[-1].time: Traffic.between(earlier, later) for earlier, later in pairwise(samples)}
    if len(steps) < 2:
        return {}
    slowest = 1000 * float(BUCKETS[-2])

    def times(share: float) -> list[tuple[float, float | None]]:
        return [(x, min(bound, slowest)) for x, step in steps.items() if (bound := step.milliseconds(share))]

    rates = [
        charts.Series("All calls", charts.BLUE, [(x, step.rate) for x, step in steps.items()]),
        charts.Series("Failed", charts.RED, [(x, sum(t.failures.values()) / t.seconds) for x, t in steps.items()]),
    ]
    latency = [charts.Series("Median", charts.BLUE, times(0.5)), charts.Series("p99", charts.ORANGE, times(0.99))]
    labels = {x: f"{-x:.0f} s ago" if x else "now" for x in (min(steps), min(steps) / 2, 0)}
    plots = {
        "Rate": charts.chart("", "Calls/s", rates, x_labels=labels, width=460),
        "Latency": charts.chart("", "ms, at most", latency, x_labels=labels, width=460),
    }
    return {title: plot for title, plot in plots.items() if plot}
