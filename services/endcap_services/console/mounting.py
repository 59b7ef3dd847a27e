"""The console's routes. Each needs the caller's token, and those that change something check for the admin's too."""

import asyncio
from collections.abc import Callable
from pkgutil import resolve_name
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from endcap_services.console.visit import Server as Server
from endcap_services.console.visit import Visit
from endcap_services.errors import DeadlineError, InvalidArgumentError
from endcap_services.serving.http_calls import admit
from endcap_services.tokens import Role

#: Pages that a worker makes at once. They share its core with the models.
SLOTS = 4
MAX_FORM_BYTES = 2**15

#: Each function takes a Visit and the path's parameters. It goes by name, so that only a visitor causes its import.
_PAGES = (
    ("GET", "/", "models:overview"),
    ("GET", "/models/{name}", "models:model"),
    ("GET", "/models/{name}/versions/{version}", "models:report"),
    ("GET", "/models/{name}/promote/{version}", "releasing:confirm_promotion"),
    ("POST", "/models/{name}/promote/{version}", "releasing:promote"),
    ("GET", "/models/{name}/rollback", "releasing:confirm_rollback"),
    ("POST", "/models/{name}/rollback", "releasing:roll_back"),
    ("GET", "/experiments", "experiments:listing"),
    ("GET", "/experiments/{name}/{number}", "experiments:results"),
    ("GET", "/try", "trying:first"),
    ("GET", "/try/{name}", "trying:try_it"),
    ("GET", "/live", "live:live"),
)


def routes(server: Server) -> list[Route]:
    slots = asyncio.Semaphore(SLOTS)

    def route(method: str, path: str, function: str) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                admit(server.access, Role.CALLER, request.headers, request.method)
                visit = Visit(server, request, await _form(request) if method == "POST" else request.query_params)
                async with slots:
                    return await run_in_threadpool(lambda: _named(function)(visit, **request.path_params))
            except Exception as error:
                return await run_in_threadpool(_error_page, error)

        return Route(path, endpoint, methods=[method])

    return [route(*page) for page in _PAGES]


def _named(function: str) -> Callable[..., Response]:
    found: Callable[..., Response] = resolve_name(f"{__package__}.{function}")
    return found


def _error_page(error: Exception) -> Response:
    return _named("rendering:error_page")(error)


async def _form(request: Request) -> dict[str, str]:
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > MAX_FORM_BYTES:
                raise InvalidArgumentError("form", f"is larger than {MAX_FORM_BYTES:,} bytes")
    except ClientDisconnect:
        raise DeadlineError("the browser gave up before the form was whole") from None
    return dict(parse_qsl(body.decode("latin-1")))
