"""RegistryService."""

from dataclasses import asdict

from endcap.v1 import registry_pb2 as pb
from endcap_services.api import fields
from endcap_services.errors import InvalidArgumentError
from endcap_services.families import FAMILIES
from endcap_services.registry.records import PRODUCTION, Version
from endcap_services.registry.registry import Registry
from endcap_services.serving.models import LoadedModels
from endcap_services.serving.redis_cache import RedisCache
from endcap_services.serving.reply_cache import ReplyCache


class RegistryService:
    service = pb.DESCRIPTOR.services_by_name["RegistryService"]

    def __init__(self, registry: Registry, models: LoadedModels, replies: ReplyCache, redis: RedisCache | None) -> None:
        self._registry = registry
        self._models = models
        self._replies = replies
        self._redis = redis

    def list_versions(self, request: pb.ListVersionsRequest) -> pb.ListVersionsResponse:
        size = fields.count("page_size", request.page_size, default=100, most=1000)
        name, _, number = (request.page_token or ":0").partition(":")
        if not number.isdecimal() or len(number) > 9:
            raise InvalidArgumentError("page_token", "is not a token from an earlier page")
        found = self._registry.versions(request.name, after=(name, int(number)), limit=size + 1)
        page = found[:size]
        token = f"{page[-1].name}:{page[-1].number}" if len(found) > size else ""
        return pb.ListVersionsResponse(versions=map(_describe, page), next_page_token=token)

    def get_version(self, request: pb.GetVersionRequest) -> pb.GetVersionResponse:
        version = self._registry.get(fields.required_id("name", request.name), request.version or PRODUCTION)
        return pb.GetVersionResponse(version=_describe(version))

    def get_server_status(self, request: pb.GetServerStatusRequest) -> pb.GetServerStatusResponse:
        models = [
            pb.ModelStatus(name=name, version=self._models.version(name), problem=self._models.problem(name))
            for name in FAMILIES
        ]
        cache = pb.CacheStatus(local_hits=self._replies.hits, local_misses=self._replies.misses)
        if self._redis:
            counts = self._redis.counts
            cache.redis_hits, cache.redis_misses, cache.redis_errors = (
                counts["hits"],
                counts["misses"],
                counts["errors"],
            )
        return pb.GetServerStatusResponse(models=models, cache=cache)


def _describe(version: Version) -> pb.ModelVersion:
    message = pb.ModelVersion(
        name=version.name,
        version=str(version.number),
        aliases=version.aliases,
        bento_tag=version.tag,
        data_end_date=version.manifest.data_end_date,
        scores=[pb.Score(**asdict(score)) for score in version.manifest.scores],
    )
    message.create_time.FromDatetime(version.created_at)
    return message
