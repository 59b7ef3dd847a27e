"""Runs uvicorn on a thread of its own."""

import threading

import uvicorn
from starlette.types import ASGIApp

from endcap_services.serving import ports
from endcap_services.serving.settings import Address, Settings
from endcap_services.serving.tls import Tls

#: Longer than the idle time of the usual balancers, so that they close a connection first and lose no request.
KEEP_ALIVE_SECONDS = 75


class HttpTransport:
    def __init__(self, app: ASGIApp, address: Address, tls: Tls | None, settings: Settings) -> None:
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="warning",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            limit_connection_max_age=settings.connection_age or None,
            ssl_context_factory=(lambda *_: tls.context()) if tls else None,
        )
        self._server = uvicorn.Server(config)
        listener = ports.listen(address, share_port=settings.workers > 1)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="http", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> threading.Thread:
        """The thread ends when the requests in flight have."""
        self._server.should_exit = True
        return self._thread
