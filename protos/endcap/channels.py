"""Plain channels to a server, with or without TLS, and the metadata that carries a token."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import grpc

Options = Mapping[str, str | int]

_OPTIONS: Options = {
    "grpc.max_receive_message_length": -1,
    # A server's workers share connections, not calls, so two channels must not be given the same connection.
    "grpc.use_local_subchannel_pool": 1,
    # By default a restarted server may be ignored for two minutes, and a new address for thirty seconds.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
}


@dataclass(frozen=True)
class Tls:
    """How to secure a connection. Files are in PEM form. `Tls()` trusts the public certificate authorities."""

    #: The authority that signed the server's certificate.
    ca: str | PathLike[str] | None = None
    #: The caller's own certificate and key, for a server that asks for them.
    cert: str | PathLike[str] | None = None
    key: str | PathLike[str] | None = None
    #: The name in the server's certificate, if the target has another.
    server_name: str = ""

    def __post_init__(self) -> None:
        if bool(self.cert) != bool(self.key):
            raise ValueError("a client certificate and its key go together")

    def credentials(self) -> grpc.ChannelCredentials:
        ca, key, cert = (Path(file).read_bytes() if file else None for file in (self.ca, self.key, self.cert))
        return grpc.ssl_channel_credentials(ca, key, cert)


def open_channel(target: str, tls: Tls | None = None, options: Options | None = None) -> grpc.Channel:
    """A channel with a connection of its own, and no deadlines, retries or token."""
    arguments = _arguments(tls, options)
    if tls:
        return grpc.secure_channel(target, tls.credentials(), arguments)
    return grpc.insecure_channel(target, arguments)


def open_async_channel(target: str, tls: Tls | None = None, options: Options | None = None) -> grpc.aio.Channel:
    """`open_channel` for asyncio."""
    arguments = _arguments(tls, options)
    if tls:
        return grpc.aio.secure_channel(target, tls.credentials(), arguments)
    return grpc.aio.insecure_channel(target, arguments)


def bearer(token: str) -> tuple[tuple[str, str], ...]:
    """The metadata for a call with this token, which may be empty."""
    token = token.strip()
    # gRPC's own complaint would quote the token.
    if not (token.isascii() and token.isprintable()):
        raise ValueError("a token must be one line of printable ASCII")
    return (("authorization", f"Bearer {token}"),) if token else ()


def _arguments(tls: Tls | None, options: Options | None) -> list[tuple[str, str | int]]:
    name = {"grpc.default_authority": tls.server_name} if tls and tls.server_name else {}
    return list({**_OPTIONS, **name, **(options or {})}.items())
