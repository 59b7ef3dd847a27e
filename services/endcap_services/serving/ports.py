"""Opens listening sockets, and finds out early that a port is taken."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from endcap_services.errors import PreconditionError
from endcap_services.serving.settings import Address, Settings


def listen(address: Address, *, share_port: bool) -> socket.socket:
    listener = _bind(address, share_port)
    listener.listen(1024)
    return listener


@contextmanager
def claimed(settings: Settings) -> Iterator[Settings]:
    """Check that the ports are free, and choose any that is zero.

    Workers share a port, and the system would silently let them share it with another server too. So this binds
    without sharing, which fails on any listener, and holds the ports against other servers while the workers start.
    """
    with ExitStack() as held:
        chosen: dict[str, Any] = {}
        for name in ("grpc", "http", "health"):
            if address := getattr(settings, name):
                holder = held.enter_context(_bind(address, share_port=False))
                if address.port:
                    # Linux lets anyone bind beside a socket like this, until it has listened once.
                    holder.listen()
                    holder.shutdown(socket.SHUT_RD)
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                chosen[name] = address._replace(port=holder.getsockname()[1])
        if settings.workers == 1:
            held.close()  # A lone worker shares with nobody, these sockets included.
        yield replace(settings, **chosen)


def _bind(address: Address, share_port: bool) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, share_port)
    try:
        bound.bind(address)
    except OSError as error:
        bound.close()
        raise PreconditionError(f"cannot listen on {address}: {error.strerror}") from None
    return bound
