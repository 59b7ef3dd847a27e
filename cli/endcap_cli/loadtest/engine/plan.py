"""What a run is asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from endcap.channels import Tls
from endcap_services.errors import InvalidArgumentError

#: `http` posts each request as JSON. `http-get` appends each request to the path.
Protocol = Literal["grpc", "http", "http-get"]

#: (a request's place in the list, its reply) → whether that is right. It sees each message of a stream.
Check = Callable[[int, bytes], bool]


@dataclass(frozen=True)
class Target:
    #: HOST:PORT.
    address: str
    protocol: Protocol = "grpc"
    token: str = field(default="", repr=False)
    tls: Tls | None = None

    def host_and_port(self) -> tuple[str, int]:
        problem = InvalidArgumentError("target", f"must be HOST:PORT, not {self.address!r}")
        try:
            parts = urlsplit(f"//{self.address}")
            host, port = parts.hostname, parts.port
        except ValueError:
            raise problem from None
        if not (host and port) or parts.netloc != self.address or parts.username is not None:
            raise problem
        return host, port


@dataclass(frozen=True)
class ClosedLoop:
    """Each caller sends its next call when its last one ends, so the load falls as the server slows."""

    concurrency: int = 16


@dataclass(frozen=True)
class FixedRate:
    """Calls fall due at even intervals whatever the server does, and each is timed from when it was due."""

    #: Calls a second.
    rate: float
    #: Further calls wait their turn, which takes no memory and counts in their latency.
    max_in_flight: int = 512


Mode = ClosedLoop | FixedRate


@dataclass(frozen=True)
class Plan:
    """One process's part of a run."""

    target: Target
    path: str
    requests: Sequence[bytes]
    mode: Mode
    seconds: float
    warm_up: float
    timeout: float
    connections: int
    check: Check | None
    #: Of the run's calls, this process makes numbers `process`, `process + processes` and so on.
    process: int = 0
    processes: int = 1

    def share(self, total: int) -> int:
        """This process's part of something that all of them divide."""
        return max(1, len(range(self.process, total, self.processes)))
