"""Opens listening sockets, and finds out early that a port is taken."""

import socket

from endcap_services.errors import PreconditionError
from endcap_services.serving.settings import Address


def listen(address: Address, *, share_port: bool = False) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=1024, reuse_port=share_port)
    except OSError as error:
        raise PreconditionError(f"cannot listen on {address}: {error.strerror.partition(' (')[0]}") from None  # type: ignore[union-attr]


def claim(grpc: Address, http: Address) -> tuple[Address, Address]:
    """Check that both ports are free, and choose any that is zero.

    Workers share a port, and the system would silently let them share it with another server too. This check does
    not share, so it fails on any listener.
    """
    with listen(grpc) as first, listen(http) as second:
        return grpc._replace(port=first.getsockname()[1]), http._replace(port=second.getsockname()[1])
