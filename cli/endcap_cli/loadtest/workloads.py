"""Chooses the methods to call, and makes their requests from the ids of the versions that the server has loaded."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from google.protobuf.message import Message

from endcap.services import services
from endcap.v1.feedback_pb2 import UnitsSold
from endcap_cli.loadtest.engine.plan import Protocol
from endcap_cli.loadtest.server import Server
from endcap_services.api.base import ModelApi, api_type
from endcap_services.api.codecs import JSON, PROTOBUF
from endcap_services.api.methods import Method, methods_of
from endcap_services.errors import InvalidArgumentError, PreconditionError
from endcap_services.families import FAMILIES
from endcap_services.registry.registry import DATABASE_FILE, Registry

Sampler = Callable[[random.Random], Message]

#: The entries in a request to the catalogue or for a forecast's score, unless a size is given.
USUAL_SIZE = 20


@dataclass(frozen=True)
class Workload:
    method: Method
    protocol: Protocol
    sample: Sampler
    #: The model that answers, and its version. Empty for the catalogue, the registry and feedback.
    model: str = ""
    version: str = ""

    @property
    def path(self) -> str:
        return "/bundles/" if self.protocol == "http-get" else self.method.path

    def request(self, rng: random.Random) -> bytes:
        message: Any = self.sample(rng)
        if self.protocol == "http-get":
            return quote(message.item_id, safe="").encode()
        return (PROTOBUF if self.protocol == "grpc" else JSON).encode(message)

    def batch_size(self) -> int | None:
        """The entries in each request, if the method is a batch."""
        if not self.method.is_batch:
            return None
        return max(len(value) for field, value in self.sample(random.Random(0)).ListFields() if field.is_repeated)


class ServedModels:
    """The server's production versions, each loaded from a home when it is first needed."""

    def __init__(self, server: Server, home: Path) -> None:
        self.server = server
        self.versions = {model.name: model.version for model in server.status().models if model.version}
        self._home = home
        self._loaded: dict[str, ModelApi[Any]] = {}

    def first(self, families: Sequence[str]) -> str:
        for family in families:
            if family in self.versions:
                return family
        raise PreconditionError(f"the server at {self.server.address} serves no {' or '.join(families)} model")

    def api(self, *families: str) -> ModelApi[Any]:
        """The first of these that is served."""
        family = self.first(families)
        if family not in self._loaded:
            self._loaded[family] = self._load(family)
        return self._loaded[family]

    def _load(self, family: str) -> ModelApi[Any]:
        served = self.server.version(family, self.versions[family])
        # Numbers are each registry's own. A tag is unique, and an imported version remembers the one that it had.
        tags = {served.bento_tag, served.imported_from} - {""}
        if (self._home / DATABASE_FILE).exists():
            registry = Registry(self._home)
            for version in registry.versions(family):
                if tags & {version.tag, version.imported_from}:
                    return registry.load(version)
        raise PreconditionError(
            f"the server has {family} version {served.version} ({served.bento_tag}), which {self._home} does not hold; "
            "give the server's home with --home, or copy the version with `endcap models export` and `import`"
        )


def choose(models: ServedModels, names: Sequence[str], protocol: Protocol, batch_size: int) -> list[Workload]:
    """The methods in `names` or, with none, each one that the served models can answer by this protocol."""
    owners = {method: family for family in FAMILIES for method in methods_of(api_type(family).service)}
    if names:
        methods = [_named(name, protocol) for name in dict.fromkeys(names)]
    else:
        methods = [
            method
            for method, family in owners.items()
            if family in models.versions and _carries(protocol, method) and models.api(family).can_answer(method)
        ]
    if not methods:
        raise PreconditionError(f"the server at {models.server.address} serves no model that {protocol} can call")

    def workload(method: Method) -> Workload:
        if method not in owners:
            return Workload(method, protocol, _state_sampler(models, method, batch_size or USUAL_SIZE))
        api, model = models.api(owners[method]), owners[method]
        return Workload(
            method,
            protocol,
            lambda rng: api.sample_request(method.name, rng, batch_size),
            model,
            models.versions[model],
        )

    return [workload(method) for method in methods]


def _named(name: str, protocol: Protocol) -> Method:
    known = {method.name: method for service in services().values() for method in methods_of(service)}
    if name not in known:
        allowed = ", ".join(method.name for method in known.values() if method.only_reads)
        raise InvalidArgumentError("--method", f"{name} is not one of {allowed}")
    if not known[name].only_reads:
        raise InvalidArgumentError("--method", f"{name} is not marked as read-only, and a load test changes nothing")
    if not _carries(protocol, known[name]):
        raise InvalidArgumentError("--method", f"{name} cannot be called with --transport {protocol}")
    return known[name]


def _carries(protocol: Protocol, method: Method) -> bool:
    if protocol == "http-get":
        return method.name == "GetBundle"
    return method.is_unary if protocol == "http" else not method.takes_stream


def _state_sampler(models: ServedModels, method: Method, size: int) -> Sampler:
    """For a method that reads the catalogue, the registry or feedback."""
    request: Callable[..., Message] = method.request_type
    match method.name:
        case "GetItems":
            items = models.api("bundles", "forecast", "prices").predictor.items
            return lambda rng: request(item_ids=[items[rng.randrange(len(items))] for _ in range(size)])
        case "ScoreForecast":
            api = models.api("forecast")

            def sales(rng: random.Random) -> Message:
                batch: Any = api.sample_request("BatchGetForecasts", rng, size)
                sold = [UnitsSold(shop_id=pair.shop_id, item_id=pair.item_id, units=1) for pair in batch.pairs]
                return request(period_start=api.predictor.periods[1][0], sales=sold)

            return sales
        case "GetExperimentReport":
            if tried := [name for name in models.versions if models.server.has_experiments(name)]:
                return lambda rng: request(name=rng.choice(tried))
            raise PreconditionError("no served model has had an experiment to report on")
        case _ if "name" in method.request_type.DESCRIPTOR.fields_by_name:
            models.first(FAMILIES)
            second = {"second": "production"} if method.name == "CompareVersions" else {}
            return lambda rng: request(name=rng.choice(list(models.versions)), **second)
    return lambda _rng: request()
