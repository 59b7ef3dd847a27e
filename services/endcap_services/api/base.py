"""What every model family's handlers have in common."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from endcap_services.api.methods import Method, methods_of
from endcap_services.errors import ArtifactError, PreconditionError
from endcap_services.predictors.artifact import Artifact
from endcap_services.predictors.catalog import Catalog
from endcap_services.predictors.ids import IdIndex
from endcap_services.predictors.manifest import Manifest
from endcap_services.predictors.ranking import Ranking

Predictor = TypeVar("Predictor")

_no_catalog = cache(Catalog)


class Wanted(NamedTuple):
    """A ranking that a cache may hold."""

    #: Strings, integers and lists of them, which name all that the ranking depends on.
    key: tuple[object, ...]
    compute: Callable[[], Ranking]
    #: The id of the customer or user whose ranking it is, so that forgetting them can delete it.
    person: str = ""


class RankingCache(Protocol):
    """Holds the rankings of one model version."""

    def fetch(self, wanted: Sequence[Wanted]) -> list[Ranking]:
        """Return what each `compute` would, in order. One round trip looks them all up."""


class NoRankingCache:
    def fetch(self, wanted: Sequence[Wanted]) -> list[Ranking]:
        return [one.compute() for one in wanted]


@dataclass(frozen=True)
class Resources:
    """What a server lends to handlers. The defaults need no server."""

    rankings: RankingCache = field(default_factory=NoRankingCache)
    #: Gives the latest snapshot of the live catalogue.
    catalog: Callable[[], Catalog] = _no_catalog
    #: Says whether a customer or user has asked to be forgotten.
    is_forgotten: Callable[[str], bool] | None = None


class ModelApi(ABC, Generic[Predictor]):
    """The handlers of one service, bound to one model version. They are called from many threads.

    A subclass has one method for each RPC, named in snake case, which takes the request and returns the reply, or
    yields replies. A reply must depend on the request, the model and `revision` alone, because servers cache it.
    `answer` and `stream` fill in `model_version` and `data_end_date`, and the server any `recommendation_id`.
    A reply's first field is the answer itself, by which two versions are compared.
    """

    service: ClassVar[ServiceDescriptor]
    #: Its constructor takes an Artifact.
    predictor_type: ClassVar[type[Any]]
    #: The arguments of `endcap train NAME` that a user cannot leave out.
    train_arguments: ClassVar[str]

    def __init__(self, artifact: Artifact, version: str, data_end_date: str, resources: Resources) -> None:
        self.predictor: Predictor = self.predictor_type(artifact)
        self.version = version
        self.data_end_date = data_end_date
        self.resources = resources

    @abstractmethod
    def sample_request(self, method: str, rng: random.Random, size: int = 0) -> Message:
        """A valid request for the RPC named `method`, with ids that the model knows. For load checks and load tests.

        `size` is the number of entries in a batch, where zero means a usual one. Other RPCs ignore it.
        """

    def people(self) -> IdIndex | None:
        """The predictor's index of customers or users, if it has one. Every personal answer must look them up there."""
        return None

    def revision(self) -> int:
        """Changes whenever the same request may get another reply. Override it if replies use live state."""
        return 0

    def warm(self) -> None:
        """Do ahead of the first call whatever slow work the live state in `resources` needs."""

    def use(self, resources: Resources) -> None:
        """Answer with this live state from here on."""
        self.resources = resources
        if (people := self.people()) is not None:
            people.hides = resources.is_forgotten
        self.warm()

    def answer(self, method: Method, request: Message) -> Message:
        return self._stamp(getattr(self, method.handler)(request))

    def stream(self, method: Method, request: Message) -> Iterator[Message]:
        return map(self._stamp, getattr(self, method.handler)(request))

    def can_answer(self, method: Method) -> bool:
        """Try a sample request. A handler raises PreconditionError where the model's data lacked what it needs."""
        try:
            request = self.sample_request(method.name, random.Random(0))
            if method.streams:
                next(self.stream(method, request), None)
            else:
                self.answer(method, request)
        except PreconditionError:
            return False
        return True

    def _stamp(self, reply: Message) -> Message:
        reply.model_version, reply.data_end_date = self.version, self.data_end_date  # type: ignore[attr-defined]
        return reply


def api_type(family: str) -> type[ModelApi[Any]]:
    """The `Api` class of `endcap_services.api.<family>`."""
    found: type[ModelApi[Any]] = import_module(f"{__package__}.{family}").Api
    return found


def load_api(folder: Path, manifest: Manifest, version: str, resources: Resources | None = None) -> ModelApi[Any]:
    """Verify the model in `folder`, load it, and warm it with a sample request for each RPC."""
    artifact = Artifact.load(folder, manifest)
    try:
        api = api_type(manifest.family)(artifact, version, manifest.data_end_date, Resources())
        for method in methods_of(api.service):
            api.can_answer(method)
    except Exception as error:
        raise ArtifactError(f"the model in {folder} cannot answer sample requests: {error!r}") from error
    # Only now, so that the check tried the model itself and not what a cache holds.
    api.use(resources or api.resources)
    return api
