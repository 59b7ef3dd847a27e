"""Counts an experiment's calls in each worker, and adds the workers' counts up."""

import math
import secrets
import threading
from collections import Counter
from itertools import accumulate

from sqlalchemy import Connection, select

from endcap.v1.experiments_pb2 import ArmTraffic, ExperimentReport
from endcap_services.registry.rows import insert_rows, replace_known
from endcap_services.registry.schema import experiment_traffic

CONTROL, TREATMENT = 0, 1
#: Latencies are counted in buckets, each this many times as wide as the last, so that workers' counts can be added.
_GROWTH = 1.1


class TrafficCounter:
    """One worker's counts for one experiment. Thread-safe."""

    def __init__(self, experiment: int) -> None:
        self._key = {"experiment": experiment, "counter": secrets.token_hex(8)}
        self._counts: dict[str, float] = Counter()  # type: ignore[assignment]
        self._lock = threading.Lock()

    def count_call(self, arm: int, seconds: float, failed: bool) -> None:
        with self._lock:
            self._counts[f"{arm} latency {round(math.log(max(seconds, 1e-6) * 1000, _GROWTH))}"] += 1
            self._counts[f"{arm} errors"] += failed

    def count_comparison(self, disagreement: float) -> None:
        with self._lock:
            self._counts["comparisons"] += 1
            self._counts["disagreement"] += disagreement

    def save(self, connection: Connection) -> None:
        with self._lock:
            counts = dict(self._counts)
        insert_rows(connection, experiment_traffic, [self._key | {"counts": counts}], replace_known)


def traffic_report(connection: Connection, experiment: int) -> ExperimentReport:
    """A report that has only the fields about calls."""
    total: Counter[str] = Counter()
    for counts in connection.scalars(select(experiment_traffic.c.counts).filter_by(experiment=experiment)):
        total.update(counts)
    return ExperimentReport(
        control_traffic=_arm(total, CONTROL),
        treatment_traffic=_arm(total, TREATMENT),
        disagreement=total["disagreement"] / (total["comparisons"] or 1),
    )


def _arm(total: Counter[str], arm: int) -> ArmTraffic:
    prefix = f"{arm} latency "
    buckets = sorted((int(key.removeprefix(prefix)), calls) for key, calls in total.items() if key.startswith(prefix))
    reached = list(accumulate(calls for _, calls in buckets))
    if not reached:
        return ArmTraffic()
    p50, p95 = (
        next(
            _GROWTH**bucket for (bucket, _), calls in zip(buckets, reached, strict=True) if calls >= share * reached[-1]
        )
        for share in (0.5, 0.95)
    )
    return ArmTraffic(calls=reached[-1], errors=total[f"{arm} errors"], p50_ms=p50, p95_ms=p95)
