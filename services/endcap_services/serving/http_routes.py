"""The HTTP routes. Each but the probes says which token it needs."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from endcap_services.api.statuses import Status, status_of
from endcap_services.errors import EndcapError
from endcap_services.serving.endpoints import Rpc
from endcap_services.serving.http_calls import HttpCall, admit, refusal
from endcap_services.serving.recorder import Telemetry
from endcap_services.serving.threads import CallThreads
from endcap_services.tokens import Access, Role

GET_BUNDLE = "/endcap.v1.BundleService/GetBundle"
_PAGE_HEADERS = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"}


def probes(why_not_ready: Callable[[], str]) -> list[Route]:
    async def ready(_: Request) -> Response:
        if problem := why_not_ready():
            return JSONResponse({"status": "NOT_SERVING", "message": problem}, 503)
        return JSONResponse({"status": "SERVING"})

    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ALIVE"})

    return [Route("/healthz", ready), Route("/livez", alive)]


def application(
    rpcs: Sequence[Rpc],
    access: Access,
    telemetry: Telemetry,
    threads: CallThreads,
    open_routes: Sequence[Route],
    console: Sequence[Route],
) -> Starlette:
    unary = [rpc for rpc in rpcs if rpc.endpoint.method.is_unary]
    calls = {rpc.endpoint.method.path: HttpCall(rpc, access, telemetry, threads) for rpc in unary}
    methods = [rpc.endpoint.method for rpc in unary]

    def guarded(role: Role | None, respond: Callable[[], Response]) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            try:
                admit(access, role, request.headers, request.method)
            except EndcapError as error:
                return refusal(status_of(error))
            return await run_in_threadpool(respond)

        return endpoint

    # These import what they need when first asked, which keeps it out of a worker's start.
    def metrics() -> Response:
        from endcap_services.serving import exposition

        return Response(exposition.render(telemetry.meter.of_all_workers()), media_type=exposition.CONTENT_TYPE)

    @cache
    def document() -> Response:
        from endcap_services.serving import openapi

        return JSONResponse(openapi.document(methods))

    @cache
    def page() -> Response:
        from endcap_services.serving import openapi

        return HTMLResponse(openapi.page(methods), headers=_PAGE_HEADERS)

    routes = [
        Route("/bundles/{item_id:path}", calls[GET_BUNDLE], methods=["GET"]),
        *(Route(path, call, methods=["POST"]) for path, call in calls.items()),
        *open_routes,
        Route("/metrics", guarded(Role.METRICS, metrics)),
        Route("/openapi.json", guarded(None, document)),
        Route("/docs", guarded(None, page)),
        *console,
    ]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})
    app.router.redirect_slashes = False
    return app


async def _no_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    hint = f"no such route; GET /bundles/{{item_id}}, or POST JSON to a path such as {GET_BUNDLE}. /docs lists them"
    return refusal(Status("UNIMPLEMENTED", error.status_code, hint))
