"""What a server is told at start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from endcap_services.errors import InvalidArgumentError
from endcap_services.extras import require_extra
from endcap_services.hosts import is_loopback
from endcap_services.serving import defaults
from endcap_services.serving.tls import Tls
from endcap_services.tokens import Access, Role, Secret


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
    """`endcap serve --help` describes each. Settings that are unsafe, or that do not go together, cannot be made."""

    home: Path
    grpc: Address = ANY_LOCAL_PORT
    http: Address = ANY_LOCAL_PORT
    health: Address | None = None
    workers: int = 1
    engine: str = defaults.ENGINE
    max_queue: int = defaults.MAX_QUEUE
    #: None means the default, on an engine that can age connections. Zero means never.
    connection_age_seconds: int | None = None
    drain_seconds: float = 0.0
    grace_seconds: float = defaults.GRACE_SECONDS
    redis_url: str = field(default="", repr=False)
    redis_password_file: Path | None = None
    redis_ttl_seconds: int = defaults.REDIS_TTL_SECONDS
    cache_megabytes: int = defaults.CACHE_MEGABYTES
    tokens: Mapping[Role, Secret] = field(default_factory=dict)
    tls: Tls | None = None
    log_format: str = "text"
    access_log: bool = False
    otlp_endpoint: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if Access(self.tokens).is_open(Role.CALLER):
            for option, address in (("--grpc", self.grpc), ("--http", self.http)):
                if not is_loopback(address.host):
                    reason = f"{option} {address} is not loopback, and personal answers show what a customer bought"
                    raise InvalidArgumentError("--token", f"is required (or --token-file), because {reason}")
        if self.engine == defaults.NATIVE_ENGINE:
            require_extra("native", "--engine native")
            for option, value in (("--tls-cert", self.tls), ("--connection-age", self.connection_age_seconds)):
                if value:
                    raise InvalidArgumentError(option, "the native engine cannot do this; use --engine grpcio")
        if self.otlp_endpoint:
            if not self.otlp_endpoint.startswith(("http://", "https://")):
                raise InvalidArgumentError("--otlp-endpoint", "must be a URL such as http://127.0.0.1:4318")
            require_extra("traces", "--otlp-endpoint")

    @property
    def connection_age(self) -> int:
        return defaults.CONNECTION_AGE_SECONDS if self.connection_age_seconds is None else self.connection_age_seconds
