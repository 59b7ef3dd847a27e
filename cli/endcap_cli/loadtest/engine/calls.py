"""A call, and what the gRPC and HTTP callers have in common."""

import asyncio
import socket
import ssl
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from endcap.channels import Tls, bearer
from endcap_cli.loadtest.engine.plan import Plan
from endcap_services.errors import PreconditionError

OK, UNAVAILABLE = "OK", "UNAVAILABLE"

CONNECT_SECONDS = 10.0
#: A failure to connect is reported after this long, or a closed loop would spin while a server is down.
RECONNECT_PAUSE_SECONDS = 0.05


@dataclass(slots=True, eq=False)
class Call:
    #: Its request's place in the list.
    index: int
    #: Calls in the same lane use the same gRPC connection.
    lane: int
    due: float
    started: float
    #: Whether it has gone to the server.
    sent: bool = False
    #: Whether a server has turned it away unread.
    refused: bool = False
    #: Gives up on it. Set by the connection that holds it.
    abandon: Callable[["Call"], None] | None = None
    stream_id: int = 0


#: Takes a call, its status, the status's message and, if replies are checked, the reply's messages.
Finish = Callable[[Call, str, str, Sequence[bytes]], None]


class Connection(asyncio.BufferedProtocol, ABC):
    transport: asyncio.Transport | None = None

    def __init__(self, caller: "Caller") -> None:
        self._incoming = caller.incoming

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._incoming

    def buffer_updated(self, nbytes: int) -> None:
        self.receive(bytes(self._incoming[:nbytes]))

    @abstractmethod
    def receive(self, data: bytes) -> None: ...

    @abstractmethod
    def fail(self, reason: str) -> None:
        """Close it, and end its calls as UNAVAILABLE."""

    def connection_lost(self, exc: Exception | None) -> None:
        self.fail(str(exc or "the server closed the connection"))


class Caller(ABC):
    """Carries calls to one method, and passes each to `finish` once, unless it is abandoned first."""

    application_protocol: ClassVar[str]

    def __init__(self, plan: Plan, finish: Finish) -> None:
        self.plan = plan
        self.finish = finish
        #: Shared by the connections, each of which copies out what it reads.
        self.incoming = memoryview(bytearray(2**18))
        self.connections: set[Connection] = set()
        target = plan.target
        self.identity = [("user-agent", "endcap-loadtest"), *bearer(target.token)]
        self.authority = target.tls.server_name if target.tls and target.tls.server_name else target.address
        self._host, self._port = target.host_and_port()
        self._tls = _tls_context(target.tls, self.application_protocol) if target.tls else None
        self._server_name = (target.tls.server_name or self._host) if target.tls else None
        self._addresses: deque[tuple[str, int]] = deque()
        self._dialling: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def connect_first(self) -> None:
        """Make the connections that the run starts with, or raise OSError."""

    @abstractmethod
    def send(self, call: Call) -> None: ...

    async def open(self) -> None:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                found = await asyncio.get_running_loop().getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
                self._addresses.extend(sorted({(str(address[0]), int(address[1])) for *_, address in found}))
                self._addresses.rotate(-self.plan.process * self.plan.share(self.plan.connections))
                await self.connect_first()
        except ConnectionRefusedError:
            address = self.plan.target.address
            raise PreconditionError(f"no server answers at {address}; start one with `endcap serve`") from None
        except OSError as error:
            reason = str(error) or "the server closed the connection, or is silent"
            raise PreconditionError(f"cannot connect to {self.plan.target.address}: {reason}") from None

    def close(self) -> None:
        for task in self._dialling:
            task.cancel()
        for connection in list(self.connections):
            connection.fail("the run has ended")

    async def connect(self, connection: Connection) -> None:
        """Connections take turns among the host's addresses, and pass over those that fail."""
        self.connections.add(connection)
        *others, last = self._addresses
        self._addresses.rotate(-1)
        loop = asyncio.get_running_loop()
        dial = partial(loop.create_connection, lambda: connection, ssl=self._tls, server_hostname=self._server_name)
        for address in others:
            try:
                await dial(*address)
                return
            except ssl.SSLError:
                raise
            except OSError:
                continue
        await dial(*last)

    def connect_soon(self, connection: Connection) -> None:
        async def dial() -> None:
            try:
                async with asyncio.timeout(2 * self.plan.timeout):
                    await self.connect(connection)
            except OSError as error:
                await asyncio.sleep(RECONNECT_PAUSE_SECONDS)
                connection.fail(str(error) or "cannot connect")

        task = asyncio.create_task(dial())
        self._dialling.add(task)
        task.add_done_callback(self._dialling.discard)


def _tls_context(tls: Tls, application_protocol: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca)
        if tls.cert:
            context.load_cert_chain(tls.cert, tls.key)
    except ssl.SSLError as error:
        raise PreconditionError(f"the TLS files must be in PEM form, and the key the certificate's: {error}") from None
    context.set_alpn_protocols([application_protocol])
    return context
