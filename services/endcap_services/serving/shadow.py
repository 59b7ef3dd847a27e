"""Answers sampled requests again with a version on trial, off the caller's path."""

import copy
import logging
import queue
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from google.protobuf.message import Message

from endcap_services.api.agreement import disagreement
from endcap_services.api.base import ModelApi, NoRankingCache
from endcap_services.api.codecs import Codec
from endcap_services.api.methods import Method
from endcap_services.api.statuses import trace_of
from endcap_services.registry.traffic import CONTROL, TREATMENT
from endcap_services.serving.models import Routes
from endcap_services.serving.trials import is_failure

log = logging.getLogger(__name__)

#: It shares the interpreter with the callers' threads, so it rests this many times as long as it works.
REST_FACTOR = 4
_MAX_WAITING = 100


class Shadow:
    """`offer` never blocks: what does not fit in the queue is left out of the sample."""

    def __init__(self) -> None:
        self._waiting: queue.Queue[tuple[Routes, Method, Codec, bytes]] = queue.Queue(_MAX_WAITING)

    def offer(self, routes: Routes, method: Method, codec: Codec, request: bytes) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait((routes, method, codec, request))

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                stopping.wait(REST_FACTOR * _compare(*self._waiting.get(timeout=0.2)))
            except queue.Empty:
                continue
            except Exception as error:
                log.error("A shadow comparison failed: %s", trace_of(error))


def _compare(routes: Routes, method: Method, codec: Codec, raw: bytes) -> float:
    """Both versions compute the answer here, under the same conditions. Returns the seconds that it took."""
    assert routes.trial
    assert routes.treatment
    request, replies, began = codec.decode(raw, method.request_type), [], time.perf_counter()
    for arm, api in ((CONTROL, routes.production), (TREATMENT, routes.treatment)):
        start, failed = time.perf_counter(), False
        try:
            replies.append(_without_redis(api, method, request))
        except Exception as error:
            failed = is_failure(error)
        routes.trial.observe(arm, time.perf_counter() - start, failed)
    if replies:
        routes.trial.counter.count_comparison(disagreement(*replies) if len(replies) == 2 else 1.0)
    return time.perf_counter() - began


def _without_redis(api: ModelApi[Any], method: Method, request: Message) -> Message:
    alone = copy.copy(api)
    alone.resources = replace(api.resources, rankings=NoRankingCache())
    return alone.answer(method, request)
