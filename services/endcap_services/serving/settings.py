"""What a server is told at start."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from endcap_services.errors import InvalidArgumentError


class Address(NamedTuple):
    host: str
    #: Zero asks the system for a free port.
    port: int

    @classmethod
    def parse(cls, option: str, text: str) -> "Address":
        host, _, port = text.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise InvalidArgumentError(option, f"must be HOST:PORT, such as 127.0.0.1:50051, not {text!r}")
        return cls(host.strip("[]"), int(port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


ANY_LOCAL_PORT = Address("127.0.0.1", 0)


@dataclass(frozen=True)
class Settings:
    home: Path
    grpc: Address = ANY_LOCAL_PORT
    http: Address = ANY_LOCAL_PORT
    workers: int = 1
    #: Empty means the in-process cache alone.
    redis_url: str = ""
    redis_ttl_seconds: int = 3600
    #: The size of each worker's in-process cache.
    cache_megabytes: int = 64
    #: Empty means that nobody may change the registry through this server.
    admin_token: str = field(default="", repr=False)
