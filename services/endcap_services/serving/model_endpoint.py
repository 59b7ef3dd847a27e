"""An RPC that a model answers: chooses the version, and caches the reply."""

import logging
import time
from collections.abc import Iterator
from random import getrandbits, random
from typing import Any

from google.protobuf.message import Message

from endcap_services.api.base import ModelApi
from endcap_services.api.codecs import Codec
from endcap_services.api.methods import Method
from endcap_services.api.statuses import trace_of
from endcap_services.impact.recommendation_ids import Placement, id_template
from endcap_services.predictors.ids import canonical_id
from endcap_services.registry.traffic import CONTROL, TREATMENT
from endcap_services.serving.meter import Meter
from endcap_services.serving.models import Routes, ServedModel
from endcap_services.serving.reply_cache import Reply, ReplyCache, Scope
from endcap_services.serving.shadow import Shadow
from endcap_services.serving.trials import Trial, is_failure

log = logging.getLogger(__name__)

_OUTSIDE = Placement()


class ModelEndpoint:
    """Which version answers depends only on the request and the routes, so that choice is cached with the reply."""

    def __init__(self, method: Method, model: ServedModel, replies: ReplyCache, shadow: Shadow, meter: Meter) -> None:
        self.method = method
        self._model = model
        self._replies = replies
        self._shadow = shadow
        self._meter = meter
        self._recommends = "recommendation_id" in method.reply_type.DESCRIPTOR.fields_by_name
        self._has_source = "source" in method.reply_type.DESCRIPTOR.fields_by_name
        # One version answers a whole batch, so a batch could not keep each of its customers in their own arm.
        self._joins_experiments = not method.is_batch

    def cached(self, codec: Codec, request: bytes) -> bytes | None:
        routes = self._model.require_routes()
        if not (reply := self._replies.get(self._scope(routes, codec), request)):
            return None
        self._model.hot.note((self._fill, codec, request))
        return self._finish(routes, codec, request, reply)

    def compute(self, codec: Codec, request: bytes) -> bytes:
        routes = self._model.require_routes()
        return self._finish(routes, codec, request, self._fill(routes, codec, request))

    def stream(self, codec: Codec, request: bytes) -> Iterator[bytes]:
        message = codec.decode(request, self.method.request_type)
        return map(codec.encode, self._chosen(self._model.require_routes(), message).stream(self.method, message))

    def _fill(self, routes: Routes, codec: Codec, request: bytes) -> Reply:
        # The scope is read first, so that no reply is filed under a later state than it used.
        return self._replies.fill(self._scope(routes, codec), request, lambda: self._reply(routes, codec, request))

    def _reply(self, routes: Routes, codec: Codec, request: bytes) -> Reply:
        message: Any = codec.decode(request, self.method.request_type)
        trial, placement, is_cacheable, family = routes.trial, _OUTSIDE, True, self._model.family
        if trial and not (message.model_version or trial.is_shadow or trial.breach) and self._joins_experiments:
            answer, placement, is_cacheable = self._answer_in_split(routes, trial, message)
        else:
            answer = self._chosen(routes, message).answer(self.method, message)
        template = id_template(family, answer.model_version, placement) if self._recommends else b""
        source = ("answers_total", family, answer.source) if self._has_source and answer.source else ()
        return Reply(codec.encode(answer), template, source, is_cacheable)

    def _scope(self, routes: Routes, codec: Codec) -> Scope:
        return routes.epoch, self._replies.generation, routes.production.revision(), self.method.name, codec

    def _chosen(self, routes: Routes, request: Any) -> ModelApi[Any]:
        return self._model.pinned(routes, request.model_version) if request.model_version else routes.production

    def _finish(self, routes: Routes, codec: Codec, request: bytes, reply: Reply) -> bytes:
        """What happens on every call, cached or not."""
        if reply.source:
            self._meter.count(reply.source)
        trial = routes.trial
        if trial and trial.is_shadow and self._joins_experiments and random() * 100 < trial.plan.percent:
            self._shadow.offer(routes, self.method, codec, request)
        return codec.with_id(reply.body, reply.id_template % getrandbits(64)) if reply.id_template else reply.body

    def _answer_in_split(self, routes: Routes, trial: Trial, request: Message) -> tuple[Any, Placement, bool]:
        """The reply, its place in the experiment, and whether it may be cached."""
        person = canonical_id(getattr(request, "customer_id", "") or getattr(request, "user_id", ""))
        # A request that names nobody still tries the canary, but it cannot count for or against it in the report.
        arm = trial.arm_of(person.encode() or request.SerializeToString(deterministic=True))
        placement = Placement(trial.id, arm) if person else _OUTSIDE
        api = routes.treatment if arm == TREATMENT else routes.production
        assert api
        start = time.perf_counter()
        try:
            answer = api.answer(self.method, request)
        except Exception as error:
            trial.observe(arm, time.perf_counter() - start, is_failure(error))
            if arm == CONTROL or not is_failure(error):
                raise
            failed = f"{self._model.family} version {api.version}"
            log.warning("%s failed, so production answered: %s", failed, trace_of(error))
            return routes.production.answer(self.method, request), _OUTSIDE, False
        trial.observe(arm, time.perf_counter() - start, False)
        return answer, placement, True
