"""The workers' readings as Prometheus metrics. No label ever holds a value from a request."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from endcap_services.serving.meter import Readings, Series
from endcap_services.serving.recorder import BUCKETS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _Kind(NamedTuple):
    help: str
    labels: Sequence[str] = ()
    #: Makes one value of the workers' values.
    combine: Callable[[Iterable[float]], float] = sum


_METRICS = {
    "calls_total": _Kind("Calls that ended", ("service", "method", "transport", "status")),
    "answers_total": _Kind("Single answers, by the model or the fallback that gave them", ("model", "source")),
    "cache_lookups_total": _Kind("Cache look-ups", ("tier", "result")),
    "redis_errors_total": _Kind("Redis failures. The calls were still answered"),
    "redis_up": _Kind("Whether every worker is using Redis", combine=min),
    "registry_up": _Kind("Whether every worker can reach the registry's database", combine=min),
    "model_info": _Kind("Workers that serve a version as production", ("model", "version")),
    "model_created_timestamp_seconds": _Kind("When the version being served was registered", ("model",), min),
    "model_data_end_timestamp_seconds": _Kind("When its data ends", ("model",), min),
    "model_problem": _Kind("Whether a version that should be served does not load", ("model",), max),
    "workers": _Kind("Running workers"),
    "worker_restarts_total": _Kind("Workers that died and were replaced"),
    "resident_memory_bytes": _Kind("The workers' own memory, without the model files that they share"),
    "cpu_seconds_total": _Kind("The workers' processor time"),
}


def render(workers: Iterable[Readings]) -> bytes:
    values: defaultdict[str, defaultdict[Series, list[float]]] = defaultdict(lambda: defaultdict(list))
    for readings in workers:
        for series, value in readings.items():
            values[series[0]][series[1:]].append(value)
    return generate_latest(_Collected(values))


@dataclass
class _Collected(Collector):
    #: Metric → label values → each worker's value.
    values: defaultdict[str, defaultdict[Series, list[float]]]

    def collect(self) -> Iterator[Metric]:
        for name, kind in _METRICS.items():
            family_type = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = family_type(f"endcap_{name}", kind.help, labels=kind.labels)
            for labels, values in sorted(self.values[name].items()):
                family.add_metric(labels, kind.combine(values))
            yield family

        times = HistogramMetricFamily("endcap_call_seconds", "Time in the handler", labels=("service", "method"))
        for labels, seconds in sorted(self.values["call_seconds_sum"].items()):
            counts = accumulate(sum(self.values["call_seconds_bucket"][*labels, bound]) for bound in BUCKETS)
            times.add_metric(labels, list(zip(BUCKETS, counts, strict=True)), sum(seconds))
        yield times
