"""Asks the server under load what it serves, and what its caches did."""

from dataclasses import dataclass, replace
from typing import Any, Self

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from endcap.v1 import registry_pb2 as pb
from endcap.v1.versions_pb2 import ModelVersion
from endcap_cli.loadtest.engine import Target
from endcap_cli.loadtest.engine.callers import call_once
from endcap_cli.loadtest.engine.calls import OK
from endcap_services.api.codecs import JSON, PROTOBUF
from endcap_services.api.methods import methods_of
from endcap_services.errors import PreconditionError

_METHODS = {method.request_type: method for method in methods_of(pb.DESCRIPTOR.services_by_name["RegistryService"])}


class Server:
    def __init__(self, target: Target) -> None:
        self.address = target.address
        self._over_grpc = target.protocol == "grpc"
        self._target = target if self._over_grpc else replace(target, protocol="http")

    def status(self) -> pb.GetServerStatusResponse:
        status: pb.GetServerStatusResponse = self._ask(pb.GetServerStatusRequest())
        return status

    def version(self, name: str, version: str) -> ModelVersion:
        found: ModelVersion = self._ask(pb.GetVersionRequest(name=name, version=version)).version
        return found

    def has_experiments(self, name: str) -> bool:
        return bool(self._ask(pb.ListExperimentsRequest(name=name)).experiments)

    def _ask(self, request: Message) -> Any:
        method, codec = _METHODS[type(request)], PROTOBUF if self._over_grpc else JSON
        status, message, reply = call_once(self._target, method.path, codec.encode(request))
        if status != OK:
            cure = "; give a token with --token-file or ENDCAP_TOKEN" if status == "UNAUTHENTICATED" else ""
            raise PreconditionError(f"{method.name} at {self.address} failed with {status}: {message}{cure}")
        try:
            if self._over_grpc:
                return method.reply_type.FromString(reply)
            return json_format.Parse(reply, method.reply_type(), ignore_unknown_fields=True)
        except (DecodeError, json_format.ParseError, UnicodeError):
            raise PreconditionError(f"the server at {self.address} is not Endcap") from None


@dataclass(frozen=True)
class CacheUse:
    """A rate is None for a tier that was never asked."""

    local_hits: int
    local_misses: int
    local_hit_rate: float | None
    redis_hits: int
    redis_misses: int
    redis_hit_rate: float | None
    redis_errors: int

    @classmethod
    def between(cls, before: pb.CacheStatus, after: pb.CacheStatus) -> Self | None:
        """None if a count fell, as it does when the server restarts."""
        local = after.local_hits - before.local_hits, after.local_misses - before.local_misses
        redis = after.redis_hits - before.redis_hits, after.redis_misses - before.redis_misses
        errors = after.redis_errors - before.redis_errors
        if min(*local, *redis, errors) < 0:
            return None
        return cls(*local, _hit_rate(*local), *redis, _hit_rate(*redis), errors)


def _hit_rate(hits: int, misses: int) -> float | None:
    return hits / (hits + misses) if hits + misses else None
