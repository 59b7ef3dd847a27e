"""One serving process: its models, its caches and its two transports."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from endcap_services.api.base import NoRankingCache, Resources, api_type
from endcap_services.api.methods import methods_of
from endcap_services.families import FAMILIES
from endcap_services.registry.records import Version
from endcap_services.registry.registry import Registry
from endcap_services.serving import ports
from endcap_services.serving.catalog_service import CatalogService
from endcap_services.serving.endpoints import Endpoint, LiveEndpoint, ModelEndpoint
from endcap_services.serving.grpc_transport import GrpcTransport
from endcap_services.serving.http_transport import HttpTransport
from endcap_services.serving.models import LoadedModels
from endcap_services.serving.redis_cache import RedisCache, VersionRankings
from endcap_services.serving.registry_service import RegistryService
from endcap_services.serving.reply_cache import ReplyCache
from endcap_services.serving.settings import Settings

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
GRACE_SECONDS = 5.0


class Worker:
    """A context manager. Entering loads the production models and then opens the ports; leaving drains calls."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.grpc_address, self.http_address = settings.grpc, settings.http
        self._shares_ports = settings.workers > 1
        if not self._shares_ports:
            self.grpc_address, self.http_address = ports.claim(settings.grpc, settings.http)
        self._redis = RedisCache(settings.redis_url, settings.redis_ttl_seconds) if settings.redis_url else None
        self._registry = Registry(settings.home)
        self._models = LoadedModels(self._registry, self._resources_for)
        self._stopping = threading.Event()
        # Apart, so that a model which is slow to load does not hold up a change of stock.
        self._followers = [
            threading.Thread(target=self._follow, args=[refresh], name="follower", daemon=True)
            for refresh in (self._refresh_models, self._registry.catalog.refresh)
        ]

    def __enter__(self) -> Self:
        self._registry.catalog.refresh()
        self._models.refresh()
        services = self._services()
        self._grpc = GrpcTransport(services, self.grpc_address, share_port=self._shares_ports)
        listener = ports.listen(self.http_address, share_port=self._shares_ports)
        self._http = HttpTransport((e for endpoints in services.values() for e in endpoints), listener, self._ready)
        for live in (RegistryService, CatalogService):
            self._grpc.set_health(live.service.full_name, True)
        self._report_health()
        if not self._ready():
            log.warning("No model is loaded from %s yet. One that you train there is picked up.", self._registry.home)
        self._grpc.start()
        self._http.start()
        for follower in self._followers:
            follower.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for follower in self._followers:
            follower.join()
        self._grpc.stop(GRACE_SECONDS)
        self._http.stop(GRACE_SECONDS)
        self._registry.database.close()
        if self._redis:
            self._redis.close()

    def _services(self) -> dict[str, list[Endpoint]]:
        replies = ReplyCache(self.settings.cache_megabytes)
        services: dict[str, list[Endpoint]] = {}
        for family in FAMILIES:
            service = api_type(family).service
            services[service.full_name] = [ModelEndpoint(m, family, self._models, replies) for m in methods_of(service)]
        for live in (
            RegistryService(self._registry, self._models, replies, self._redis),
            CatalogService(self._registry.catalog),
        ):
            services[live.service.full_name] = [LiveEndpoint(method, live) for method in methods_of(live.service)]
        return services

    def _resources_for(self, version: Version) -> Resources:
        rankings = VersionRankings(self._redis, version.tag) if self._redis else NoRankingCache()
        return Resources(rankings, self._registry.catalog.current)

    def _ready(self) -> bool:
        return not self._stopping.is_set() and any(map(self._models.version, FAMILIES))

    def _report_health(self) -> None:
        self._grpc.set_health("", self._ready())
        for family in FAMILIES:
            self._grpc.set_health(api_type(family).service.full_name, bool(self._models.version(family)))

    def _refresh_models(self) -> None:
        self._models.refresh()
        self._report_health()

    def _follow(self, refresh: Callable[[], None]) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            try:
                refresh()
            except Exception:
                log.exception("Cannot read the registry, so what is loaded keeps serving")
