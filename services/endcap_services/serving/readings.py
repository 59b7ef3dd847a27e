"""What a worker reports about itself, beside the calls that it counts."""

import time
from collections import Counter
from datetime import UTC, datetime

import psutil

from endcap.v1.registry_pb2 import CacheStatus
from endcap_services.serving import redis_cache, redis_link, reply_cache
from endcap_services.serving.following import Follower
from endcap_services.serving.meter import Readings, Series

_PROCESS = psutil.Process()


def of_process() -> Readings:
    memory = _PROCESS.memory_info()
    return {
        ("workers",): 1,
        ("worker_restarts_total",): 0,
        ("resident_memory_bytes",): memory.rss - getattr(memory, "shared", 0),
        ("cpu_seconds_total",): time.process_time(),
    }


def of_models(follower: Follower) -> Readings:
    readings: dict[Series, float] = {}
    readings[("registry_up",)] = int(not any(model.outage for model in follower.models.values()))
    for name, model in follower.models.items():
        readings["model_problem", name] = int(model.is_failing)
        if routes := model.routes:
            api = routes.production
            readings["model_info", name, api.version] = 1
            readings["model_created_timestamp_seconds", name] = model.created_at(api).replace(tzinfo=UTC).timestamp()
            if api.data_end_date:
                end = datetime.fromisoformat(api.data_end_date).replace(tzinfo=UTC)
                readings["model_data_end_timestamp_seconds", name] = end.timestamp()
    return readings


def cache_status(totals: Counter[Series]) -> CacheStatus:
    return CacheStatus(
        local_hits=totals[reply_cache.HITS],
        local_misses=totals[reply_cache.MISSES],
        redis_hits=totals[redis_cache.HITS],
        redis_misses=totals[redis_cache.MISSES],
        redis_errors=totals[redis_link.ERRORS],
    )
