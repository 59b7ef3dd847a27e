"""One serving process: its state, its services and its two transports."""

import logging
import threading
from collections.abc import Callable
from functools import partial
from typing import Self

from endcap_services.api.base import api_type
from endcap_services.api.methods import methods_of
from endcap_services.errors import EndcapError
from endcap_services.serving import ports
from endcap_services.serving.catalog_service import CatalogService
from endcap_services.serving.endpoints import Endpoint, LiveEndpoint
from endcap_services.serving.feedback_service import FeedbackService
from endcap_services.serving.grpc_transport import GrpcTransport
from endcap_services.serving.http_transport import HttpTransport
from endcap_services.serving.model_endpoint import ModelEndpoint
from endcap_services.serving.registry_service import RegistryService
from endcap_services.serving.settings import Settings
from endcap_services.serving.shadow import Shadow
from endcap_services.serving.state import WorkerState
from endcap_services.serving.tokens import AdminToken

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
GRACE_SECONDS = 5.0


class Worker:
    """A context manager. Entering loads the production models and then opens the ports; leaving drains calls."""

    def __init__(self, settings: Settings) -> None:
        self.grpc_address, self.http_address = settings.grpc, settings.http
        self._shares_ports = settings.workers > 1
        if not self._shares_ports:
            self.grpc_address, self.http_address = ports.claim(settings.grpc, settings.http)
        self._admin = AdminToken(settings.admin_token)
        self._state = WorkerState(settings, str(self.grpc_address))
        self._shadow = Shadow()
        self._stopping = threading.Event()
        jobs = [partial(self._repeat, chore) for chore in (*self._state.chores, self._report_health)]
        jobs.append(partial(self._shadow.run, self._stopping))
        self._threads = [threading.Thread(target=job, name="chore", daemon=True) for job in jobs]

    def __enter__(self) -> Self:
        self._state.follow_models()
        services = self._services()
        self._grpc = GrpcTransport(services, self.grpc_address, share_port=self._shares_ports)
        listener = ports.listen(self.http_address, share_port=self._shares_ports)
        self._http = HttpTransport((e for endpoints in services.values() for e in endpoints), listener, self._ready)
        for service in services:
            self._grpc.set_health(service, True)
        self._report_health()
        _attempt(self._state.report)
        if not self._ready():
            log.warning(
                "No model is loaded from %s yet. One that you train there is picked up.", self._state.registry.home
            )
        self._grpc.start()
        self._http.start()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._grpc.stop(GRACE_SECONDS)
        self._http.stop(GRACE_SECONDS)
        for thread in self._threads:
            thread.join()
        _attempt(partial(self._state.report, leaving=True))
        self._state.close()

    def _services(self) -> dict[str, list[Endpoint]]:
        state = self._state
        services: dict[str, list[Endpoint]] = {}
        for family, model in state.models.items():
            service = api_type(family).service
            services[service.full_name] = [
                ModelEndpoint(m, model, state.replies, self._shadow) for m in methods_of(service)
            ]
        for live in (CatalogService(state.registry.catalog), FeedbackService(state.registry)):
            services[live.service.full_name] = [LiveEndpoint(method, live) for method in methods_of(live.service)]
        registry = RegistryService(state.registry, state.status)
        # A method is guarded unless its proto says that it only reads, so a new one cannot be left open by mistake.
        services[registry.service.full_name] = [
            LiveEndpoint(method, registry, None if method.only_reads else self._admin.check)
            for method in methods_of(registry.service)
        ]
        return services

    def _ready(self) -> bool:
        return not self._stopping.is_set() and any(model.routes for model in self._state.models.values())

    def _report_health(self) -> None:
        self._grpc.set_health("", self._ready())
        for family, model in self._state.models.items():
            self._grpc.set_health(api_type(family).service.full_name, model.routes is not None)

    def _repeat(self, chore: Callable[[], None]) -> None:
        pause = POLL_SECONDS
        while not self._stopping.wait(pause):
            pause = POLL_SECONDS if _attempt(chore) else 4 * POLL_SECONDS


def _attempt(chore: Callable[[], None]) -> bool:
    try:
        chore()
    except Exception as error:
        log.error("What is loaded keeps serving, but: %s", error, exc_info=not isinstance(error, EndcapError))
        return False
    return True
