"""What a page is made from."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from starlette.requests import Request

from endcap_services.registry.registry import Registry
from endcap_services.serving.endpoints import Rpc
from endcap_services.serving.following import Follower
from endcap_services.serving.meter import Meter, Series
from endcap_services.serving.settings import Settings
from endcap_services.tokens import Access


class Sample(NamedTuple):
    """The counts of all of a server's workers, at a `time.monotonic`."""

    time: float
    totals: Counter[Series]


@dataclass(frozen=True)
class Server:
    """The worker that shows the console."""

    settings: Settings
    access: Access
    follower: Follower
    rpcs: Sequence[Rpc]
    meter: Meter
    #: Taken only while someone watches the live page. Oldest first.
    samples: deque[Sample] = field(default_factory=lambda: deque(maxlen=100))


class Visit(NamedTuple):
    server: Server
    request: Request
    #: A GET's query, or a POST's form.
    given: Mapping[str, str]

    @property
    def registry(self) -> Registry:
        return self.server.follower.registry

    def field(self, name: str, default: str = "") -> str:
        return self.given.get(name, default).strip()
